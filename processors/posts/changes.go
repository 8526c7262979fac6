package posts

import (
	"fmt"
	"slices"
	"strings"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/graph"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/topology"
)

// A change is an edit, a delete, a hide or an unhide. An event is received when it reaches the inbox, and arrives when it reaches
// this processor. Events arrive in any order.
//
// A post, a comment and a share can have the same id, as rows of three SQL tables do. A change acts on one of them. Its
// candidates are the items with its id that its objectType allows and that its actor may change, and [choose] picks among
// them by the order of receipt. So an item that is received later never takes a change away from an earlier one.
//
// That needs every item that was received before the change to have arrived. So the processor [Delayer] keeps each change back
// until the posts processor has caught up.
//
// One case remains. Say "delete 7" is received, then post 7, then comment 7, and the comment arrives first. The delete means the
// post, and a wrong verdict could not be taken back, because it removes text. So the comment is only a provisional target. It is
// sent through the delayer too, and when it is back the post has arrived. A post or comment is withheld from readers meanwhile.

var (
	// Applied holds each change that has taken effect, keyed by the author of its item. A delete with an empty ActivityID is
	// made up: it says that a later share or unshare has replaced a share.
	Applied = topology.NewStream("applied-changes", codecs.Binary[Change]())
	// Verdicts holds what became of each change, under Pair(object, activity). One that has no item yet is left out.
	Verdicts = topology.NewTable("verdicts", codecs.Binary[Verdict]())

	// provisionalTargets holds the items that a waiting change may mean, keyed by the id that it names.
	provisionalTargets = topology.NewStream("provisional-targets", codecs.EventCodec)
	// delayed holds the changes and the provisional targets that have passed the [Delayer].
	delayed = topology.NewStream("delayed-changes", codecs.EventCodec)
)

// Change is a change with the item that it has acted on. Its ObjectType is always set.
type Change struct {
	codecs.Event
	// Author wrote the item, and PostID is the post that the item is, or that it names.
	Author, PostID string
	// OldItem is set if the item is from [codecs.BeforeObjectTypes].
	OldItem bool
}

// Wire implements [codecs.Wired].
func (c *Change) Wire(w *codecs.Wire) {
	w.Version(1)
	c.Event.Wire(w)
	codecs.Text(w, &c.Author)
	codecs.Text(w, &c.PostID)
	codecs.Bool(w, &c.OldItem)
}

// Verdict lists the kinds of item that a change has acted on: one, or none if it was refused. Only a change from
// [codecs.BeforeObjectTypes] can have two.
type Verdict []codecs.ObjectType

// Wire implements [codecs.Wired].
func (v *Verdict) Wire(w *codecs.Wire) {
	w.Version(1)
	codecs.List(w, (*[]codecs.ObjectType)(v), codecs.Text)
}

// Delayer returns the processor that passes each change on once all that was received before it has arrived. It waits for
// the graph too, so that an edit's text does not show to someone who was blocked before it.
func Delayer() topology.Group {
	forward := func(ctx *topology.Context, id string, e codecs.Event) error {
		delayed.Emit(ctx, id, e)
		return nil
	}
	return topology.Processor("delay-changes", topology.After(Name), topology.After(graph.Name), topology.Output(delayed),
		topology.Input(ingest.Changes, forward), topology.Feedback(provisionalTargets, forward),
	)
}

func changeKey(e *codecs.Event) string { return codecs.Pair(e.ObjectID, e.ActivityID) }

func handleDelayed(ctx *topology.Context, id string, e codecs.Event) error {
	if !e.Verb.Changes() {
		noteComplete(ctx, id, e)
		return nil
	}
	// A change comes again when its text is redacted, and when its dead letter is replayed.
	if len(Verdicts.Get(ctx, changeKey(&e))) == 0 {
		decide(ctx, waiter{change: e, completeThrough: e.WithoutText()}, nil)
		withhold(ctx, id)
	}
	return nil
}

// candidate is an item that a change may act on.
type candidate struct {
	Post
	// since is the event that made the item a possible target: the item itself, or its post if that was received later.
	since codecs.Event
}

// receivedBy reports whether the candidate was received before an event, or in one record with it.
func (c *candidate) receivedBy(e *codecs.Event) bool {
	together := c.since.Sequence == e.Sequence && c.since.Mirrored.Region == e.Mirrored.Region
	return together || c.since.ReceivedBefore(*e)
}

// matches sorts the items with a change's id by whether its actor may change them.
type matches struct {
	candidates []candidate
	// forbidden is set if there is an item that the change's actor may not change.
	forbidden bool
	// awaitingParent is the comment that the actor may delete if they wrote its post, while that is not known.
	awaitingParent *Post
}

