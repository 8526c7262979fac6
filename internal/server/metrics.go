package server

import (
	"context"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app"
	appmetrics "github.com/freshetfeed/freshet/topology/app/metrics"
)

// sampleEvery is the pause between two samples of the time to visibility, each of which costs a sync.
const sampleEvery = 5 * time.Second

// noteArrival offers the events of a commit of the parser as a sample.
func (c *core) noteArrival(commit topology.Commit) {
	if commit.Group != ingest.ParserName || !c.in.Roster.Ready() {
		return
	}
	select {
	case c.arrivals <- time.Now().Add(-commit.Latency):
	default:
	}
}

// sampleVisibility follows events that have just been parsed with a sync, as a caller with wait=own would.
func (c *core) sampleVisibility(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case arrived := <-c.arrivals:
			for c.in.SyncHere(ctx, app.Foreground) != nil {
				if !topology.Sleep(ctx, time.Second) {
					return
				}
			}
			c.meters.Visible(time.Since(arrived))
			topology.Sleep(ctx, sampleEvery)
		}
	}
}

// collect adds the live generation's figures to a scrape.
func (c *core) collect(series chan<- prometheus.Metric) {
	if c.in == nil { // The collector is being registered.
		return
	}
	a, out := c.live(), appmetrics.Output(series)
	for result, pages := range map[string]int64{"hit": a.Feeds.CacheHits.Load(), "miss": a.Feeds.CacheMisses.Load()} {
		out.Counter("freshet_timeline_reads_total", "Timeline pages, by whether Redis had a valid cache.", pages, "result", result, "generation", strconv.Itoa(a.Number))
	}
	push := a.Stores.Push.InForce()
	out.Gauge("freshet_push_limit", "The push limit in force, in followers.", float64(push.Limit))
	out.Gauge("freshet_push_active_window_seconds", "The active window in force.", push.Window.Seconds())
	out.Gauge("freshet_push_rate", "Followers that may be pushed to in a second, or 0 for no limit.", float64(push.Rate))
	out.Gauge("freshet_pull_ratio", "The part of readers who are never pushed to.", float64(push.PullPercent)/100)
}
