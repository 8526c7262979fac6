package recommend

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/reco"
)

// assign draws a reader's variant by weighted rendezvous hashing. The order of the variants does not matter, and raising
// one's share, or adding one, moves readers only into it.
func assign(variants []Variant, reader string) (chosen *Variant) {
	best := -1.0
	for i, v := range variants {
		sum := sha256.Sum256([]byte(codecs.Pair(v.Name, reader)))
		uniform := (float64(binary.BigEndian.Uint64(sum[:])>>12) + 0.5) / (1 << 52)
		if draw := v.Share / -math.Log(uniform); draw > best {
			chosen, best = &variants[i], draw
		}
	}
	return chosen
}

// Result is how readers have answered a variant.
type Result struct {
	Variant
	Readers int64 `json:"readers"`
	// Exposures counts each post once for each reader who was shown it, and Engagements those that the reader went on to
	// like, share or comment on.
	Exposures   int64   `json:"exposures"`
	Engagements int64   `json:"engagements"`
	Rate        float64 `json:"rate"`
	// ConfidenceInterval is the rate's, at 95%.
	ConfidenceInterval [2]float64 `json:"confidenceInterval"`
}

// Experiments returns the results of the variants, and then of those that are no longer in the settings. They cover
// every page that this instance has served.
func (e *Engine) Experiments(ctx context.Context) ([]Result, error) {
	if err := e.exposed.flush(ctx); err != nil {
		return nil, err
	}
	if err := e.host.CatchUp(ctx, reco.AccountsName); err != nil {
		return nil, err
	}
	variants, sums := slices.Clone(e.variants), map[string]reco.Sums{}
	err := e.sums.Scan("", "", func(key string, sum reco.Sums) bool {
		name, _, _ := strings.Cut(key, "\x00")
		if !slices.ContainsFunc(variants, func(v Variant) bool { return v.Name == name }) {
			variants = append(variants, Variant{Name: name})
		}
		sum.Add(sums[name], 1)
		sums[name] = sum
		return true
	})
	results := make([]Result, len(variants))
	for i, v := range variants {
		t := sums[v.Name]
		results[i] = Result{Variant: v, Readers: t.Readers, Exposures: t.Shown, Engagements: t.Engaged}
		results[i].Rate, results[i].ConfidenceInterval = estimate(t)
	}
	return results, err
}

// estimate returns a rate and its Wilson interval. Readers are what is assigned, and one reader's answers go together,
// so the sample counts only as many independent trials as would give the variance seen between readers.
func estimate(t reco.Sums) (rate float64, interval [2]float64) {
	if t.Shown == 0 {
		return 0, [2]float64{0, 1}
	}
	const z = 1.959964
	shown, readers := float64(t.Shown), float64(t.Readers)
	rate = float64(t.Engaged) / shown
	n := readers // Where there is no variance to see, assume that a reader answers all posts alike.
	if t.Readers > 1 && rate > 0 && rate < 1 {
		residuals := float64(t.EngagedSquared) - 2*rate*float64(t.ShownByEngaged) + rate*rate*float64(t.ShownSquared)
		variance := max(0, residuals) / (shown * shown) * readers / (readers - 1)
		n = min(shown, rate*(1-rate)/variance)
	}
	centre, half := rate+z*z/(2*n), z*math.Sqrt(rate*(1-rate)/n+z*z/(4*n*n))
	return rate, [2]float64{max(0, min(rate, (centre-half)/(1+z*z/n))), min(1, max(rate, (centre+half)/(1+z*z/n)))}
}
