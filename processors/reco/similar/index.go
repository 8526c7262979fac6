package similar

import (
	"math"
	"strings"
	"sync"

	"github.com/freshetfeed/freshet/processors/reco/top"
)

// Capacity is how many posts an [Index] holds. Each one more replaces the oldest.
const Capacity = 1 << 16

const (
	// A search by terms takes this many of them, and the newest posts of each.
	queryTerms   = 32
	postsPerTerm = 400
)

// Index holds the features of the posts that were added last. Its zero value is empty. Searches may run together, but
// not beside Add.
type Index struct {
	ring     []post
	sketches []sketchWords // by place in the ring
	next     int
	places   map[string]uint16
	postings map[string][]uint16 // by term, oldest first
}

type post struct {
	id, terms  string
	dimensions int32
	// weight offsets the number of terms. It is 0 if a later version has replaced this one.
	weight float32
}

// Add adds a post, or a new version of it.
func (x *Index) Add(id string, f Features) {
	if x.places == nil {
		x.places, x.postings = map[string]uint16{}, map[string][]uint16{}
	}
	if place, known := x.places[id]; known {
		x.ring[place].weight, x.ring[place].dimensions = 0, 0
		delete(x.places, id)
	}
	if f.Terms == "" && f.Sketch == "" {
		return
	}
	place := uint16(x.next)
	x.next = (x.next + 1) % Capacity
	if int(place) == len(x.ring) {
		x.ring, x.sketches = append(x.ring, post{}), append(x.sketches, sketchWords{})
	}
	x.evict(x.ring[place])
	x.ring[place] = post{id: id, terms: f.Terms, weight: float32(1 / math.Sqrt(float64(len(f.Terms)/termBytes+2)))}
	x.places[id] = place
	if f.Sketch != "" {
		x.ring[place].dimensions, x.sketches[place] = int32(f.Dimensions), wordsOf(f.Sketch)
	}
	for term := range f.terms() {
		x.postings[term] = append(x.postings[term], place)
	}
}

func (x *Index) evict(oldest post) {
	if oldest.weight > 0 {
		delete(x.places, oldest.id)
	}
	for term := range (Features{Terms: oldest.terms}).terms() {
		if rest := x.postings[term][1:]; len(rest) > 0 {
			x.postings[strings.Clone(term)] = rest // The key must not keep the evicted post's memory.
		} else {
			delete(x.postings, term)
		}
	}
}

var accumulators = sync.Pool{New: func() any { return new([Capacity]float32) }}

// ByTerms returns the n posts that share most with some others, counting rare terms higher.
func (x *Index) ByTerms(like []Features, n int) []top.Item[string] {
	var query top.Sums[string]
	for _, f := range like {
		for term := range f.terms() {
			if posts := len(x.postings[term]); posts > 0 {
				rarity := math.Log(float64(len(x.ring)+1) / float64(posts))
				query.Add(term, rarity)
			}
		}
	}
	sums := accumulators.Get().(*[Capacity]float32)
	defer accumulators.Put(sums)
	var found []uint16
	for _, term := range query.Best(queryTerms) {
		places := x.postings[term.ID]
		for i := len(places) - 1; i >= max(0, len(places)-postsPerTerm); i-- {
			if sums[places[i]] == 0 {
				found = append(found, places[i])
			}
			sums[places[i]] += float32(term.Score)
		}
	}
	best := top.Best[uint16]{N: n}
	for _, place := range found {
		best.Offer(place, float64(sums[place]*x.ring[place].weight))
		sums[place] = 0
	}
	return x.named(&best)
}

// Near returns the n posts whose sketches are nearest to a vector's, among those with as many dimensions. The order is
// approximate: take more than are needed, and sort them by [Cosine].
func (x *Index) Near(vector []float64, n int) []top.Item[string] {
	query, best := wordsOf(sketch(vector)), top.Best[uint16]{N: n}
	for place := range x.ring {
		if int(x.ring[place].dimensions) == len(vector) && len(vector) > 0 {
			best.Offer(uint16(place), float64(query.agreement(&x.sketches[place])))
		}
	}
	return x.named(&best)
}

func (x *Index) named(best *top.Best[uint16]) []top.Item[string] {
	items := best.Items()
	named := make([]top.Item[string], len(items))
	for i, item := range items {
		named[i] = top.Item[string]{ID: x.ring[item.ID].id, Score: item.Score}
	}
	return named
}
