package views

import (
	"context"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// upgrade brings a generation that an earlier release derived up to date, before its first sync.
type upgrade struct {
	run  func(context.Context) error
	turn *semaphore.Weighted
	done atomic.Bool
}

// newUpgrade takes nil for a generation that is up to date.
func newUpgrade(run func(context.Context) error) *upgrade {
	u := &upgrade{run: run, turn: semaphore.NewWeighted(1)}
	u.done.Store(run == nil)
	return u
}

func (u *upgrade) finish(ctx context.Context) error {
	if u.done.Load() {
		return nil
	}
	if err := u.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer u.turn.Release(1)
	if u.done.Load() {
		return nil
	}
	if err := u.run(ctx); err != nil {
		return fmt.Errorf("upgrade the stored state: %w", err)
	}
	u.done.Store(true)
	return nil
}
