package repair

import (
	"context"
	"errors"
	"fmt"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/fanout"
)

// Stage is what one group has made of an event.
type Stage struct {
	Group   string `json:"group"`
	Reached bool   `json:"reached"`
	Detail  string `json:"detail"`
}

// tracedFollowers bounds the caches that a trace looks at.
const tracedFollowers = 200

// Trace finds a logged event in the tables and stores that come after the log.
func (t *Tools) Trace(ctx context.Context, e codecs.Event) ([]Stage, error) {
	switch base := e.Verb.Base(); {
	case base == codecs.Post || base == codecs.Share:
		return t.traceEntry(ctx, e)
	case base.Ties():
		tie, err := t.ties.Get(codecs.Pair(e.ActorID, e.ObjectID))
		stages := []Stage{switched("graph", e, map[codecs.Verb]codecs.Switch{codecs.Follow: tie.Follow, codecs.Block: tie.Block, codecs.Mute: tie.Mute}[base])}
		_, listed, listErr := t.followers.Find(codecs.Pair(e.ObjectID, e.ActorID))
		if base == codecs.Follow {
			stages = append(stages, Stage{fanout.Name, stages[0].Reached && listed == tie.Follow.On, fmt.Sprint("listed as a follower: ", listed)})
		}
		return stages, errors.Join(err, listErr)
	case base.AboutAccount():
		status, err := t.statuses.Get(e.ObjectID)
		if status.Erased || base == codecs.Erase {
			return []Stage{{"graph", status.Erased, fmt.Sprint("erased: ", status.Erased)}}, err
		}
		return []Stage{switched("graph", e, map[codecs.Verb]codecs.Switch{codecs.Protect: status.Protected, codecs.Suspend: status.Suspended}[base])}, err
	case base == codecs.Like:
		like, err := t.likes.Get(codecs.Pair(e.ObjectID, e.ActorID))
		return []Stage{switched("totals", e, like)}, err
	case base == codecs.View || base.Custom():
		return nil, nil // No table keeps these one by one.
	}
	kind, id := e.Creates()
	if e.Verb.Changes() {
		verdict, decided, err := t.verdicts.Find(codecs.Pair(e.ObjectID, e.ActivityID))
		if !decided {
			return []Stage{{"posts", false, fmt.Sprintf("nothing with the id %q that its actor may %s has arrived", e.ObjectID, e.Verb)}}, err
		} else if len(verdict) == 0 {
			return []Stage{{"posts", false, fmt.Sprintf("it is refused, since %q names two things", e.ObjectID)}}, err
		}
		kind, id = verdict[0], e.ObjectID
	}
	item, err := t.items.Get(kind, id)
	found := item.ActivityID != ""
	if !found {
		return []Stage{{"posts", false, fmt.Sprintf("%q has not arrived", id)}}, err
	}
	state := fmt.Sprintf("the %s %q is there; deleted: %t, hidden: %t", kind, id, item.Deleted, item.Hidden)
	shows, known := map[codecs.Verb]bool{
		codecs.Delete: item.Deleted, codecs.Hide: item.Hidden, codecs.Unhide: !item.Hidden,
		codecs.Edit: (e.Given&codecs.HasContent == 0 || item.Content == e.Content) && (e.Given&codecs.HasVisibility == 0 || item.Visibility == e.Visibility),
	}[e.Verb]
	if known && !shows {
		state += "; it does not show this event, which a later one overrules"
	}
	return []Stage{{"posts", shows || !known, state}}, err
}

// switched tells whether a switch has taken an event into account.
func switched(group string, e codecs.Event, s codecs.Switch) Stage {
	switch {
	case s.With(e) != s:
		return Stage{group, false, "not applied yet"}
	case s.On == e.Verb.Undoes():
		return Stage{group, true, "a later event overrules it"}
	}
	return Stage{group, true, "in force"}
}

func (t *Tools) traceEntry(ctx context.Context, e codecs.Event) ([]Stage, error) {
	ref := e.Ref()
	stands, err := t.stands(ref)
	if err != nil || !stands {
		post, arrived, postErr := t.posts.Find(e.ObjectID)
		share, shared, shareErr := t.shares.Find(codecs.Pair(e.ObjectID, e.ActorID))
		stage := Stage{"posts", false, "not applied yet"}
		if e.Verb == codecs.Post && arrived {
			stage = Stage{"posts", true, fmt.Sprintf("the id belongs to %q; deleted: %t", post.ActivityID, post.Deleted)}
		} else if e.Verb != codecs.Post && shared && !e.Claim().Beats(share.Claim()) {
			stage = Stage{"posts", true, fmt.Sprintf("the %s %q decides; deleted: %t", share.Verb, share.ActivityID, share.Deleted)}
		}
		return []Stage{stage}, errors.Join(err, postErr, shareErr)
	}
	indexed, indexErr := t.indexed(ctx, e.ActorID, ref)
	stages := []Stage{{"posts", true, "it stands"}, {"search", indexed, map[bool]string{true: "indexed", false: "not indexed yet"}[indexed]}}
	if indexErr != nil {
		stages[1].Detail = "the index is not answering"
	}
	if pulled, err := t.isPulled(e.ActorID, ref); pulled || err != nil {
		return append(stages, Stage{fanout.Name, true, "listed for its readers to pull"}), err
	}
	readers := []string{e.ActorID}
	err = t.followers.Scan(codecs.Pair(e.ActorID, ""), "", func(key, _ string) bool {
		_, follower := codecs.Unpair(key)
		readers = append(readers, follower)
		return len(readers) <= tracedFollowers
	})
	has, lacks := 0, 0
	for _, reader := range readers {
		if cached, reaches := t.cachedBy(ctx, reader, ref); cached {
			has++
		} else if reaches {
			lacks++
		}
	}
	detail := fmt.Sprintf("of %d readers looked at, %d have it cached and %d should and do not; the others read the index", len(readers), has, lacks)
	return append(stages, Stage{"redis", lacks == 0, detail}), err
}
