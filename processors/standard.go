// Package processors lists the standard topology. Each processor and sink has a package of its own below this one.
package processors

import (
	"time"

	"github.com/freshetfeed/freshet/internal/cache"
	"github.com/freshetfeed/freshet/internal/search"
	"github.com/freshetfeed/freshet/processors/cachesink"
	"github.com/freshetfeed/freshet/processors/erasure"
	"github.com/freshetfeed/freshet/processors/fanout"
	"github.com/freshetfeed/freshet/processors/graph"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/processors/searchsink"
	"github.com/freshetfeed/freshet/processors/tiers"
	"github.com/freshetfeed/freshet/processors/totals"
	"github.com/freshetfeed/freshet/topology"
)

// Config is what the standard groups need. They touch the stores only once they run.
type Config struct {
	PushLimit    int
	ActiveWindow time.Duration
	Cache        *cache.Timelines
	Index        search.Index
}

// Standard returns the groups behind timelines. Packages hot, reco and webhooks each list their own, which stand on these.
func Standard(c Config) []topology.Part {
	return []topology.Part{
		ingest.Parser(),
		ingest.Logger(),
		ingest.Router(),
		erasure.Group(),
		posts.Group(),
		totals.Group(),
		graph.Group(),
		tiers.Group(c.ActiveWindow),
		fanout.Group(c.PushLimit),
		cachesink.Group(c.Cache),
		searchsink.Group(c.Index),
	}
}
