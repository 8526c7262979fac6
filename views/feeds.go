// Package views is the read kernel: who may see what, pages and their cursors, frozen orders, timelines, profiles and posts. Features
// such as hot lists and search build on it, in the packages below this one.
package views

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/memo"
	"github.com/freshetfeed/freshet/processors"
	"github.com/freshetfeed/freshet/processors/fanout"
	"github.com/freshetfeed/freshet/processors/graph"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/processors/push"
	"github.com/freshetfeed/freshet/processors/tiers"
	"github.com/freshetfeed/freshet/processors/totals"
	"github.com/freshetfeed/freshet/stores/cache"
	"github.com/freshetfeed/freshet/stores/search"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app/control"
)

// Parts returns what a topology must have, beside the standard groups, for [Open].
func Parts() []topology.Part {
	return []topology.Part{
		control.Topic,
		topology.Serve(ingest.Progress),
		topology.Serve(posts.Posts), topology.Serve(posts.Comments), topology.Serve(posts.Shares), topology.Serve(posts.SharesByID), topology.Serve(posts.Verdicts),
		topology.Serve(totals.ByPost), topology.Serve(totals.Likes), topology.Serve(totals.Threads),
		topology.Serve(graph.Ties), topology.Serve(graph.Accounts), topology.Serve(graph.Statuses),
		topology.Serve(tiers.Active),
		topology.Serve(fanout.Followers), topology.Serve(fanout.FollowerCounts), topology.Serve(fanout.Pulled), topology.Serve(fanout.PulledAuthors),
		topology.Serve(fanout.Floors),
	}
}

// Feeds answers reads. It is safe for concurrent use.
type Feeds struct {
	// CacheHits counts the timeline pages that found a valid cache, and CacheMisses the others.
	CacheHits, CacheMisses atomic.Int64
	// Examined counts the refs that timelines, profiles and searches have been given to choose from.
	Examined atomic.Int64

	host  topology.Host
	wait  func(context.Context) error
	cache *cache.Timelines
	index search.Index
	push  *push.Governor
	log   *slog.Logger

	progress       *topology.View[ingest.Position]
	posts          *topology.View[posts.Post]
	comments       *topology.View[posts.Post]
	shares         *topology.View[posts.Post]
	items          posts.Items
	verdicts       *topology.View[posts.Verdict]
	totals         *topology.View[totals.Totals]
	likes          *topology.View[codecs.Switch]
	threads        *topology.View[string]
	ties           *topology.View[graph.Tie]
	accounts       *topology.View[graph.Account]
	statuses       *topology.View[graph.Status]
	active         *topology.View[tiers.ActivePeriod]
	followers      *topology.View[string]
	followerCounts *topology.View[int64]
	pulled         *topology.View[codecs.Ref]
	pulledAuthors  *topology.View[string]
	floors         *topology.View[codecs.Ref]

	settled  atomic.Int64 // everything below this offset of the inbox shows on every read
	syncs    atomic.Int64 // see Syncs
	fetcher  fetcher
	cleared  *clearance
	upgrade  upgrade
	hot      HotLists // nil on a server without them
	hooks    []RepairHooks
	recent   *memo.Lists[[]codecs.Ref]
	cards    cardCaches
	unsynced unsyncedPosts
	heads    *otter.Cache[string, *head]
	orders   orderStore
	cursors  cursors
	era      int // of the cache; see [control.CacheEra]
	queue    warmQueue
	pushes   cache.Watchdog
	stop     context.CancelFunc
	running  sync.WaitGroup
}

