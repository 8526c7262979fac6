// Package views owns the read side: who may see what, timelines, profiles, ranked lists, search and their cursors.
package views

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/cache"
	"github.com/freshetfeed/freshet/internal/control"
	"github.com/freshetfeed/freshet/internal/search"
	"github.com/freshetfeed/freshet/processors"
	"github.com/freshetfeed/freshet/processors/fanout"
	"github.com/freshetfeed/freshet/processors/graph"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/processors/tiers"
	"github.com/freshetfeed/freshet/topology"
)

// Parts returns what a topology must have, beside the standard groups, for [Open].
func Parts() []topology.Part {
	return []topology.Part{
		control.Topic,
		topology.Serve(posts.Posts), topology.Serve(posts.Shares),
		topology.Serve(graph.Ties), topology.Serve(graph.Accounts),
		topology.Serve(tiers.Active),
		topology.Serve(fanout.Pulled), topology.Serve(fanout.PulledAuthors),
	}
}

// Feeds answers reads. It is safe for concurrent use.
type Feeds struct {
	host   topology.Host
	cache  *cache.Timelines
	index  search.Index
	window time.Duration
	log    *slog.Logger

	posts         *topology.View[posts.Post]
	shares        *topology.View[codecs.Event]
	ties          *topology.View[graph.Tie]
	accounts      *topology.View[graph.Account]
	active        *topology.View[tiers.Spell]
	pulled        *topology.View[codecs.Ref]
	pulledAuthors *topology.View[string]

	ranks   ranks
	cursors cursors
	era     int
	queue   warmQueue
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Open returns the feeds of a running topology. They are right once [Feeds.Sync] has returned for the first time.
func Open(ctx context.Context, host topology.Host, c processors.Config, log *slog.Logger) (*Feeds, error) {
	f := &Feeds{host: host, cache: c.Cache, index: c.Index, window: c.ActiveWindow, log: log}
	var errs [9]error
	f.posts, errs[0] = posts.Posts.View(host)
	f.shares, errs[1] = posts.Shares.View(host)
	f.ties, errs[2] = graph.Ties.View(host)
	f.accounts, errs[3] = graph.Accounts.View(host)
	f.active, errs[4] = tiers.Active.View(host)
	f.pulled, errs[5] = fanout.Pulled.View(host)
	f.pulledAuthors, errs[6] = fanout.PulledAuthors.View(host)
	f.cursors.key, errs[7] = control.CursorKey(ctx, host)
	f.era, errs[8] = control.CacheEra(ctx, host, c.Cache.Identity())
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	f.queue.waiting = make(chan struct{}, 1)
	ctx, f.stop = context.WithCancel(context.WithoutCancel(ctx))
	f.running.Go(func() { f.runWarmer(ctx) })
	return f, nil
}

// Close stops the refilling of caches.
func (f *Feeds) Close() error {
	f.stop()
	f.running.Wait()
	return nil
}

// Sync returns once every event that was accepted before the call shows on every read. It waits for as long as the
// pipeline needs, but fails soon if Kafka, Redis or the search index cannot be reached.
func (f *Feeds) Sync(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer fail(nil)
	// A sink whose store is down holds its partitions, and the barrier would wait with it.
	watching.Go(func() {
		for pause(ctx, time.Second) {
			if err := f.ping(ctx); err != nil {
				fail(err)
			}
		}
	})
	if err := f.host.Sync(ctx); err != nil {
		return err
	}
	if err := f.index.Refresh(ctx); err != nil {
		return err
	}
	return f.cache.NoteSync(ctx)
}

func (f *Feeds) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if err := errors.Join(f.cache.Ping(ctx), f.index.Ping(ctx), f.host.Ping(ctx)); err != nil {
		return fmt.Errorf("a dependency is down: %w", err)
	}
	return nil
}

// pause reports whether the time passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
