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
	turn  *semaphore.Weighted // to make the list
	value V                   // under the memo's lock, as is until
	until time.Time
}

func (m *memo[K, V]) peek(slot *memoSlot[V]) (value V, alive bool) {
	now := time.Now()
	m.mu.Lock()
	defer m.mu.Unlock()
	return slot.value, now.Before(slot.until)
}

func (m *memo[K, V]) get(ctx context.Context, f *Feeds, key K, build func() (V, error)) (V, error) {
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
	value, alive := m.peek(slot)
	if alive {
		return value, nil
	} else if err := slot.turn.Acquire(ctx, 1); err != nil {
		return value, err
	}
	defer slot.turn.Release(1)
	if value, alive = m.peek(slot); alive {
		return value, nil
	}
	value, err := build()
	if err == nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		slot.value, slot.until = value, time.Now().Add(memoLife)
	}
	return value, err
}
