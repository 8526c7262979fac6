package topology_test

import (
	"errors"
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