// matchItems sorts the items with a change's id. See [decide] for parent.
func matchItems(ctx *topology.Context, change, parent *codecs.Event) (s matches) {
	for _, item := range named(ctx, change) {
		switch {
		case change.Verb.Base() == codecs.Hide || change.ActorID == item.ActorID:
			s.candidates = append(s.candidates, candidate{item, item.Event})
		case change.Verb != codecs.Delete || item.Verb != codecs.Comment || change.IsOld():
			s.forbidden = true // Only a comment can be deleted by another, and not by a delete from before that rule.
		case parent == nil || parent.ActorID == "":
			s.awaitingParent = &item
		case parent.ActorID != change.ActorID:
			s.forbidden = true
		case parent.ReceivedBefore(item.Event):
			s.candidates = append(s.candidates, candidate{item, item.Event})
		default:
			s.candidates = append(s.candidates, candidate{item, *parent})
		}
	}
	return s
}

// decide applies a change, refuses it, or leaves it waiting. parent is the post that the comment with the change's id names:
// nil if that has not been asked, and zero if it has not arrived.
func decide(ctx *topology.Context, w waiter, parent *codecs.Event) {
	change := w.change
	s := matchItems(ctx, &change, parent)
	targets := choose(&change, s.candidates)
	switch {
	case s.awaitingParent != nil && parent == nil:
		notes.Emit(ctx, s.awaitingParent.ObjectID, note{kind: askParent, item: s.awaitingParent.WithoutText()})
		if slices.Contains(w.withheld, codecs.CommentObject) { // It was a candidate at the last answer, and will be at this one.
			s.candidates = append(s.candidates, candidate{*s.awaitingParent, w.completeThrough})
		}
	case len(targets) == 0:
		// The actor's own item with this id may still arrive, so the change goes on waiting even after it has been reported.
		if s.forbidden && s.awaitingParent == nil && !w.reported {
			reject(ctx, change, fmt.Errorf("%q cannot %s %q: it is not the author", change.ActorID, change.Verb, change.ObjectID))
			w.reported = true
		}
	case change.ObjectType == "" && !matchesOldRule(&change, &targets[0]) && !targets[0].receivedBy(&w.completeThrough):
		provisionalTargets.Emit(ctx, change.ObjectID, targets[0].since.WithoutText())
	default:
		settle(ctx, change, targets)
		return
	}
	park(ctx, w, s.candidates)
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

// matchesOldRule reports whether a change acts on an item by the rule from before object types: on both a post and a comment.
func matchesOldRule(change *codecs.Event, c *candidate) bool {
	return change.IsOld() && c.IsOld() && c.Verb != codecs.Share
}

// choose returns what a change means: the candidates that were received before it or in one record with it, or else those
// of the first record after it.
func choose(change *codecs.Event, candidates []candidate) []candidate {
	if len(candidates) == 0 {
		return nil
	}
	first := candidates[0]
	for _, c := range candidates {
		if c.since.ReceivedBefore(first.since) {
			first = c
		}
	}
	var old, earlier, next []candidate
	for _, c := range candidates {
		switch {
		case matchesOldRule(change, &c):
			old = append(old, c)
		case c.receivedBy(change):
			earlier = append(earlier, c)
		case c.receivedBy(&first.since):
			next = append(next, c)
		}
	}
	switch {
	case len(old) > 0:
		return old
	case len(earlier) > 0:
		return earlier
	}
	return next
}

// settle gives a change its verdict.
func settle(ctx *topology.Context, change codecs.Event, targets []candidate) {
	if waiting.Has(ctx, changeKey(&change)) {
		waiting.Delete(ctx, changeKey(&change))
	}
	if len(targets) > 1 && !matchesOldRule(&change, &targets[0]) {
		var kinds []string
		for _, item := range targets {
			kinds = append(kinds, "a "+string(item.Verb))
		}
		reject(ctx, change, fmt.Errorf("objectId %q names %s: send the %s again with objectType, and with a new activityId",
			change.ObjectID, strings.Join(kinds, " and "), change.Verb))
		targets = nil
		if change.HasText() { // Only its dead letter has a use for the text.
			ingest.Redactions.Emit(ctx, change.ActivityID, "")
		}
	}
	var verdict Verdict
	for _, item := range targets {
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
	Applied.Emit(ctx, item.ActorID, Change{change, item.ActorID, item.ObjectID, item.IsOld()})
}

// reject dead-letters a change, unless that was done when it still had its text, or before an upgrade.
func reject(ctx *topology.Context, change codecs.Event, cause error) {
	if change.Given&codecs.Redacted == 0 && ctx.Header(resentHeader) == nil {
		delayed.Reject(ctx, change.ObjectID, change, cause)
	}
}
