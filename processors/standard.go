// Package processors lists the standard topology. Each processor and sink has a package of its own below this one.
package processors

import (
	"context"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/cachesink"
	"github.com/freshetfeed/freshet/processors/erasure"
	"github.com/freshetfeed/freshet/processors/fanout"
	"github.com/freshetfeed/freshet/processors/graph"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/processors/pace"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/processors/push"
	"github.com/freshetfeed/freshet/processors/searchsink"
	"github.com/freshetfeed/freshet/processors/tiers"
	"github.com/freshetfeed/freshet/processors/totals"
	"github.com/freshetfeed/freshet/stores/cache"
	"github.com/freshetfeed/freshet/stores/search"
	"github.com/freshetfeed/freshet/topology"
)

// Config is what the standard groups need. They touch the stores only once they run.
type Config struct {
	Push *push.Governor
	// Lane paces views and bulk events.
	Lane *pace.Pacer
	// CardBytes bounds what reads keep decoded.
	CardBytes int
	// Began is when the generation was asked for, and FirstEvent the offset of the inbox that it begins at.
	Began      codecs.Time
	FirstEvent func() int64
	// Upgrade, if set, brings state of an earlier format up to date.
	Upgrade func(ctx context.Context) error
	// Wait, if set, waits for the groups that reads need. The default is to wait for every group.
	Wait  func(ctx context.Context) error
	Cache *cache.Timelines
	Index search.Index
}

// Standard returns the groups behind timelines. Packages hot, reco and webhooks each list their own, which stand on these.
func Standard(c Config) []topology.Part { return append(Unindexed(c), searchsink.Group(c.Index)) }

// Unindexed is [Standard] without the search sink.
func Unindexed(c Config) []topology.Part {
	return []topology.Part{
		ingest.Parser(c.FirstEvent, c.Lane),
		ingest.Admitter(c.Lane),
		ingest.Logger(),
		ingest.Router(c.Began),
		erasure.Group(),
		posts.Delayer(),
		posts.Group(),
		totals.Group(),
		graph.Group(),
		tiers.Group(c.Push),
		fanout.Group(c.Push),
		cachesink.Group(c.Cache),
	}
}
