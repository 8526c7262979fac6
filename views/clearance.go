package views

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/graph"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/topology"
)

// Someone blocks an account and then posts. The block and the post take different ways through the pipeline, so the post
// can reach this instance's views first, and the blocked account would see it. The same goes for every restriction: see
// [codecs.Verb.Restricts].
//
// So a post, comment or share shows only once every restriction that came before it in the inbox does. The parser says
// where the last restriction is. While that one is known to show, everything that has been parsed is cleared at once, and
// nothing waits. After a newer one, nothing further is cleared until the processors behind visibility have caught up.

// clearance says how much of the inbox may show.
type clearance struct {
	host     topology.Host
	progress *topology.View[ingest.Position]
	// below is the offset of the inbox below which events are cleared.
	below atomic.Int64
	// began is when the generation was asked for. Earlier events may have come through an inbox with other offsets, and
	// the first sync covers them.
	began codecs.Time
	// needed gets a signal when a restriction has been parsed.
	needed chan struct{}
}

func (c *clearance) covers(e *codecs.Event) bool {
	at, offset := e.Arrival()
	return offset < c.below.Load() || at < c.began
}

// advance clears what has been parsed, unless that holds a restriction which is not cleared yet.
func (c *clearance) advance(position ingest.Position) {
	if position.Restricted <= c.below.Load() {
		raise(&c.below, position.Parsed)
	} else {
		topology.Notify(c.needed)
	}
}

// clearancePause is the least time between two waits, which hurry the commits of the processors that they wait for.
const clearancePause = 10 * time.Millisecond

func newClearance(host topology.Host, progress *topology.View[ingest.Position], began codecs.Time) *clearance {
	c := &clearance{host: host, progress: progress, began: began, needed: make(chan struct{}, 1)}
	if _, driven := c.host.(*topology.Driver); driven { // Nothing lags there.
		c.below.Store(math.MaxInt64)
	}
	c.progress.Watch(func(_ string, position ingest.Position) { c.advance(position) })
	return c
}

// run waits for each new restriction to show.
func (c *clearance) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.needed:
		}
		_, err := c.clear(ctx, func(ctx context.Context) error { return c.host.Await(ctx, graph.Name, posts.Name) })
		if err != nil {
			topology.Sleep(ctx, time.Second)
			topology.Notify(c.needed)
		}
		topology.Sleep(ctx, clearancePause)
	}
}

// clear runs a wait that covers the processors behind visibility, and then clears all that was in the inbox before the call.
// It returns the offset after that.
func (c *clearance) clear(ctx context.Context, wait func(context.Context) error) (int64, error) {
	if err := c.host.CatchUp(ctx, ingest.ParserName); err != nil {
		return 0, err
	}
	before, err := c.progress.Get("")
	if err != nil {
		return 0, err
	}
	if err := wait(ctx); err != nil {
		return 0, err
	}
	raise(&c.below, before.Parsed)
	now, err := c.progress.Get("")
	c.advance(now)
	return before.Parsed, err
}

// Cleared reports whether every restriction that was received before a post, comment or share is in force on this instance.
// Until then, no read shows it.
func (f *Feeds) Cleared(e *codecs.Event) bool { return f.cleared.covers(e) }
