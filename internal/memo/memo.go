// Package memo shares lists that are costly to make between reads.
package memo

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// A list is shared for shortestLife at first. That doubles, up to longestLife, each time that it is found to have changed.
	shortestLife, longestLife = time.Second, 10 * time.Second
	memoKeys                  = 256
)

// Lists holds lists by key. A quiet list shows a change within a second, and a busy one is made only every ten.
type Lists[K comparable, V any] struct {
	// Differs, if set, reports whether a list has changed. Without it, no list counts as busy.
	Differs func(before, now V) bool

	mu      sync.Mutex
	version int64
	slots   map[K]*memoSlot[V]
}

type memoSlot[V any] struct {
	turn  *semaphore.Weighted // to make the list
	value V                   // under the memo's lock, as are life and until
	life  time.Duration       // 0 until there is a value
	until time.Time
}

func (m *Lists[K, V]) peek(slot *memoSlot[V]) (value V, alive bool) {
	now := time.Now()
	m.mu.Lock()
	defer m.mu.Unlock()
	return slot.value, now.Before(slot.until)
}

// slot returns the place of a list that must be no older than a version.
func (m *Lists[K, V]) slot(key K, version int64) *memoSlot[V] {
	m.mu.Lock()
	defer m.mu.Unlock()
	if version > m.version || m.slots == nil {
		m.version, m.slots = version, map[K]*memoSlot[V]{}
	}
	if slot := m.slots[key]; slot != nil {
		return slot
	}
	for other := range m.slots {
		if len(m.slots) < memoKeys {
			break
		}
		delete(m.slots, other)
	}
	m.slots[key] = &memoSlot[V]{turn: semaphore.NewWeighted(1)}
	return m.slots[key]
}

// Get returns a key's list, and calls build if that has expired. A higher version than before expires all lists.
func (m *Lists[K, V]) Get(ctx context.Context, key K, version int64, build func() (V, error)) (V, error) {
	slot := m.slot(key, version)
	value, alive := m.peek(slot)
	if alive {
		return value, nil
	}
	if err := slot.turn.Acquire(ctx, 1); err != nil {
		return value, err
	}
	defer slot.turn.Release(1)
	value, alive = m.peek(slot)
	if alive {
		return value, nil
	}
	value, err := build()
	if err == nil {
		m.keep(slot, value)
	}
	return value, err
}

func (m *Lists[K, V]) keep(slot *memoSlot[V], value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	life := shortestLife
	if slot.life > 0 && m.Differs != nil && m.Differs(slot.value, value) {
		life = min(2*slot.life, longestLife)
	}
	slot.value, slot.life, slot.until = value, life, time.Now().Add(life)
}
