// Package metrics measures what the feed adds to a job: Redis, the search index, and the time until an event shows.
package metrics

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	appmetrics "github.com/freshetfeed/freshet/topology/app/metrics"
)

// Metrics holds what is counted as it happens. It outlasts generations.
type Metrics struct {
	registry *appmetrics.Metrics
	visible  prometheus.Observer
	redis    *redisHook
	search   *searchMeter
}

// New adds the feed's metrics to a job's.
func New(registry *appmetrics.Metrics) *Metrics {
	m := &Metrics{registry: registry}
	m.visible = registry.Histograms("freshet_event_visible_seconds", "From a sampled event's arrival in the inbox until it is known to show on every read.", appmetrics.PipelineBuckets).WithLabelValues()
	m.redis, m.search = m.newRedisHook(), m.newSearchMeter()
	return m
}

// Visible counts the time that an event took to show.
func (m *Metrics) Visible(delay time.Duration) { m.visible.Observe(max(delay, 0).Seconds()) }

// call is the metrics of one kind of call to a store.
type call struct {
	seconds prometheus.Observer
	errors  prometheus.Counter
}

// done does not hold it against the store that the caller has gone.
func (c call) done(took time.Duration, err error) {
	c.seconds.Observe(took.Seconds())
	if err != nil && !errors.Is(err, context.Canceled) {
		c.errors.Inc()
	}
}
