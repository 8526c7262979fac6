// Package delivery sends webhooks: it registers endpoints, delivers the delivery log to them, and runs replay jobs.
package delivery

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/graph"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/processors/webhooks"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/views"
)

// shutdownGrace is how long requests may take to finish when the courier closes.
const shutdownGrace = 2 * time.Second

// Courier is one instance's side of webhooks. It is safe for concurrent use.
type Courier struct {
	// Log is the delivery log.
	Log *topology.Stream[codecs.Event]
	// Region and Mirror are set before Open, if there are two regions.
	Region string
	Mirror Mirror

	config    Config
	transport *http.Transport

	opened        chan struct{} // closed once the next fields are set
	host          topology.Host
	driven        bool // a driver has always caught up, and a handler must not call it
	feeds         *views.Feeds
	logger        *slog.Logger
	subscriptions *topology.View[webhooks.Subscription]
	tasks         *topology.View[webhooks.Task]

	ready                      atomic.Bool
	visibility, registry, work barrier

	life, requests context.Context // requests outlasts life by the grace
	stop, abort    context.CancelFunc
	mu             sync.Mutex
	workers        map[string]*worker
	running        sync.WaitGroup
}

// New returns a courier that does nothing until it is opened.
func New(config Config) *Courier {
	c := &Courier{Log: webhooks.NewLog(config.Retention), config: config, transport: newTransport(config), opened: make(chan struct{}), workers: map[string]*worker{}}
	c.visibility, c.registry, c.work = c.newBarrier(posts.Name, graph.Name, webhooks.RegistryGroup), c.newBarrier(webhooks.RegistryGroup), c.newBarrier(webhooks.DeliveryGroup)
	c.life, c.stop = context.WithCancel(context.Background())
	c.requests, c.abort = context.WithCancel(context.Background())
	return c
}

// Parts returns what the topology must have for this courier.
func (c *Courier) Parts() []topology.Part { return webhooks.Parts(c.Log, c) }

// Open starts the courier on a running topology.
func (c *Courier) Open(host topology.Host, feeds *views.Feeds, logger *slog.Logger) error {
	c.host, c.feeds, c.logger = host, feeds, logger
	_, c.driven = host.(*topology.Driver)
	if err := errors.Join(webhooks.Subscriptions.Bind(host, &c.subscriptions), webhooks.Tasks.Bind(host, &c.tasks)); err != nil {
		return err
	}
	c.ready.Store(c.driven)
	close(c.opened)
	if !c.driven {
		c.running.Go(c.expireRegularly)
	}
	return nil
}

// Close lets requests finish for a moment and stores each task's progress.
func (c *Courier) Close() error {
	c.mu.Lock()
	c.stop()
	c.mu.Unlock()
	defer time.AfterFunc(shutdownGrace, c.abort).Stop()
	c.running.Wait()
	c.abort()
	c.transport.CloseIdleConnections()
	return nil
}

func (c *Courier) awaitOpen(ctx context.Context) error {
	select {
	case <-c.opened:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Ready implements [webhooks.Courier].
func (c *Courier) Ready(wait func() context.Context) error {
	if c.ready.Load() {
		return nil
	}
	err := c.registry.pass(wait(), time.Now())
	if err == nil {
		c.ready.Store(true)
	}
	return err
}

// Settle implements [webhooks.Courier].
func (c *Courier) Settle(ctx context.Context, key string) (int64, error) {
	if err := c.awaitOpen(ctx); err != nil || c.driven {
		return math.MaxInt64, err
	}
	end, err := webhooks.Candidates.End(ctx, c.host, key)
	if err != nil {
		return 0, err
	}
	return end, c.visibility.pass(ctx, time.Now())
}

// Standing implements [webhooks.Courier]. It is the one place where webhooks meet the visibility rule: when an event is
// logged, and again before each attempt to send it.
func (c *Courier) Standing(e codecs.Event) (webhooks.Standing, error) {
	disclosure, err := c.feeds.Disclosure(e)
	return webhooks.Standing(disclosure), err
}

// barrier waits for some groups and their views. Callers share its passes.
type barrier struct {
	courier *Courier
	groups  []string
	turn    chan struct{}
	passed  *atomic.Pointer[time.Time] // when the latest whole pass began
}

func (c *Courier) newBarrier(groups ...string) barrier {
	return barrier{c, groups, make(chan struct{}, 1), new(atomic.Pointer[time.Time])}
}

// pass returns once the views show all that was in the first group's inputs at a time.
func (b barrier) pass(ctx context.Context, since time.Time) error {
	done := func() bool { began := b.passed.Load(); return began != nil && began.After(since) }
	if err := b.courier.awaitOpen(ctx); err != nil || done() {
		return err
	}
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if done() {
		return nil
	}
	began := time.Now()
	if err := b.courier.host.Await(ctx, b.groups...); err != nil {
		return err
	}
	b.passed.Store(&began)
	return nil
}

// pause waits for a time, and returns an error if ctx ends first.
func pause(ctx context.Context, d time.Duration) error {
	topology.Sleep(ctx, d)
	return context.Cause(ctx)
}

func now() codecs.Time { return codecs.TimeOf(time.Now()) }

func after(t codecs.Time, d time.Duration) codecs.Time { return t + codecs.Time(d.Microseconds()) }
