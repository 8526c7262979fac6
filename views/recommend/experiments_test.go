package recommend

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/processors/reco"
)

func TestRaisingAShareMovesReadersOnlyIntoIt(t *testing.T) {
	before := []Variant{{Name: "a", Share: 6}, {Name: "b", Share: 3}, {Name: "c", Share: 1}, {Name: "off"}}
	after := []Variant{{Name: "c", Share: 5}, {Name: "b", Share: 3}, {Name: "a", Share: 6}}
	counts := map[string]int{}
	for reader := range 10_000 {
		was := assign(before, fmt.Sprint(reader)).Name
		counts[was]++
		require.Contains(t, []string{was, "c"}, assign(after, fmt.Sprint(reader)).Name)
	}
	require.InDeltaMapValues(t, map[string]int{"a": 6000, "b": 3000, "c": 1000}, counts, 150)
}

func TestIntervalsCoverTheRateThoughReadersDiffer(t *testing.T) {
	random, covered := rand.New(rand.NewPCG(1, 2)), 0
	for range 1000 {
		var sum reco.Sums
		for range 200 {
			shown, engaged, eagerness := 1+random.Int64N(60), int64(0), []float64{0, 0, 0, 0.4}[random.IntN(4)]
			for range shown {
				if random.Float64() < eagerness {
					engaged++
				}
			}
			sum.Add(reco.Sums{
				Readers: 1, Shown: shown, Engaged: engaged, ShownSquared: shown * shown, EngagedSquared: engaged * engaged, ShownByEngaged: shown * engaged,
			}, 1)
		}
		if _, interval := estimate(sum); interval[0] <= 0.1 && 0.1 <= interval[1] {
			covered++
		}
	}
	require.InDelta(t, 950, covered, 25)
}
