package reco

import (
	"slices"
	"strings"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/topology"
)

var (
	// actions holds the events that matter here, keyed by actor.
	actions = topology.NewStream("reco-actions", codecs.Binary[action]())
	// reactions holds each like or rejection that began, moved in time or ended, keyed by its object.
	reactions = topology.NewStream("reco-reactions", codecs.Binary[reaction]())

	forgetting = topology.NewSweep("reco-forget")
)

// action is an event without what it said.
type action struct {
	verb   codecs.Verb
	object string
	at     codecs.Time
}

func (a *action) Wire(w *codecs.Wire) {
	w.Version(1)
	codecs.Text(w, &a.verb)
	codecs.Text(w, &a.object)
	codecs.Int(w, &a.at)
}

type reaction struct {
	account       string
	at            codecs.Time
	rejects       bool // it is about an author, not a post
	stood, stands bool
}

func (r *reaction) Wire(w *codecs.Wire) {
	w.Version(1)
	codecs.Text(w, &r.account)
	codecs.Int(w, &r.at)
	codecs.Bool(w, &r.rejects)
	codecs.Bool(w, &r.stood)
	codecs.Bool(w, &r.stands)
}

func route(ctx *topology.Context, _ string, e codecs.Event) error {
	if e.Verb == codecs.Post || e.Verb == codecs.Erase || slices.Contains(remembered[:], e.Verb.Base()) {
		actions.Emit(ctx, e.ActorID, action{e.Verb, e.ObjectID, e.PublishAt})
	}
	return nil
}

func act(ctx *topology.Context, account string, a action) error {
	switch {
	case a.verb == codecs.Erase:
		forget(ctx, account)
	case erased.Has(ctx, account):
	case a.verb == codecs.Post:
		relink(ctx, Authored, KeyOf(account), Link[Key]{KeyOf(a.object), a.at}, true, MaxAuthored)
	case !a.verb.Ties() || a.object != account:
		remember(ctx, account, a)
	}
	return nil
}

func remember(ctx *topology.Context, account string, a action) {
	key := codecs.Pair(account, a.object)
	old := Histories.Get(ctx, key)
	now := old.with(a.verb, a.at)
	if now == old {
		return
	}
	Histories.Set(ctx, key, now)
	if like, changed := announce(ctx, account, a.object, old, now); changed {
		post := KeyOf(a.object)
		likes := relink(ctx, Likes, KeyOf(account), Link[Key]{post, like.at}, like.stands, MaxLikes)
		Lengths.Set(ctx, KeyOf(account).Row(), int64(likes))
		if like.stands {
			engage(ctx, account, post)
		}
	}
}

// announce tells an object what a change of a history means for it, and returns what became of the like.
func announce(ctx *topology.Context, account, object string, old, now History) (like reaction, changed bool) {
	tell := func(rejects bool, meaning func(History) (codecs.Time, bool)) (reaction, bool) {
		was, stood := meaning(old)
		at, stands := meaning(now)
		r, changed := reaction{account, at, rejects, stood, stands}, stood != stands || was != at
		if changed {
			reactions.Emit(ctx, object, r)
		}
		return r, changed
	}
	tell(true, History.rejected)
	return tell(false, History.liked)
}

// forget removes an account's state and takes back its reactions. Only the fact of its erasure stays.
func forget(ctx *topology.Context, account string) {
	erased.Set(ctx, account, "")
	Likes.Delete(ctx, KeyOf(account).Row())
	Lengths.Delete(ctx, KeyOf(account).Row())
	Authored.Delete(ctx, KeyOf(account).Row())
	withdraw(ctx, account)
	forgetting.Start(ctx, codecs.Pair(account, ""))
}

func forgetHistory(ctx *topology.Context, key string, old History) {
	account, object, _ := strings.Cut(key, "\x00")
	Histories.Delete(ctx, key)
	announce(ctx, account, object, old, History{})
}

func react(ctx *topology.Context, object string, r reaction) error {
	key := KeyOf(object)
	if r.rejects {
		relink(ctx, Rejecters, key, Link[string]{r.account, r.at}, r.stands, MaxRejecters)
		return nil
	}
	relink(ctx, Likers, key, Link[Key]{KeyOf(r.account), r.at}, r.stands, MaxLikers)
	if count := LikeCounts.Get(ctx, key.Row()) + one(r.stands) - one(r.stood); count > 0 {
		LikeCounts.Set(ctx, key.Row(), count)
	} else {
		LikeCounts.Delete(ctx, key.Row())
	}
	return nil
}

func one(yes bool) int64 {
	if yes {
		return 1
	}
	return 0
}
