// Package metrics owns what one server tells Prometheus. No label takes its text from an event or a request.
package metrics

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/freshetfeed/freshet/topology"
)

// The buckets of calls and of the pipeline, in seconds. Both have a bound at the 500 ms of the alerts.
var (
	callBuckets     = []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10}
	pipelineBuckets = []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 60, 300}
)

// Metrics holds what is counted as it happens. It outlasts generations.
type Metrics struct {
	registry *prometheus.Registry

	commits  *prometheus.HistogramVec
	visible  prometheus.Observer
	requests *prometheus.CounterVec
	answers  *prometheus.HistogramVec
	redis    *redisHook
	search   *searchMeter
}

// New returns metrics with a registry of their own.
func New() *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry()}
	liveHeap := collectors.WithGoCollectorRuntimeMetrics(collectors.GoRuntimeMetricsRule{Matcher: regexp.MustCompile(`^/gc/heap/live:bytes$`)})
	m.registry.MustRegister(collectors.NewGoCollector(liveHeap), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.commits = m.histograms("freshet_processor_latency_seconds", "From the writing of a commit's first record to the commit, in the live generation.", pipelineBuckets, "group")
	m.visible = m.histograms("freshet_event_visible_seconds", "From a sampled event's arrival in the inbox until it is known to show on every read.", pipelineBuckets).WithLabelValues()
	m.requests = m.counters("freshet_http_requests_total", "Requests, by the class of their status.", "method", "route", "access", "code")
	m.answers = m.histograms("freshet_http_request_seconds", "Time to answer a request.", callBuckets, "method", "route", "access")
	m.redis, m.search = m.newRedisHook(), m.newSearchMeter()
	return m
}

func (m *Metrics) counters(name, help string, labels ...string) *prometheus.CounterVec {
	return promauto.With(m.registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
}

func (m *Metrics) histograms(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	return promauto.With(m.registry).NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
}

// Committed counts a commit.
func (m *Metrics) Committed(c topology.Commit) {
	m.commits.WithLabelValues(c.Group).Observe(max(c.Latency, 0).Seconds()) // The writer's clock may be ahead.
}

// Visible counts the time that an event took to show.
func (m *Metrics) Visible(delay time.Duration) { m.visible.Observe(max(delay, 0).Seconds()) }

// Serve answers a scrape with all that was counted, and with the state of now.
func (m *Metrics) Serve(w http.ResponseWriter, r *http.Request, now *State) {
	present := prometheus.NewRegistry()
	present.MustRegister(now)
	promhttp.HandlerFor(prometheus.Gatherers{m.registry, present}, promhttp.HandlerOpts{}).ServeHTTP(w, r)
}

// call is the metrics of one kind of call to a store.
type call struct {
	seconds prometheus.Observer
	errors  prometheus.Counter
}

// done does not hold it against the store that the caller has gone.
func (c call) done(took time.Duration, err error) {
	if c.seconds.Observe(took.Seconds()); err != nil && !errors.Is(err, context.Canceled) {
		c.errors.Inc()
	}
}
