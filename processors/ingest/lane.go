package ingest

import (
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/pace"
	"github.com/freshetfeed/freshet/topology"
)

// While the pipeline has no room for them, the parser puts views and bulk events in a slow lane, which live events
// overtake. Only the order of events that claim one id matters, so an event whose id is in that lane joins it too.

// LaneHeader is "bulk" if a record's events can wait for live ones, and "paced" if they have.
const LaneHeader = "freshet-lane"

var (
	// Waiting has a key for each activity id in the slow lane.
	Waiting = topology.NewTable("waiting", topology.String)

	slow     = topology.NewStream("slow-lane", codecs.EventCodec, topology.Partitions(1))
	admitted = topology.NewStream("admitted", topology.String, topology.Partitions(1))
)

func accept(ctx *topology.Context, e *codecs.Event, canWait bool, pacer *pace.Pacer) {
	if e.Verb.Restricts() { // No post may overtake it.
		noteRestriction(ctx)
		canWait = false
	}
	if Waiting.Has(ctx, e.ActivityID) || canWait && (pacer.CrowdedWithin(time.Second) || !pacer.Try(1)) {
		Waiting.Set(ctx, e.ActivityID, "")
		slow.Emit(ctx, e.ActivityID, *e)
	} else {
		accepted.Emit(ctx, e.ActivityID, *e)
	}
}

// Admitter lets the slow lane into the pipeline as fast as there is room.
func Admitter(pacer *pace.Pacer) topology.Group {
	return topology.Processor("admit", topology.LiveOnly(), topology.Background(),
		topology.Output(accepted), topology.Output(admitted),
		topology.Input(slow, func(ctx *topology.Context, id string, e codecs.Event) error {
			accepted.Emit(ctx, id, e)
			admitted.Emit(ctx, id, "")
			return pacer.Wait(ctx.Context, 1)
		}),
	)
}
