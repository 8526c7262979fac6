package memo

import (
	"context"
	"sync"
)

// Merger lets concurrent callers share one piece of work. Unlike with singleflight, a caller never gets another's error: if the
// work fails, as it does when its caller's context ends, the next caller tries with its own. The zero value is ready for use.
type Merger struct {
	once sync.Once
	turn chan struct{}
}

// Do calls work unless done reports true, either at once or after the callers ahead have had their turns. Calls of work never
// overlap, but done may run beside one.
func (m *Merger) Do(ctx context.Context, done func() bool, work func() error) error {
	if done() {
		return nil
	}
	m.once.Do(func() { m.turn = make(chan struct{}, 1) })
	select {
	case <-ctx.Done():
		return ctx.Err()
	case m.turn <- struct{}{}:
	}
	defer func() { <-m.turn }()
	if done() {
		return nil
	}
	return work()
}
