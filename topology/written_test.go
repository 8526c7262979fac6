package topology_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/topology"
)

func TestAnInstanceLearnsWhatASinkHasWritten(t *testing.T) {
	t.Parallel()
	config := onKafka(t)
	var stored, reported atomic.Int64
	sink := topology.Sink("copy",
		topology.Written(numbers, func(_ int32, offset int64) { reported.Store(offset) }),
		topology.Batch(numbers, func(_ context.Context, batch []topology.Record[int64]) error {
			last := batch[len(batch)-1]
			if last.Value < 0 {
				return topology.Permanent(errors.New("negative"))
			}
			stored.Store(last.Offset)
			return nil
		}))
	r := start(t, config, sink)
	send(t, r, numbers, "k", 1, 2, -1)
	settle(t, r)
	require.Positive(t, stored.Load())
	require.Equal(t, stored.Load(), reported.Load(), "a dead letter was not written")
	require.NoError(t, r.Close())

	reported.Store(0)
	start(t, config, sink)
	require.Equal(t, stored.Load(), reported.Load())
}
