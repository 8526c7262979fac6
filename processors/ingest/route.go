package ingest

import (
	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/topology"
)

var (
	// ByPost holds posts and all that names one, keyed by the post's id.
	ByPost = topology.NewStream("by-post", codecs.EventCodec)
	// Relations holds follows, blocks, mutes and their undoing, keyed by actor.
	Relations = topology.NewStream("relations", codecs.EventCodec)
	// Presence says when an account, the key, read or acted.
	Presence = topology.NewStream("presence", codecs.Binary[Seen]())
)

// Seen is a time at which an account was active.
type Seen struct{ At codecs.Time }

// Wire implements [codecs.Wired].
func (s *Seen) Wire(w *codecs.Wire) {
	w.Version(1)
	codecs.Int(w, &s.At)
}

// Router re-keys the log.
func Router() topology.Group {
	return topology.Processor("route",
		topology.Output(ByPost), topology.Output(Relations), topology.Output(Presence),
		topology.Input(Activities, func(ctx *topology.Context, _ string, e codecs.Event) error {
			if e.Verb.AboutAccount() {
				Relations.Emit(ctx, e.ActorID, e)
			} else if !e.Verb.Custom() {
				ByPost.Emit(ctx, e.ObjectID, e)
			}
			if e.PublishAt != codecs.Undated {
				Presence.Emit(ctx, e.ActorID, Seen{e.PublishAt})
			}
			return nil
		}),
	)
}
