package cache

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/freshetfeed/freshet/topology"
)

const (
	watchEvery = time.Second
	// watchPatience is how long a sink may take to catch up before its writes count as held.
	watchPatience = 2 * time.Second
)

// Watchdog notices that the writes to a cache are held up, on any instance and for any reason. A sink that stands still closes
// no tenure, so the cache would go on giving old pages. The zero value is ready for use.
type Watchdog struct {
	// The writes are held if heldAfter is one more than passes. So a check that a later pass has overtaken counts for nothing.
	passes, heldAfter atomic.Int64
}

// Watch says what a [Watchdog] looks at.
type Watch struct {
	// Inputs returns stamps of the tables whose changes lead to writes.
	Inputs func() []topology.Stamp
	// Writes returns once the writes have caught up.
	Writes func(context.Context) error
	// Fallback, if set, returns once the store that reads would use instead has caught up. While it does not, turning to that
	// store gains nothing.
	Fallback func(context.Context) error
}

// Held reports whether reads should do without the cache.
func (w *Watchdog) Held() bool { return w.heldAfter.Load() > w.passes.Load() }

// Passed notes that the writes have just caught up.
func (w *Watchdog) Passed() { w.passes.Add(1) }

// Run checks the writes each second while the inputs change, until ctx ends.
func (w *Watchdog) Run(ctx context.Context, watch Watch) {
	written := []topology.Stamp{{}} // The zero stamp is never fresh.
	for topology.Sleep(ctx, watchEvery) {
		if !slices.ContainsFunc(written, func(s topology.Stamp) bool { return !s.Fresh() }) {
			continue
		}
		inputs, passes := watch.Inputs(), w.passes.Load()
		fallbackIsAhead := watch.Fallback == nil || catchesUp(ctx, watch.Fallback)
		if catchesUp(ctx, watch.Writes) {
			written = inputs
			w.Passed()
		} else if fallbackIsAhead {
			w.heldAfter.Store(passes + 1)
		}
	}
}

func catchesUp(ctx context.Context, wait func(context.Context) error) bool {
	ctx, cancel := context.WithTimeout(ctx, watchPatience)
	defer cancel()
	return wait(ctx) == nil
}
