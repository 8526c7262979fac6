package ingest

import (
	"fmt"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/topology"
)

// Log holds every accepted event once, by activity id, for ever. It is the source of truth, and also the state that
// drops repeats, so the two cannot disagree.
var Log = topology.NewTable("log", codecs.EventCodec)

// Redacted takes over from Log the events whose text must go, without it. They still hold their ids against repeats and
// rivals.
var Redacted = topology.NewTable("redacted", codecs.EventCodec)

// Redactions holds the activity ids, as keys, whose text must go.
var Redactions = topology.NewStream("redactions", topology.String)

// Activities is the log as a stream, keyed by activity id, with publishAt as event time. It never expires, so a
// processor that is added later can read it from the start. An event that is redacted comes as a deletion, with
// no verb, and is gone from the stream once Kafka has compacted it.
var Activities = Log.Changes().WithTime(func(e codecs.Event) time.Time { return e.PublishAt.Time() }, time.Minute)

// Logger writes the log.
func Logger() topology.Group {
	return topology.Processor("log",
		topology.SourceOfTruth(),
		topology.Persist(Log), topology.Persist(Redacted),
		topology.Input(accepted, func(ctx *topology.Context, id string, e codecs.Event) error {
			first, seen := Log.Find(ctx, id)
			if !seen {
				if first, seen = Redacted.Find(ctx, id); seen {
					e = e.WithoutText()
				}
			}
			if !seen {
				Log.Set(ctx, id, e)
			} else if !e.Repeats(first) {
				return topology.Permanent(fmt.Errorf("activityId %q belongs to another event, a %s by %q", id, first.Verb, first.ActorID))
			}
			return nil
		}),
		topology.Feedback(Redactions, func(ctx *topology.Context, id, _ string) error {
			if e, whole := Log.Find(ctx, id); whole {
				Log.Delete(ctx, id)
				Redacted.Set(ctx, id, e.WithoutText())
			}
			return nil
		}),
	)
}
