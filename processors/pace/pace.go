// Package pace owns the slow lanes. Work that can wait is let into the pipeline only as fast as the pipeline finishes it,
// so the queues that live events share with it stay short.
package pace

import (
	"context"
	"sync"
	"time"

	"github.com/freshetfeed/freshet/topology"
)

const (
	// commitAge is how long work that was let in may take to reach Kafka, where a pass can see it.
	commitAge = 110 * time.Millisecond
	// maxWait keeps a lane moving, and a handler within its time, when the pipeline stands still.
	maxWait = 10 * time.Second
	// Once nothing has overtaken for a while, a pass may take so many times as long: larger batches cost less.
	aloneAfter, aloneFactor = 10 * time.Second, 4
)

// Pacer is a sliding window over a pipeline: work counts as unfinished from when it is taken until a later pass of a
// barrier has ended. The window is sized so that a pass takes about a target time. A nil Pacer lets everything in.
type Pacer struct {
	target   time.Duration
	smallest int64
	wake     chan struct{}

	mu                          sync.Mutex
	taken, finished, window     int64
	moved                       chan struct{} // closed when a pass ends
	through, crowded, overtaken time.Time
}

// New returns a pacer whose window is never below smallest. It does nothing until it runs.
func New(target time.Duration, smallest int64) *Pacer {
	return &Pacer{target: target, smallest: smallest, window: 2 * smallest, wake: make(chan struct{}, 1), moved: make(chan struct{})}
}

// Run makes passes whenever they are needed, until ctx ends.
func (p *Pacer) Run(ctx context.Context, pass func(context.Context) error) {
	for p != nil {
		select {
		case <-ctx.Done():
			return
		case <-p.wake:
		}
		began := time.Now()
		topology.Sleep(ctx, commitAge/4) // Let the window fill.
		p.mu.Lock()
		taken, full := p.taken, p.taken-p.finished >= p.window/2
		p.mu.Unlock()
		topology.Sleep(ctx, commitAge)
		err := pass(ctx)
		p.mu.Lock()
		if err == nil {
			p.finished, p.through = taken, began
			p.resize(time.Since(began), full)
		}
		close(p.moved)
		p.moved = make(chan struct{})
		p.mu.Unlock()
	}
}

func (p *Pacer) resize(took time.Duration, full bool) {
	target := p.target
	if time.Since(p.overtaken) > aloneAfter {
		target *= aloneFactor
	}
	if factor := min(max(float64(target)/float64(took), 0.25), 2); factor < 1 || full {
		p.window = max(int64(float64(p.window)*factor), p.smallest)
	}
}

// Overtake notes work that should not wait for the lane's.
func (p *Pacer) Overtake() {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.overtaken) > aloneAfter {
		p.window = max(p.window/aloneFactor, p.smallest)
	}
	p.overtaken = time.Now()
}

// Poke asks for a pass.
func (p *Pacer) Poke() {
	if p != nil {
		topology.Notify(p.wake)
	}
}

// take lets work in if there is room or it is forced. If not, it returns a channel that closes when there may be.
func (p *Pacer) take(n int64, forced bool) (moved <-chan struct{}) {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if forced || p.taken-p.finished < p.window {
		p.taken += n
	} else {
		moved, p.crowded = p.moved, time.Now()
	}
	if p.taken-p.finished >= p.window/2 {
		p.Poke()
	}
	return moved
}

// Try lets n units of work in if there is room.
func (p *Pacer) Try(n int64) bool { return p.take(n, false) == nil }

// Force counts work that cannot wait.
func (p *Pacer) Force(n int64) { p.take(n, true) }

// Wait lets n units of work in once there is room. It calls wait for a context only if it has to wait.
func (p *Pacer) Wait(wait func() context.Context, n int64) error {
	moved := p.take(n, false)
	if moved == nil {
		return nil
	}
	ctx, overdue := wait(), time.After(maxWait)
	for moved != nil {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-overdue:
			moved = p.take(n, true)
		case <-moved:
			moved = p.take(n, false)
		}
	}
	return nil
}

// CrowdedWithin reports whether work has found no room lately.
func (p *Pacer) CrowdedWithin(d time.Duration) bool {
	if p == nil {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Since(p.crowded) < d
}

// Through reports whether all that was in the pipeline at a time has left it. If that is not known, it asks for a pass.
func (p *Pacer) Through(at time.Time) bool {
	if p == nil {
		return true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.through.Before(at) {
		p.Poke()
	}
	return !p.through.Before(at)
}
