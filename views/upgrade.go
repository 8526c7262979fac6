package views

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/freshetfeed/freshet/internal/memo"
)

// upgrade brings a generation that an earlier release derived up to date, before its first sync.
type upgrade struct {
	run      func(context.Context) error // nil for a generation that is up to date
	callers  memo.Merger
	finished atomic.Bool
}

func (u *upgrade) done() bool { return u.run == nil || u.finished.Load() }

func (u *upgrade) finish(ctx context.Context) error {
	return u.callers.Do(ctx, u.done, func() error {
		if err := u.run(ctx); err != nil {
			return fmt.Errorf("upgrade the stored state: %w", err)
		}
		u.finished.Store(true)
		return nil
	})
}
