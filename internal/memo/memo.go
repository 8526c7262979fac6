// Package memo shares costly work between concurrent reads.
package memo

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
)

const (
	// A list is shared for shortestLife at first. That doubles, up to longestLife, each time that it is found to have changed.
	shortestLife, longestLife = time.Second, 10 * time.Second
	maxLists                  = 256
)

// Lists keeps lists that are costly to make, by key. A quiet list shows a change within a second, and a busy one is made only
// every ten. It is safe for concurrent use.
type Lists[V any] struct {
	slots   *otter.Cache[string, *slot[V]]
	differs func(before, now V) bool
}

// slot is the place of one version of a list.
type slot[V any] struct {
	version int64
	making  Merger
	made    atomic.Pointer[made[V]]
}

type made[V any] struct {
	list  V
	life  time.Duration
	until time.Time
}

// NewLists takes a function that reports whether a list has changed. If that is nil, no list counts as busy.
func NewLists[V any](differs func(before, now V) bool) *Lists[V] {
	return &Lists[V]{otter.Must(&otter.Options[string, *slot[V]]{MaximumSize: maxLists}), differs}
}

// Get returns a key's list. It calls build if the list has expired, or was made for a lower version.
func (l *Lists[V]) Get(ctx context.Context, key string, version int64, build func() (V, error)) (list V, _ error) {
	s, found := l.slots.GetIfPresent(key)
	if !found || s.version < version {
		s, _ = l.slots.Compute(strings.Clone(key), func(old *slot[V], found bool) (*slot[V], otter.ComputeOp) {
			if found && old.version >= version {
				return old, otter.CancelOp
			}
			return &slot[V]{version: version}, otter.WriteOp
		})
	}
	alive := func() bool {
		m := s.made.Load()
		return m != nil && time.Now().Before(m.until)
	}
	err := s.making.Do(ctx, alive, func() error {
		now, err := build()
		if err != nil {
			return err
		}
		life := shortestLife
		if before := s.made.Load(); before != nil && l.differs != nil && l.differs(before.list, now) {
			life = min(2*before.life, longestLife)
		}
		s.made.Store(&made[V]{now, life, time.Now().Add(life)})
		return nil
	})
	if err != nil {
		return list, err
	}
	return s.made.Load().list, nil
}
