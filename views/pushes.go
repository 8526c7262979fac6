package views

import (
	"context"

	"github.com/freshetfeed/freshet/processors/cachesink"
	"github.com/freshetfeed/freshet/processors/fanout"
	"github.com/freshetfeed/freshet/processors/searchsink"
	"github.com/freshetfeed/freshet/stores/cache"
	"github.com/freshetfeed/freshet/topology"
)

// watchPushes has timelines read from the search index for as long as that keeps up and pushes do not.
func (f *Feeds) watchPushes(ctx context.Context) {
	f.pushes.Run(ctx, cache.Watch{
		Inputs: func() []topology.Stamp { return []topology.Stamp{f.posts.Stamp(""), f.shares.Stamp("")} },
		Writes: func(ctx context.Context) error {
			if err := f.host.CatchUp(ctx, fanout.Name); err != nil {
				return err
			}
			return f.host.CatchUp(ctx, cachesink.Name)
		},
		Fallback: func(ctx context.Context) error { return f.host.CatchUp(ctx, searchsink.Name) },
	})
}

// pass waits for a barrier that includes the sinks, and then learns which caches they have given up on the way.
func (f *Feeds) pass(ctx context.Context, barrier func(context.Context) error) error {
	if err := barrier(ctx); err != nil {
		return err
	}
	if err := f.cache.Refresh(ctx); err != nil {
		return err
	}
	f.pushes.Passed()
	return nil
}
