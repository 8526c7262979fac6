// Package top keeps the best few of many scored items.
package top

import (
	"cmp"
	"slices"
)

// Item is something with a score.
type Item[ID cmp.Ordered] struct {
	ID    ID
	Score float64
}

// Best gathers the N items of highest score above 0. Of equal scores, those offered first are kept.
type Best[ID cmp.Ordered] struct {
	N     int
	items []Item[ID]
	floor float64
}

// Offer considers one more item.
func (b *Best[ID]) Offer(id ID, score float64) {
	if score > b.floor {
		if b.items = append(b.items, Item[ID]{id, score}); len(b.items) >= 2*b.N {
			b.floor = b.Items()[b.N-1].Score
		}
	}
}

// Items returns the best so far, highest first.
func (b *Best[ID]) Items() []Item[ID] {
	slices.SortFunc(b.items, func(x, y Item[ID]) int {
		if x.Score == y.Score {
			return cmp.Compare(x.ID, y.ID)
		}
		return cmp.Compare(y.Score, x.Score)
	})
	b.items = b.items[:min(len(b.items), b.N)]
	return b.items
}

// Sums adds up scores by item, and remembers the order in which items first came, so that results are repeatable. Its
// zero value is empty.
type Sums[ID cmp.Ordered] struct {
	// Items are the sums, by [Sums.Place].
	Items  []Item[ID]
	places map[ID]int32
}

// Place returns an item's index in Items, adding it if it is new.
func (s *Sums[ID]) Place(id ID) int32 {
	place, known := s.places[id]
	if !known {
		if s.places == nil {
			s.places = map[ID]int32{}
		}
		place = int32(len(s.Items))
		s.places[id], s.Items = place, append(s.Items, Item[ID]{ID: id})
	}
	return place
}

// Add adds to an item's score.
func (s *Sums[ID]) Add(id ID, score float64) {
	place := s.Place(id)
	s.Items[place].Score += score
}

// Best returns the n highest sums above 0, highest first.
func (s *Sums[ID]) Best(n int) []Item[ID] {
	best := Best[ID]{N: n}
	for _, item := range s.Items {
		best.Offer(item.ID, item.Score)
	}
	return best.Items()
}

// Reset empties the sums and keeps their memory.
func (s *Sums[ID]) Reset() {
	s.Items = s.Items[:0]
	clear(s.places)
}
