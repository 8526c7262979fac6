package topology_test

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/topology"
)

func TestHistoryThatIsDerivedAgainIsNoNews(t *testing.T) {
	t.Parallel()
	var derived, outside atomic.Int64
	counting := func(name string, stream *topology.Stream[int64], seen *atomic.Int64) topology.Group {
		return topology.Processor(name, topology.From(topology.Now), topology.Input(stream, func(*topology.Context, string, int64) error { seen.Add(1); return nil }))
	}
	config, parts := onKafka(t), []topology.Part{summing(nil), counting("derived", results, &derived), counting("outside", numbers, &outside)}
	r := start(t, config, parts...)
	settle(t, r)
	send(t, r, numbers, "k", 1, 2, 3)
	settle(t, r)
	r.Retire()
	send(t, r, numbers, "k", 4)
	require.NoError(t, r.Close())

	config.Generation, config.Succeeds = 2, 1
	r = start(t, config, parts...)
	settle(t, r)
	send(t, r, numbers, "k", 5)
	settle(t, r)
	require.Equal(t, []int64{4, 5}, []int64{derived.Load(), outside.Load()})
}
