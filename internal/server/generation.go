package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors"
	"github.com/freshetfeed/freshet/processors/cachesink"
	"github.com/freshetfeed/freshet/processors/fanout"
	"github.com/freshetfeed/freshet/processors/pace"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/processors/push"
	"github.com/freshetfeed/freshet/processors/tiers"
	"github.com/freshetfeed/freshet/stores/search"
	"github.com/freshetfeed/freshet/topology/app"
	"github.com/freshetfeed/freshet/views"
	"github.com/freshetfeed/freshet/views/api"
	"github.com/freshetfeed/freshet/views/textsearch"
)

// The slow lanes keep about this much work in front of a live event, and never less than so many events or followers.
const (
	laneTarget, laneEvents    = 500 * time.Millisecond, 1000
	pushTarget, pushFollowers = 250 * time.Millisecond, 10_000
)

// prepare opens a generation's stores, and returns the groups behind timelines.
func (c *core) prepare(g *app.Generation) (app.Prepared, error) {
	a := api.Attach(g, &api.Feed{Gate: c.gate})
	if c.in != nil { // Otherwise the graph is only to be looked at.
		c.configure(a)
		if err := c.openStores(a); err != nil {
			return app.Prepared{}, err
		}
	}
	if g.Instance.Board != nil {
		if err := c.leaveOut(a); err != nil {
			return app.Prepared{}, err
		}
	}
	return app.Prepared{
		Parts: slices.Concat(processors.Standard(a.Stores), views.Parts()),
		Open:  func(ctx context.Context) error { return c.open(ctx, a) },
	}, nil
}

// configure settles all that the groups need but the stores.
func (c *core) configure(a *api.API) {
	config := &a.Stores
	var pushes *pace.Pacer
	if !c.OneLane {
		config.Lane, pushes = pace.New(laneTarget, laneEvents), pace.New(pushTarget, pushFollowers)
	}
	config.CardBytes = c.memory(6)
	config.Push = push.NewGovernor(c.push(), pushes)
	config.Wait = func(ctx context.Context) error { return a.Await(ctx, app.Essential) }
	board := c.in.Board
	if board == nil { // It is a test driver.
		return
	}
	config.Push.Set(c.pushSettings())
	config.Began = codecs.TimeOf(board.Began(a.Number))
	config.FirstEvent = func() int64 { return board.Logged(a.Number) - 1 } // One record again gives ingest its progress.
	if board.NeedsUpgrade(a.Number) {
		config.Upgrade = func(ctx context.Context) error {
			if err := posts.Upgrade(ctx, a.Host); err != nil {
				return err
			}
			return board.Upgraded(ctx, a.Number)
		}
	}
	a.Hooks().Committed = c.noteArrival
}

func (c *core) openStores(a *api.API) error {
	redis, err := c.openCache(c.keyPrefix(a.Number), c.FeedCap)
	if err != nil {
		return err
	}
	a.OnClose(redis.Close)
	redis.Share(c.redis)
	redis.AddHook(c.meters.Redis())
	a.AddService(app.Service{Name: "redis", Ping: redis.Ping, Bytes: redis.Bytes})

	index, err := c.openIndex(a.Number)
	if err != nil {
		return err
	}
	a.OnClose(index.Close)
	if !c.in.Has(textsearch.Name) {
		index = search.Textless(index)
	}
	a.AddService(app.Service{Name: "search", Ping: index.Ping, Bytes: func(ctx context.Context) (int64, error) { return c.indexBytes(ctx, index) }})
	a.Stores.Cache, a.Stores.Index = redis, c.meters.Index(index)
	return nil
}

// open puts the views and routes on top of the running topology.
func (c *core) open(ctx context.Context, a *api.API) error {
	feeds, err := views.Open(ctx, a.Host, a.Stores, a.Log)
	if err != nil {
		return err
	}
	a.OnClose(feeds.Close)
	a.Feeds = feeds
	a.AddRoutes()
	if c.embeddedRedis {
		c.carryOrders(ctx, a)
	}
	hooks := a.Hooks()
	hooks.Sync, hooks.Logged, hooks.Outdate = feeds.SyncWith, feeds.Settled, feeds.Reread
	hooks.Configure = func() { a.Stores.Push.Set(c.pushSettings()) }
	hooks.Settings = func() map[string]string { return spellSettings(a.Stores.Push.InForce()) }
	hooks.Broken = func(ctx context.Context) error {
		if err := a.Stores.Index.Ping(ctx); errors.Is(err, search.ErrGone) {
			return err
		}
		return nil
	}
	if a.Runtime() == nil {
		return nil
	}
	startPacing(a)
	return c.addAdminRoutes(a)
}

// startPacing keeps the slow lanes, and the limits of pushing, in step with the pipeline.
func startPacing(a *api.API) {
	eventsDone := func(ctx context.Context) error { return a.Await(ctx, app.Foreground) }
	pushesDone := func(ctx context.Context) error {
		if err := a.Host.CatchUp(ctx, fanout.Name); err != nil {
			return err
		}
		return a.Host.CatchUp(ctx, cachesink.Name)
	}
	review := func(ctx context.Context) error { return tiers.Review(ctx, a.Host) }
	a.Go(
		func(ctx context.Context) { a.Stores.Lane.Run(ctx, eventsDone) },
		func(ctx context.Context) { a.Stores.Push.Pacer.Run(ctx, pushesDone) },
		func(ctx context.Context) { a.Stores.Push.Run(ctx, review) },
	)
}

func (c *core) dropGeneration(ctx context.Context, generation int) error {
	index, err := c.openIndex(generation)
	if err != nil {
		return err
	}
	if err := errors.Join(index.Drop(ctx), index.Close(), c.redis.Drop(ctx, c.keyPrefix(generation))); err != nil {
		return fmt.Errorf("delete its index and its keys in Redis: %w", err)
	}
	return nil
}
