package control

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/freshetfeed/freshet/topology"
)

// Board is this instance's copy of the control topic. It is safe for concurrent use.
type Board struct {
	// Changed gets a signal after each new fact.
	Changed chan struct{}
	// Format is the version of what the job derives.
	Format string

	runtime *topology.Runtime
	mu      sync.Mutex
	facts   map[string]Fact
	next    int64
	stop    context.CancelFunc
	running sync.WaitGroup
}

// OpenBoard reads the control topic, and follows it from then on.
func OpenBoard(ctx context.Context, runtime *topology.Runtime, format string, log *slog.Logger) (*Board, error) {
	b := &Board{Changed: make(chan struct{}, 1), Format: format, runtime: runtime, facts: map[string]Fact{}}
	for r, err := range Topic.Read(ctx, runtime) {
		if err := b.apply(r, err); err != nil {
			return nil, err
		}
	}
	ctx, b.stop = context.WithCancel(context.WithoutCancel(ctx))
	from := b.next
	b.running.Go(func() {
		_ = Topic.Follow(ctx, runtime, from, func(r topology.Record[Fact], err error) {
			if err := b.apply(r, err); err != nil {
				log.Error("ignoring a control record", "error", err)
			}
		})
	})
	return b, nil
}

func (b *Board) apply(r topology.Record[Fact], err error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.next = max(b.next, r.Offset+1)
	if err := check(r, err); err != nil {
		return err
	}
	b.facts[r.Key] = r.Value
	topology.Notify(b.Changed)
	return nil
}

// Close stops following.
func (b *Board) Close() error {
	b.stop()
	b.running.Wait()
	return nil
}

// Refresh returns once the board has every fact that was stated before the call.
func (b *Board) Refresh(ctx context.Context) error {
	end, err := Topic.End(ctx, b.runtime, "")
	for ; err == nil; topology.Sleep(ctx, time.Millisecond) {
		b.mu.Lock()
		reached := b.next >= end
		b.mu.Unlock()
		if reached {
			return nil
		}
		err = context.Cause(ctx)
	}
	return fmt.Errorf("read the control topic: %w", err)
}

func (b *Board) state(ctx context.Context, key string, fact Fact) error {
	if err := state(ctx, b.runtime, key, fact); err != nil {
		return err
	}
	return b.Refresh(ctx)
}

func (b *Board) all() map[string]Fact {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.facts)
}
