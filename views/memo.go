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

// memo shares lists that are costly to make between the reads of one second. A sync ends their life.
type memo[K comparable, V any] struct {
	mu    sync.Mutex
	syncs int64
	slots map[K]*memoSlot[V]
}

type memoSlot[V any] struct {
	turn  *semaphore.Weighted
	value V
	until time.Time
}

func (m *memo[K, V]) get(ctx context.Context, f *Feeds, key K, build func() (V, error)) (value V, _ error) {
	syncs := f.syncs.Load()
	m.mu.Lock()
	if syncs > m.syncs || m.slots == nil || len(m.slots) > memoKeys {
		m.syncs, m.slots = syncs, map[K]*memoSlot[V]{}
	}
	slot := m.slots[key]
	if slot == nil {
		slot = &memoSlot[V]{turn: semaphore.NewWeighted(1)}
		m.slots[key] = slot
	}
	m.mu.Unlock()
	if err := slot.turn.Acquire(ctx, 1); err != nil {
		return value, err
	}
	defer slot.turn.Release(1)
	if !time.Now().Before(slot.until) {
		var err error
		if slot.value, err = build(); err != nil {
			return value, err
		}
		slot.until = time.Now().Add(memoLife)
	}
	return slot.value, nil
}
