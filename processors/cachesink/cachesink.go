// Package cachesink writes deliveries to the readers' cached timelines in Redis, and frees those of lapsed readers.
package cachesink

import (
	"context"

	"github.com/freshetfeed/freshet/processors/fanout"
	"github.com/freshetfeed/freshet/processors/tiers"
	"github.com/freshetfeed/freshet/stores/cache"
	"github.com/freshetfeed/freshet/topology"
)

// Name is the sink's name.
const Name = "redis"

// Group returns the sink. The more it lags, the more entries of one reader share a command. It does not wait for a Redis that
// is full or down: the timelines that miss a push are invalidated.
func Group(timelines *cache.Timelines) topology.Group {
	return topology.Sink(Name,
		topology.MaxPending(400_000, 32<<20),
		topology.BeforeDeadLetter(timelines.Invalidate),
		topology.Batch(fanout.Deliveries, Write(timelines)),
		topology.Batch(tiers.Lapsed, func(ctx context.Context, batch []topology.Record[string]) error {
			readers := make([]string, len(batch))
			for i, r := range batch {
				readers[i] = r.Key
			}
			return timelines.Free(ctx, readers)
		}),
	)
}

// Write returns what writes deliveries.
func Write(timelines *cache.Timelines) func(context.Context, []topology.Record[fanout.Delivery]) error {
	return func(ctx context.Context, batch []topology.Record[fanout.Delivery]) error {
		var push cache.Push
		for _, r := range batch {
			push.Add(r.Value.Entry, r.Value.Readers)
		}
		return timelines.Push(ctx, &push)
	}
}
