package server

import (
	"context"
	"embed"
	"errors"
	"io/fs"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/freshetfeed/freshet/internal/metrics"
	"github.com/freshetfeed/freshet/processors/webhooks"
	"github.com/freshetfeed/freshet/stores/cache"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app"
	"github.com/freshetfeed/freshet/topology/app/roster"
	"github.com/freshetfeed/freshet/views/api"
	"github.com/freshetfeed/freshet/views/delivery"
)

//go:embed console
var files embed.FS

//go:embed openapi.yaml
var openAPI string

// core is what the feed's first feature keeps for as long as its instance runs.
type core struct {
	*Flags
	in     *app.Instance // nil until the start
	gate   *api.Gate
	meters *metrics.Metrics
	// redis is for what belongs to no generation.
	redis         *cache.Timelines
	embeddedRedis bool
	// arrivals takes the time at which an event reached the inbox, whenever a sample is due.
	arrivals chan time.Time
	logged   roster.Question[string, logEntry]
}

func coreFeature(flags *Flags) app.Feature {
	c := &core{Flags: flags, arrivals: make(chan time.Time)}
	panel, _ := fs.Sub(files, "console") // The name is valid.
	return app.Feature{
		Essential: true, Flags: flags, OpenAPI: openAPI, Start: c.start, Prepare: c.prepare,
		Metrics: []prometheus.Collector{prometheus.CollectorFunc(c.collect)},
		Panel:   app.Panel{Name: "feeds", Title: "Feeds", Files: panel},
	}
}

func (c *core) start(ctx context.Context, in *app.Instance) error {
	if !in.Options.HasEveryRole() && (c.Redis == "" || c.Elasticsearch == "") {
		return errors.New("an instance with one role needs others, and so --kafka, --redis and --elasticsearch")
	}
	c.in, c.meters = in, metrics.New(in.Metrics)
	if err := c.openGate(ctx); err != nil {
		return err
	}
	if err := c.openRedis(ctx); err != nil {
		return err
	}
	in.Hooks = app.InstanceHooks{
		Guard: c.gate, StatusOf: api.StatusOf,
		Witness: c.redis.Sign, BeforeSync: c.requireRedis,
		Streams: []topology.Part{cache.TenureTopic}, Connected: c.connected,
		DropGeneration: c.dropGeneration, KeepLocal: c.keepLocal, Audited: c.storeAudit,
	}
	if !in.Has(delivery.Name) {
		in.Hooks.Streams = append(in.Hooks.Streams, webhooks.Changes)
	}
	in.Require(c.oneRedis())
	in.Require(app.Same("Redis and --feed-cap are", c.redis.Identity()))
	in.Go(c.expungeRegularly, c.pruneIndices, c.sampleVisibility, c.setExpiriesRegularly)
	return nil
}

func (c *core) connected(ctx context.Context) error {
	c.logged = app.NewQuestion(c.in, "logged", peekLog)
	if !c.in.Has(delivery.Name) {
		if err := c.requireUnusedWebhooks(ctx); err != nil {
			return err
		}
	}
	return c.followTenures(ctx)
}

// live returns the generation that answers requests now.
func (c *core) live() *api.API { return api.Of(c.in.Live()) }

// memory returns a part of --memory-mb, in bytes.
func (c *core) memory(divisor int) int { return c.in.Options.MemoryMB << 20 / divisor }
