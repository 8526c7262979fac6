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
		topology.Persist(Log), topology.Persist(Redacted), topology.Persist(Overturned),
		topology.Input(accepted, func(ctx *topology.Context, id string, e codecs.Event) error {
			first, seen := Log.Find(ctx, id)
			if !seen {
				first, seen = Redacted.Find(ctx, id)
			}
			switch {
			case !seen:
				write(ctx, e)
			case overturns(e, first):
				overturn(ctx, e, first)
			case !repeats(e, first) && e.Mirrored.Region == "": // Only the region that received a loser reports it.
				return topology.Permanent(taken(first))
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

func redacted(e codecs.Event) bool { return e.Given&codecs.Redacted != 0 }

// write stores an event. One from another region may have lost its text there.
func write(ctx *topology.Context, e codecs.Event) {
	if redacted(e) {
		Redacted.Set(ctx, e.ActivityID, e)
	} else {
		Log.Set(ctx, e.ActivityID, e)
	}
}

func repeats(e, first codecs.Event) bool {
	if redacted(e) || redacted(first) {
		e, first = e.WithoutText(), first.WithoutText()
	}
	return e.Repeats(first)
}

func taken(by codecs.Event) error {
	return fmt.Errorf("activityId %q belongs to another event, a %s by %q", by.ActivityID, by.Verb, by.ActorID)
}
