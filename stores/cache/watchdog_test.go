package cache

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/topology"
)

func TestWritesAreHeldOnlyWhileTheFallbackIsAheadOfThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var writesStuck, fallbackStuck atomic.Bool
		unless := func(stuck *atomic.Bool) func(context.Context) error {
			return func(ctx context.Context) error {
				if stuck.Load() {
					<-ctx.Done()
				}
				return ctx.Err()
			}
		}
		var w Watchdog
		go w.Run(t.Context(), Watch{Inputs: func() []topology.Stamp { return []topology.Stamp{{}} }, Writes: unless(&writesStuck), Fallback: unless(&fallbackStuck)})
		heldWith := func(writes, fallback bool) bool {
			fallbackStuck.Store(fallback)
			writesStuck.Store(writes)
			time.Sleep(time.Minute + time.Millisecond)
			return w.Held()
		}
		require.False(t, heldWith(false, false))
		require.False(t, heldWith(true, true), "while Kafka is down, the cache is as good as the index")
		require.True(t, heldWith(true, false))
		require.True(t, heldWith(true, true), "the cache is still behind")
		require.False(t, heldWith(false, true))
	})
}