// Open returns the feeds of a running topology. They are right once [Feeds.Sync] has returned for the first time.
func Open(ctx context.Context, host topology.Host, c processors.Config, log *slog.Logger) (*Feeds, error) {
	f := &Feeds{host: host, cache: c.Cache, index: c.Index, push: c.Push, log: log, upgrade: upgrade{run: c.Upgrade}}
	f.fetcher, f.wait = localFetcher{f}, c.Wait
	if f.wait == nil {
		f.wait = host.Sync
	}
	var eraErr error
	key, keyErr := control.CursorKey(ctx, host)
	f.cursors = newCursors(key)
	f.era, eraErr = control.CacheEra(ctx, host, c.Cache.Identity())
	err := errors.Join(keyErr, eraErr,
		ingest.Progress.Bind(host, &f.progress), f.items.Bind(host), posts.Verdicts.Bind(host, &f.verdicts),
		posts.Posts.Bind(host, &f.posts), posts.Comments.Bind(host, &f.comments), posts.Shares.Bind(host, &f.shares),
		totals.ByPost.Bind(host, &f.totals), totals.Likes.Bind(host, &f.likes), totals.Threads.Bind(host, &f.threads),
		graph.Ties.Bind(host, &f.ties), graph.Accounts.Bind(host, &f.accounts), graph.Statuses.Bind(host, &f.statuses),
		tiers.Active.Bind(host, &f.active),
		fanout.Followers.Bind(host, &f.followers), fanout.FollowerCounts.Bind(host, &f.followerCounts),
		fanout.Pulled.Bind(host, &f.pulled), fanout.PulledAuthors.Bind(host, &f.pulledAuthors), fanout.Floors.Bind(host, &f.floors))
	if err != nil {
		return nil, err
	}
	f.makeCaches(c.CardBytes)
	f.watchPosts()
	f.cleared = newClearance(host, f.progress, c.Began)
	f.queue.waiting = make(chan struct{}, 1)
	ctx, f.stop = context.WithCancel(context.WithoutCancel(ctx))
	f.running.Go(func() { warmer{f}.run(ctx) })
	f.running.Go(func() { f.watchPushes(ctx) })
	f.running.Go(func() { f.trackArrivals(ctx) })
	f.running.Go(func() { f.cleared.run(ctx) })
	return f, nil
}

// Close stops the work in the background.
func (f *Feeds) Close() error {
	f.stop()
	f.running.Wait()
	return nil
}

// Sync returns once every event that was accepted before the call shows on every read of this instance. It waits for as long as the
// pipeline needs, but fails soon if Kafka or the search index cannot be reached. It can do without Redis.
func (f *Feeds) Sync(ctx context.Context) error { return f.SyncWith(ctx, f.wait, true) }

// SyncWith is [Feeds.Sync] with the caller's way to wait for the groups. whole says that it covers the slow lane too.
func (f *Feeds) SyncWith(ctx context.Context, wait func(context.Context) error, whole bool) error {
	defer f.syncs.Add(1)
	if whole {
		return f.settle(ctx, wait)
	}
	return f.sync(ctx, func(ctx context.Context) (int64, error) {
		_, err := f.cleared.clear(ctx, func(ctx context.Context) error { return f.pass(ctx, wait) })
		return 0, err
	})
}

// settle is a whole sync that lets ranked lists be reused for the rest of their life, for when no caller waits to read.
func (f *Feeds) settle(ctx context.Context, wait func(context.Context) error) error {
	number := f.unsynced.begun.Add(1)
	return f.sync(ctx, func(ctx context.Context) (int64, error) {
		if err := f.upgrade.finish(ctx); err != nil {
			return 0, err
		}
		parsed, err := f.cleared.clear(ctx, func(ctx context.Context) error { return f.pass(ctx, wait) })
		if err == nil {
			raise(&f.unsynced.ended, number)
		}
		return parsed, err
	})
}

// Syncs counts the calls of [Feeds.Sync] and [Feeds.SyncWith] that have returned. A list that is kept between reads must be made
// again when the count changes, so that a caller who has waited for a write finds it there.
func (f *Feeds) Syncs() int64 { return f.syncs.Load() }

// Settled returns an offset of the inbox below which everything has passed a sync.
func (f *Feeds) Settled() int64 { return f.settled.Load() }

// sync adds the stores to a barrier, which returns how much of the inbox it has covered.
func (f *Feeds) sync(ctx context.Context, barrier func(context.Context) (int64, error)) error {
	ctx, fail := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer fail(nil)
	// A sink whose store is down holds its partitions, and the barrier would wait with it.
	watching.Go(func() {
		for topology.Sleep(ctx, time.Second) {
			if err := f.ping(ctx); err != nil {
				fail(err)
			}
		}
	})
	parsed, err := barrier(ctx)
	if err != nil {
		return err
	}
	if err := f.index.Refresh(ctx); err != nil {
		return err
	}
	raise(&f.settled, parsed)
	return nil
}

func (f *Feeds) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if err := errors.Join(f.index.Ping(ctx), f.host.Ping(ctx)); err != nil {
		return fmt.Errorf("a dependency is down: %w", err)
	}
	return nil
}
