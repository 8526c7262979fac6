package task

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// ErrAbandoned ends the task of a handler that hangs.
var ErrAbandoned = errors.New("a handler did not return")

// stopwatch lets another goroutine time a task's calls of user code, and abandon one that hangs, without the task reading
// a clock for each record.
//
// A goroutine cannot be killed. An abandoned call keeps its task, whose cache and staged effects nobody looks at
// again; the session ends, and the next one starts from what was committed.
type stopwatch struct {
	timeout time.Duration
	turn    atomic.Uint64 // odd during a call
	stopped atomic.Bool   // no further call may begin
	item    Item          // what is being called; the watchdog may read it once it has abandoned the call

	seen atomic.Pointer[firstSeen]
}

// firstSeen is when the watchdog first saw a call running.
type firstSeen struct {
	turn uint64
	at   time.Time
}

func (w *stopwatch) enter(item Item) uint64 {
	w.item = item
	return w.turn.Add(1)
}

// leave ends a call, and reports false if it was abandoned.
func (w *stopwatch) leave(turn uint64) bool { return w.turn.CompareAndSwap(turn, turn+1) }

// context returns a context that ends when the running call's time is up.
func (w *stopwatch) context(parent context.Context) (context.Context, context.CancelFunc) {
	began := time.Now()
	if s := w.seen.Load(); s != nil && s.turn == w.turn.Load() {
		began = s.at
	}
	return context.WithDeadline(parent, began.Add(w.timeout))
}

// abandonAfter gives up the running call if earlier looks found the same one running at least this long ago.
func (w *stopwatch) abandonAfter(limit time.Duration) bool {
	turn := w.turn.Load()
	if turn%2 == 0 {
		return false
	}
	s := w.seen.Load()
	if s == nil || s.turn != turn {
		w.seen.Store(&firstSeen{turn, time.Now()})
		return false
	}
	return time.Since(s.at) >= limit && w.turn.CompareAndSwap(turn, turn+1)
}
