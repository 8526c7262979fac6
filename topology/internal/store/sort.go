package store

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
)

// rank stands for a change while a batch is sorted. It holds no pointers, and enough of the key to settle most
// comparisons without a cache miss.
type rank struct {
	high, low uint64
	index     int32
}

// latestInOrder returns the last change of each key, in the order of the keys. goleveldb's skip list takes keys in
// order several times faster than at random.
func latestInOrder(changes []Change) []rank {
	ranks := make([]rank, len(changes))
	for i, c := range changes {
		var head [16]byte
		copy(head[:], c.Key)
		ranks[i] = rank{binary.BigEndian.Uint64(head[:]), binary.BigEndian.Uint64(head[8:]), int32(i)}
	}
	byKey := func(a, b rank) int {
		if a.high != b.high {
			return cmp.Compare(a.high, b.high)
		}
		if a.low != b.low {
			return cmp.Compare(a.low, b.low)
		}
		return strings.Compare(changes[a.index].Key, changes[b.index].Key)
	}
	slices.SortFunc(ranks, func(a, b rank) int {
		if order := byKey(a, b); order != 0 {
			return order
		}
		return cmp.Compare(b.index, a.index)
	})
	return slices.CompactFunc(ranks, func(a, b rank) bool { return byKey(a, b) == 0 })
}
