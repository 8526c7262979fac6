package posts

import (
	"fmt"
	"slices"
	"strings"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/topology"
)

// A post, a comment and a share can have the same id, as rows of three SQL tables do. A change acts on one of them. Its
// candidates are the items with its id that its objectType allows and that its actor may change, and [choose] picks among
// them by the order of receipt. So an item that comes later never takes a change away from an earlier one.
//
// That needs every item that was received before the change to be here already. They come through other partitions of the
// log, so the processor [Delayer] holds each change back until this one has caught up.

var (
	// Applied holds each change that has taken effect, keyed by the author of its item. A delete without an id says that a
	// later share or unshare has taken a share's place.
	Applied = topology.NewStream("applied-changes", codecs.Binary[Change]())
	// Verdicts holds what became of each change, under Pair(object, activity). One that has no item yet is left out.
	Verdicts = topology.NewTable("verdicts", codecs.Binary[Verdict]())

	delayed = topology.NewStream("delayed-changes", codecs.EventCodec)
)

// Change is a change with the item that it has acted on. Its ObjectType is always set.
type Change struct {
	codecs.Event
	// Author wrote the item, and PostID is the post that the item is, or that it names.
	Author, PostID string
}

// Wire implements [codecs.Wired].
func (c *Change) Wire(w *codecs.Wire) {
	w.Version(1)
	c.Event.Wire(w)
	codecs.Text(w, &c.Author)
	codecs.Text(w, &c.PostID)
}

// Verdict lists the kinds of item that a change has acted on: one, or none if it was refused. Only a change from
// [codecs.BeforeObjectTypes] can have two.
type Verdict []codecs.ObjectType

// Wire implements [codecs.Wired].
func (v *Verdict) Wire(w *codecs.Wire) {
	w.Version(1)
	codecs.List(w, (*[]codecs.ObjectType)(v), codecs.Text)
}

// Delayer returns the processor that passes each change on once all that was received before it has arrived.
func Delayer() topology.Group {
	return topology.Processor("delay-changes", topology.After(Name), topology.Output(delayed),
		topology.Input(ingest.Changes, func(ctx *topology.Context, id string, e codecs.Event) error {
			delayed.Emit(ctx, id, e)
			return nil
		}),
	)
}

func changeKey(e *codecs.Event) string { return codecs.Pair(e.ObjectID, e.ActivityID) }

func handleChange(ctx *topology.Context, _ string, e codecs.Event) error {
	// A change comes again when its text is redacted, and when its dead letter is replayed.
	if len(Verdicts.Get(ctx, changeKey(&e))) == 0 {
		decide(ctx, waiter{change: e}, nil)
	}
	return nil
}

// candidate is an item that a change may act on.
type candidate struct {
	Post
	// since is the event from whose receipt on the change could mean it.
	since codecs.Event
}

// decide applies a change, refuses it, or leaves it waiting. parent is what the comment with the change's id names: nil
// if that has not been asked, and zero if it has not arrived.
func decide(ctx *topology.Context, w waiter, parent *codecs.Event) {
	change := w.change
	var candidates []candidate
	var others, unknown bool
	for _, item := range named(ctx, &change) {
		switch {
		case change.Verb.Base() == codecs.Hide || change.ActorID == item.ActorID:
			candidates = append(candidates, candidate{item, item.Event})
		case change.Verb != codecs.Delete || item.Verb != codecs.Comment || isOld(&change):
			others = true
		case parent == nil:
			notes.Emit(ctx, item.ObjectID, note{kind: askParent, item: item.WithoutText()})
			park(ctx, w)
			return
		case parent.ActorID == "":
			unknown = true
		case parent.ActorID != change.ActorID:
			others = true
		case parent.ReceivedBefore(item.Event):
			candidates = append(candidates, candidate{item, item.Event})
		default:
			candidates = append(candidates, candidate{item, *parent})
		}
	}
	if len(candidates) > 0 {
		settle(ctx, change, candidates)
		return
	}
	// The actor's own item with this id may still arrive, so the change goes on waiting even after it has been reported.
	if others && !unknown && !w.reported {
		reject(ctx, change, fmt.Errorf("%q cannot %s %q: it is not the author", change.ActorID, change.Verb, change.ObjectID))
		w.reported = true
	}
	park(ctx, w)
}

// named returns the items that have a change's id, as far as its objectType allows them.
func named(ctx *topology.Context, change *codecs.Event) []Post {
	id := change.ObjectID
	items := []Post{Posts.Get(ctx, id), Comments.Get(ctx, id), {Event: SharesByID.Get(ctx, id)}}
	return slices.DeleteFunc(items, func(item Post) bool {
		kind, _ := item.Creates()
		return kind == "" || change.ObjectType != "" && change.ObjectType != kind
	})
}

func isOld(e *codecs.Event) bool { return e.Given&codecs.BeforeObjectTypes != 0 }

// choose returns what a change means: the candidates that were received before it or in one record with it, or else the
// first one after it. ambiguous is set if the change cannot act on all of those.
func choose(change *codecs.Event, candidates []candidate) (meant []candidate, ambiguous bool) {
	var old, earlier []candidate
	first := candidates[0]
	for _, c := range candidates {
		if isOld(change) && isOld(&c.Event) && c.Verb != codecs.Share {
			old = append(old, c)
		}
		together := c.since.Sequence == change.Sequence && c.since.Mirrored.Region == change.Mirrored.Region
		if together || c.since.ReceivedBefore(*change) {
			earlier = append(earlier, c)
		}
		if c.since.ReceivedBefore(first.since) {
			first = c
		}
	}
	switch {
	case len(old) > 0:
		return old, false
	case len(earlier) > 0:
		return earlier, len(earlier) > 1
	}
	return []candidate{first}, false
}

// settle gives a change that has candidates its verdict.
func settle(ctx *topology.Context, change codecs.Event, candidates []candidate) {
	if waiting.Has(ctx, changeKey(&change)) {
		waiting.Delete(ctx, changeKey(&change))
	}
	meant, ambiguous := choose(&change, candidates)
	if ambiguous {
		var kinds []string
		for _, item := range meant {
			kinds = append(kinds, "a "+string(item.Verb))
		}
		reject(ctx, change, fmt.Errorf("objectId %q names %s: send the %s again with objectType, and with a new activityId",
			change.ObjectID, strings.Join(kinds, " and "), change.Verb))
		meant = nil
		if change.HasText() { // Only its dead letter has a use for the text.
			ingest.Redactions.Emit(ctx, change.ActivityID, "")
		}
	}
	var verdict Verdict
	for _, item := range meant {
		if item.Verb == codecs.Share {
			notes.Emit(ctx, item.ObjectID, note{kind: applyToShare, item: item.Event, change: change})
		} else {
			store(ctx, tableOf(item.Verb), item.Post, record(ctx, item.Post, change))
		}
		announce(ctx, change, &item.Event)
		kind, _ := item.Creates()
		verdict = append(verdict, kind)
	}
	Verdicts.Set(ctx, changeKey(&change), verdict)
}

func announce(ctx *topology.Context, change codecs.Event, item *codecs.Event) {
	change.ObjectType, _ = item.Creates()
	Applied.Emit(ctx, item.ActorID, Change{change, item.ActorID, item.ObjectID})
}

// reject dead-letters a change, unless that was done when it still had its text, or before an upgrade.
func reject(ctx *topology.Context, change codecs.Event, cause error) {
	if change.Given&codecs.Redacted == 0 && ctx.Header(resentHeader) == nil {
		delayed.Reject(ctx, change.ObjectID, change, cause)
	}
}
