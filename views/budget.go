package views

import "github.com/maypok86/otter/v2"

// budgeted is a cache that keeps what is used most within so many bytes. It has functions in place of otter's type, since
// every package that imports this one would otherwise compile all of otter again, for each kind of value.
type budgeted[V any] struct {
	get func(key string) (V, bool)
	set func(key string, value V) (V, bool)
}

func newBudgeted[V interface{ bytes() int }](budget int) budgeted[V] {
	cache := otter.Must(&otter.Options[string, V]{
		MaximumWeight: uint64(max(budget, 1<<20)), Weigher: func(key string, v V) uint32 { return uint32(cardBytes + len(key) + v.bytes()) },
	})
	return budgeted[V]{cache.GetIfPresent, cache.Set}
}
