package topology_test

import (
	"errors"
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/topology"
)

func TestAMemoIsForgottenWhenAHandlerFailsOrItIsFull(t *testing.T) {
	memo, builds := topology.NewMemo(100, func(n int64) int { return int(n) }), 0
	d := drive(t, topology.Processor("sums", topology.Persist(sums), topology.Output(results),
		topology.Input(numbers, func(ctx *topology.Context, key string, n int64) error {
			if n != 0 {
				sums.Set(ctx, key, sums.Get(ctx, key)+n)
				memo.Forget(ctx, key)
			}
			results.Emit(ctx, key, memo.Get(ctx, key, func() int64 { builds++; return sums.Get(ctx, key) }))
			if n == 13 {
				return topology.Permanent(errors.New("unlucky"))
			}
			return nil
		})))
	send(t, d, numbers, "k", 1, 0, 0, 13, 0, 200, 0)
	require.Equal(t, []int64{1, 1, 1, 1, 201, 201}, values(t, d, results))
	require.Equal(t, 5, builds)
}

func TestMemosShareTheInstancesMemory(t *testing.T) {
	const keys, weight = 400, 1 << 20
	// remembered has two processors use a memo each for every key, and returns how many values they then still have.
	remembered := func(cacheBytes int) (hits int) {
		var groups []topology.Part
		for _, name := range []string{"first", "second"} {
			memo := topology.NewMemo(math.MaxInt, func(bytes int64) int { return int(bytes) })
			groups = append(groups, topology.Processor(name, topology.Input(numbers, func(ctx *topology.Context, key string, n int64) error {
				if memo.Get(ctx, key, func() int64 { return n }) != n {
					hits++
				}
				return nil
			})))
		}
		d := must(must(topology.New(groups...)).Drive(topology.Config{CacheBytes: cacheBytes}))
		defer func() { require.NoError(t, d.Close()) }()
		for _, n := range []int64{weight, math.MaxInt32} { // The second values are too large to be kept.
			for key := range keys {
				send(t, d, numbers, fmt.Sprint(key), n)
			}
		}
		return hits
	}
	for _, cacheBytes := range []int{64 << 20, 512 << 20} {
		held := remembered(cacheBytes) * weight
		require.LessOrEqual(t, held, cacheBytes/2)
		require.Greater(t, held, cacheBytes/4)
	}
}
