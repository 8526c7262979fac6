package cache

import (
	"context"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/freshetfeed/freshet/internal/breaker"
)

// maxShared bounds the commands of one round trip.
const maxShared = 128

// trips lets the reads that come while Redis is answering share the next round trip. A lone read waits for nothing.
type trips struct {
	mu      sync.Mutex
	open    *trip
	turning sync.Mutex // held during a round trip
}

type trip struct {
	commands []redis.Cmder
	run      string
	err      error
	done     sync.WaitGroup
}

// read is [Timelines.atOnce] behind the circuit breaker. Small reads share a trip, unless their keys may be on different nodes
// or Redis is failing.
func (t *Timelines) read(ctx context.Context, key string, small bool, commands []redis.Cmder) (run string, _ error) {
	travel := func(ctx context.Context, commands []redis.Cmder) (string, error) {
		return breaker.Call(ctx, t.reads, func(ctx context.Context) (string, error) { return t.atOnce(ctx, key, commands...) })
	}
	if _, cluster := t.client.(*redis.ClusterClient); cluster || !small || !t.reads.Healthy() {
		return travel(ctx, commands)
	}
	t.trips.mu.Lock()
	next := t.trips.open
	leads := next == nil || len(next.commands) >= maxShared
	if leads {
		next = new(trip)
		next.done.Add(1)
	}
	t.trips.open, next.commands = next, append(next.commands, commands...)
	t.trips.mu.Unlock()
	if leads {
		t.trips.turning.Lock()
		t.trips.mu.Lock()
		if t.trips.open == next {
			t.trips.open = nil
		}
		t.trips.mu.Unlock()
		next.run, next.err = travel(context.WithoutCancel(ctx), next.commands)
		t.trips.turning.Unlock()
		next.done.Done()
	}
	next.done.Wait()
	return next.run, next.err
}
