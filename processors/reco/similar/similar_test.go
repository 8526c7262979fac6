package similar

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/processors/reco/top"
)

// Recall is the share of the exact 10 nearest that are among the 100 which recommendations compare exactly.
func TestRecallAgainstExactSearch(t *testing.T) {
	const posts, queries = 20_000, 30
	for _, shape := range []struct {
		dimensions, topics int
		least              float64
	}{{128, 100, 0.95}, {384, 400, 0.95}, {128, 0, 0.6}} {
		random := rand.New(rand.NewPCG(1, 2))
		vectors := make([][]float64, shape.topics+queries+posts)
		for i := range vectors {
			vectors[i] = make([]float64, shape.dimensions)
			if shape.topics > 0 && i >= shape.topics {
				copy(vectors[i], vectors[random.IntN(shape.topics)])
			}
			for d := range vectors[i] {
				vectors[i][d] += random.NormFloat64()
			}
		}
		asked, stored := vectors[shape.topics:][:queries], vectors[shape.topics+queries:]
		var index Index
		for i, vector := range stored {
			index.Add(fmt.Sprint(i), Describe("", nil, vector))
		}
		found := 0
		for _, query := range asked {
			exact, near, unit := top.Best[int]{N: 10}, index.Near(query, 100), Unit(query)
			for i, vector := range stored {
				exact.Offer(i, Cosine(unit, vector))
			}
			for _, want := range exact.Items() {
				if slices.ContainsFunc(near, func(got top.Item[string]) bool { return got.ID == fmt.Sprint(want.ID) }) {
					found++
				}
			}
		}
		recall := float64(found) / (10 * queries)
		t.Logf("%d dimensions, %d topics: recall@10 %.3f", shape.dimensions, shape.topics, recall)
		require.GreaterOrEqual(t, recall, shape.least)
	}
}

func TestTheIndexForgetsItsOldestPosts(t *testing.T) {
	var index Index
	word := func(i int) Features { return Describe(fmt.Sprint("word", i), nil, nil) }
	for i := range Capacity + 100 {
		index.Add(fmt.Sprint(i), word(i))
	}
	require.Empty(t, index.ByTerms([]Features{word(99)}, 5))
	require.Equal(t, "100", index.ByTerms([]Features{word(100)}, 5)[0].ID)
	require.Len(t, index.places, Capacity)
	require.LessOrEqual(t, len(index.postings), Capacity)
}

func FuzzDescribe(f *testing.F) {
	f.Add("The 量子 cat\xff", "Tag", 1e308)
	f.Add("", "", 0.0)
	f.Fuzz(func(t *testing.T, content, tag string, x float64) {
		features := Describe(content, []string{tag}, []float64{x, x})
		require.True(t, features.Valid())
		require.LessOrEqual(t, len(features.Terms), maxTerms*termBytes)
	})
}
