package views

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	memoLife = time.Second
	memoKeys = 256
)

// memo shares lists that are costly to make between the reads of one second. A sync on any instance ends their life.
type memo[K comparable, V any] struct {
	mu    sync.Mutex
	sync  string    // the name of the latest sync
	since time.Time // when it was first seen
	slots map[K]*memoSlot[V]
}

type memoSlot[V any] struct {
	turn  *semaphore.Weighted
	value V
	until time.Time
}

func (m *memo[K, V]) get(ctx context.Context, f *Feeds, key K, build func() (V, error)) (value V, _ error) {
	name, err := f.cache.LastSync(ctx)
	if err != nil {
		name = "" // No sync ends while Redis is down.
	}
	m.mu.Lock()
	if name != m.sync || m.slots == nil || len(m.slots) > memoKeys {
		m.sync, m.since, m.slots = name, time.Now(), map[K]*memoSlot[V]{}
	}
	slot, since := m.slots[key], m.since
	if slot == nil {
		slot = &memoSlot[V]{turn: semaphore.NewWeighted(1)}
		m.slots[key] = slot
	}
	m.mu.Unlock()
	if err := slot.turn.Acquire(ctx, 1); err != nil {
		return value, err
	}
	defer slot.turn.Release(1)
	if began := time.Now(); !began.Before(slot.until) {
		if slot.value, err = build(); err != nil {
			return value, err
		}
		// Just after another instance's sync, this one's views may be a moment behind, so such a list is not kept long.
		slot.until = time.Now().Add(min(memoLife, 8*began.Sub(since)))
	}
	return slot.value, nil
}
