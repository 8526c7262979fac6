// Package hot owns the hot lists' state: who has engaged with each recent post, what each engagement weighs, and which
// posts are frozen.
//
//	by-post ─ hot-route ─ (by account) ─ hot-accounts ─ (by post) ─ hot ─ hot-redis
//
// Every message states a fact and never a difference, so it may come in any order and any number of times. That is how
// an engagement is weighed again when an account's earlier history turns up, and how reconciliation repairs a post.
package hot

import (
	"fmt"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/stores/cache"
	"github.com/freshetfeed/freshet/topology"
)

const (
	scorerName = "hot"
	sinkName   = "hot-redis"
)

// Settings say how engagement becomes a score. The tables hold only counts, so any of them can change at a restart.
type Settings struct {
	Weights   [kinds]float64 // by Kind
	HalfLife  time.Duration
	Window    time.Duration // how long a post is listed
	AntiCheat bool
}

// Formula names all that a rank key depends on.
func (s Settings) Formula() string { return fmt.Sprint(s.Weights, s.HalfLife, s.AntiCheat) }

// Expired reports whether a post of some time is too old to be listed.
func (s Settings) Expired(published codecs.Time, clock Clock) bool {
	return clock.Newest-published > codecs.Time(s.Window.Microseconds())
}

// Parts returns the groups and views of a topology with some number of partitions.
func Parts(s Settings, partitions int32, redis *cache.Timelines) []topology.Part {
	return []topology.Part{
		router(), weigher(s.Window), scorer{s, partitions}.group(), sink(s, redis),
		topology.Serve(Clocks), topology.Serve(Tallies), topology.Serve(Listed),
	}
}

// Kind is a way to engage with a post.
type Kind uint8

// The kinds.
const (
	Like Kind = iota
	Comment
	Share
	View
	kinds
)

func kindOf(verb codecs.Verb) (kind Kind, engages bool) {
	switch verb {
	case codecs.Like, codecs.Unlike:
		return Like, true
	case codecs.Comment:
		return Comment, true
	case codecs.Share, codecs.Unshare:
		return Share, true
	}
	return View, verb == codecs.View
}

// act is what the ranking needs of a post or an engagement.
type act struct {
	verb                codecs.Verb
	actor, post, author string
	at                  codecs.Time
	trust               trust
}

func actOf(e codecs.Event, author string) act {
	return act{verb: e.Verb, actor: e.ActorID, post: e.ObjectID, author: author, at: e.PublishAt}
}

func (a *act) Wire(w *codecs.Wire) {
	w.Version(1)
	codecs.Text(w, &a.verb)
	codecs.Text(w, &a.actor)
	codecs.Text(w, &a.post)
	codecs.Text(w, &a.author)
	codecs.Int(w, &a.at)
	a.trust.wire(w)
}

// The verbs of the acts that say whether an account's share of a post is deleted or hidden. The last one counts.
const (
	removeShare  codecs.Verb = "remove-share"
	restoreShare codecs.Verb = "restore-share"
)

func shareFate(share *codecs.Event, removed bool) act {
	fate := act{verb: restoreShare, actor: share.ActorID, post: share.ObjectID, at: codecs.Undated}
	if removed {
		fate.verb = removeShare
	}
	return fate
}

// The verbs of reconciliation's own acts, whose time names the round.
const (
	recheck    codecs.Verb = "recheck"
	openRound  codecs.Verb = "open-round"
	closeRound codecs.Verb = "close-round"
)

var (
	actCodec = codecs.Binary[act]()
	// acts are keyed by account. weighed are keyed by post, and one with the verb edit says that the post has changed.
	acts    = topology.NewStream("hot-acts", actCodec)
	weighed = topology.NewStream("hot-weighed", actCodec)
)
