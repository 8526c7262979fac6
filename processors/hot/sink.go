package hot

import (
	"context"
	"math"

	"github.com/freshetfeed/freshet/stores/cache"
	"github.com/freshetfeed/freshet/topology"
)

// sink keeps the ZSets equal to the table Listed, or else invalidates them.
func sink(s Settings, redis *cache.Timelines) topology.Group {
	return topology.Sink(sinkName,
		topology.BeforeDeadLetter(redis.Invalidate),
		topology.Batch(Listed.Changes(), func(ctx context.Context, batch []topology.Record[Tally]) error {
			keys := make(map[string]float64, len(batch))
			for _, r := range batch {
				keys[r.Key] = math.Inf(-1)
				if !r.Deleted {
					keys[r.Key] = s.Key(&r.Value)
				}
			}
			return redis.SetRanks(ctx, keys)
		}),
	)
}
