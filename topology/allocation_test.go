package topology_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/topology"
)

func TestAHandlersCallsAllocateOnlyTheValuesThatTheySet(t *testing.T) {
	got := map[string]float64{}
	d := drive(t, summing(func(ctx *topology.Context, key string, _ int64) error {
		for name, call := range map[string]func(){
			"Emit":    func() { results.Emit(ctx, key+"!", 1) },
			"Get":     func() { sums.Get(ctx, key) },
			"Has":     func() { sums.Has(ctx, key) },
			"Set":     func() { sums.Set(ctx, key, 1) },
			"Context": func() { _, _ = ctx.Context(), ctx.Time() },
		} {
			got[name] = testing.AllocsPerRun(1000, call)
		}
		return nil
	}))
	send(t, d, numbers, "k", 1)
	require.Equal(t, map[string]float64{"Emit": 0, "Get": 0, "Has": 0, "Set": 1, "Context": 0}, got)
}
