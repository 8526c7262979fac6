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

// Activities is the log as a stream, keyed by activity id, with publishAt as event time. It never expires, so a
// processor that is added later can read it from the start.
var Activities = Log.Changes().WithTime(func(e codecs.Event) time.Time { return e.PublishAt.Time() }, time.Minute)

// Logger writes the log.
func Logger() topology.Group {
	return topology.Processor("log",
		topology.SourceOfTruth(),
		topology.Persist(Log),
		topology.Input(accepted, func(ctx *topology.Context, id string, e codecs.Event) error {
			first, seen := Log.Find(ctx, id)
			if !seen {
				Log.Set(ctx, id, e)
			} else if !e.Repeats(first) {
				return topology.Permanent(fmt.Errorf("activityId %q belongs to another event, a %s by %q", id, first.Verb, first.ActorID))
			}
			return nil
		}),
	)
}
