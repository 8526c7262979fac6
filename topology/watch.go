package topology

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

var errAbandoned = errors.New("a handler did not return")

// watch lets another goroutine time a task's calls of user code, and abandon one that hangs, without the task reading
// a clock for each record.
//
// A goroutine cannot be killed. An abandoned call keeps its task, whose cache and staged effects nobody looks at
// again; the session ends, and the next one starts from what was committed.
type watch struct {
	timeout time.Duration
	turn    atomic.Uint64 // odd during a call
	stopped atomic.Bool   // no further call may begin
	unit    unit          // what is being called; the watchdog may read it once it has abandoned the call

	seen atomic.Pointer[sighting]
}

// sighting is when the watchdog first saw a call running.
type sighting struct {
	turn uint64
	at   time.Time
}

func (w *watch) enter(u unit) uint64 {
	w.unit = u
	return w.turn.Add(1)
}

// leave ends a call, and reports false if it was abandoned.
func (w *watch) leave(turn uint64) bool { return w.turn.CompareAndSwap(turn, turn+1) }

// context returns a context that ends when the running call's time is up.
func (w *watch) context(parent context.Context) (context.Context, context.CancelFunc) {
	began := time.Now()
	if s := w.seen.Load(); s != nil && s.turn == w.turn.Load() {
		began = s.at
	}
	return context.WithDeadline(parent, began.Add(w.timeout))
}

// abandonAfter gives up the running call if earlier looks found the same one running at least this long ago.
func (w *watch) abandonAfter(limit time.Duration) bool {
	turn := w.turn.Load()
	if turn%2 == 0 {
		return false
	}
	s := w.seen.Load()
	if s == nil || s.turn != turn {
		w.seen.Store(&sighting{turn, time.Now()})
		return false
	}
	return time.Since(s.at) >= limit && w.turn.CompareAndSwap(turn, turn+1)
}
