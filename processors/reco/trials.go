package reco

import (
	"slices"
	"strconv"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/topology"
)

// maxShown is how many of the posts that a reader was shown last can still be credited with an engagement.
const maxShown = 400

var (
	// Exposures logs each page of recommendations that was served, keyed by reader.
	Exposures = topology.NewStream("reco-exposures", codecs.Binary[Exposure](), topology.External())
	// VariantSums holds each partition's sums for each variant, under Pair(variant, partition).
	VariantSums = topology.NewTable("reco-tallies", codecs.Binary[Sums]())

	trials = topology.NewTable("reco-trials", codecs.Binary[trial]())
)

// Exposure is one page that a reader was served.
type Exposure struct {
	Variant string
	PostIDs []string
}

// Wire implements [codecs.Wired].
func (e *Exposure) Wire(w *codecs.Wire) {
	w.Version(1)
	codecs.Text(w, &e.Variant)
	codecs.List(w, &e.PostIDs, codecs.Text)
}

// Sums adds up, over readers, the posts shown and engaged with, and the products that the variance of their ratio needs.
type Sums struct {
	Readers, Shown, Engaged                      int64
	ShownSquared, EngagedSquared, ShownByEngaged int64
}

func (s *Sums) fields() [6]*int64 {
	return [...]*int64{&s.Readers, &s.Shown, &s.Engaged, &s.ShownSquared, &s.EngagedSquared, &s.ShownByEngaged}
}

// Add adds a multiple of other sums.
func (s *Sums) Add(other Sums, times int64) {
	for i, field := range other.fields() {
		*s.fields()[i] += times * *field
	}
}

// Wire implements [codecs.Wired].
func (s *Sums) Wire(w *codecs.Wire) {
	w.Version(1)
	for _, field := range s.fields() {
		codecs.Int(w, field)
	}
}

// trial is one reader's part in a variant.
type trial struct {
	variant        string
	shown, engaged int64
	last           []showing // oldest first
}

type showing struct {
	post    Key
	engaged bool
}

func (t *trial) Wire(w *codecs.Wire) {
	w.Version(1)
	codecs.Text(w, &t.variant)
	codecs.Int(w, &t.shown)
	codecs.Int(w, &t.engaged)
	codecs.List(w, &t.last, func(w *codecs.Wire, s *showing) {
		codecs.Int(w, &s.post)
		codecs.Bool(w, &s.engaged)
	})
}

func (t *trial) find(post Key) int {
	return slices.IndexFunc(t.last, func(s showing) bool { return s.post == post })
}

// count adds the trial to its variant's sums, or takes it out.
func (t *trial) count(ctx *topology.Context, times int64) {
	key := codecs.Pair(t.variant, strconv.Itoa(int(ctx.Partition())))
	sum := VariantSums.Get(ctx, key)
	sum.Add(Sums{min(t.shown, 1), t.shown, t.engaged, t.shown * t.shown, t.engaged * t.engaged, t.shown * t.engaged}, times)
	VariantSums.Set(ctx, key, sum)
}

func expose(ctx *topology.Context, reader string, e Exposure) error {
	if erased.Has(ctx, reader) {
		return nil
	}
	t := trials.Get(ctx, reader)
	if t.variant != e.Variant {
		t = trial{variant: e.Variant}
	}
	t.count(ctx, -1)
	for _, id := range e.PostIDs {
		if post := KeyOf(id); t.find(post) < 0 {
			// The post passed the filter, so a like that is here already has overtaken its exposure.
			_, liked := Histories.Get(ctx, codecs.Pair(reader, id)).liked()
			t.last, t.shown, t.engaged = append(t.last, showing{post, liked}), t.shown+1, t.engaged+one(liked)
		}
	}
	t.last = t.last[max(0, len(t.last)-maxShown):]
	t.count(ctx, 1)
	trials.Set(ctx, reader, t)
	return nil
}

func engage(ctx *topology.Context, reader string, post Key) {
	t := trials.Get(ctx, reader)
	if i := t.find(post); i >= 0 && !t.last[i].engaged {
		t.count(ctx, -1)
		t.last[i].engaged, t.engaged = true, t.engaged+1
		t.count(ctx, 1)
		trials.Set(ctx, reader, t)
	}
}

func withdraw(ctx *topology.Context, reader string) {
	if t, found := trials.Find(ctx, reader); found {
		t.count(ctx, -1)
		trials.Delete(ctx, reader)
	}
}
