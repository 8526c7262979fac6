package ingest

import (
	"slices"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/topology"
)

// An event whose text is redacted comes on these streams once more, without it and flagged [codecs.Redacted]; when the
// streams are derived anew, it may come only so.
var (
	// ByPost holds posts and all that names a post, a comment or a share, keyed by the id that it names. It also has the
	// deletes, unlikes and unshares that take back an erased account's doings, with no id and the time [codecs.Final].
	ByPost = topology.NewStream("by-post", codecs.EventCodec)
	// ByOwnID holds comments and shares, keyed by their own ids.
	ByOwnID = topology.NewStream("by-comment", codecs.EventCodec)
	// Changes holds edits, deletes, hides and unhides, keyed by the id that they name.
	Changes = topology.NewStream("changes", codecs.EventCodec)
	// ByActor carries each account's posts, comments, likes, shares and other events with text, and its erasure. Erasure
	// uses it to find what to remove.
	ByActor = topology.NewStream("by-actor", codecs.EventCodec)
	// Relations holds follows, blocks, mutes, protections, suspensions and erasures, keyed by the account whose state
	// they change: the suspended one, or else the actor.
	Relations = topology.NewStream("relations", codecs.EventCodec)
	// Presence says when an account, the key, read or acted. A record with no key asks for a review of who is active.
	Presence = topology.NewStream("presence", codecs.Binary[Seen]())
)

// Seen is a time at which an account was active.
type Seen struct{ At codecs.Time }

// Wire implements [codecs.Wired].
func (s *Seen) Wire(w *codecs.Wire) {
	w.Version(1)
	codecs.Int(w, &s.At)
}

// Router re-keys the log. Events from before its generation began make nobody active: no cache is there to push to.
func Router(began codecs.Time) topology.Group {
	route := func(ctx *topology.Context, _ string, e codecs.Event) error {
		if ctx.Deleted() {
			return nil
		}
		rekey(ctx, e)
		if e.PublishAt != codecs.Undated && e.ReceivedAt >= began {
			Presence.Emit(ctx, e.ActorID, Seen{e.PublishAt})
		}
		return nil
	}
	return topology.Processor("route",
		topology.Output(ByPost), topology.Output(ByOwnID), topology.Output(Changes),
		topology.Output(ByActor), topology.Output(Relations), topology.Output(Presence),
		topology.Input(Activities, route), topology.Input(Redacted.Changes(), route),
	)
}

func rekey(ctx *topology.Context, e codecs.Event) {
	switch {
	case e.Verb.Base() == codecs.Suspend:
		Relations.Emit(ctx, e.ObjectID, e)
	case e.Verb.AboutAccount():
		Relations.Emit(ctx, e.ActorID, e)
	case !e.Verb.Custom():
		ByPost.Emit(ctx, e.ObjectID, e)
	}
	if e.Verb == codecs.Comment || e.Verb == codecs.Share {
		ByOwnID.Emit(ctx, e.ActivityID, e)
	}
	if e.Verb.Changes() {
		Changes.Emit(ctx, e.ObjectID, e)
	}
	if e.HasText() || slices.Contains([]codecs.Verb{codecs.Post, codecs.Comment, codecs.Like, codecs.Share, codecs.Erase}, e.Verb) {
		ByActor.Emit(ctx, e.ActorID, e)
	}
}
