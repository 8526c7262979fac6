package topology_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/topology"
)

func TestASweepVisitsEachKeyOnceInSteps(t *testing.T) {
	sweep := topology.NewSweep("sweep")
	d := drive(t, topology.Processor("sums", topology.Persist(sums), topology.Output(results),
		topology.Input(numbers, func(ctx *topology.Context, key string, n int64) error {
			for i := range n {
				sums.Set(ctx, fmt.Sprintf("%s/%04d", key, i), i)
			}
			sums.Set(ctx, key+"0 outside the prefix", -1)
			sweep.Start(ctx, key+"/")
			return nil
		}),
		topology.OnSweep(sweep, sums, func(ctx *topology.Context, _ string, i int64) { results.Emit(ctx, "", i) })))
	send(t, d, numbers, "k", 2500)
	require.Len(t, values(t, d, results), 1000)
	require.NoError(t, d.Restart())
	require.NoError(t, d.Advance(time.Second))
	visited := values(t, d, results)
	require.Len(t, visited, 2500)
	for i, got := range visited {
		require.EqualValues(t, i, got)
	}
}

func TestFeedbackTakesASecondSync(t *testing.T) {
	back := topology.NewStream("back", topology.Int64)
	onBoth(t, func() []topology.Part {
		return []topology.Part{
			topology.Serve(sums),
			topology.Processor("downstream", topology.Output(back), topology.Input(results, func(ctx *topology.Context, key string, sum int64) error {
				back.Emit(ctx, key, -sum)
				return nil
			})),
			summing(nil, topology.Feedback(back, func(ctx *topology.Context, key string, n int64) error {
				sums.Set(ctx, key, n)
				return nil
			})),
		}
	}, func(t *testing.T, host topology.Host) {
		send(t, host, numbers, "k", 5)
		settle(t, host)
		settle(t, host)
		require.Equal(t, map[string]int64{"k": -5}, contents(t, host, sums))
	})
}
