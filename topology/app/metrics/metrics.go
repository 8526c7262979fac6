// Package metrics owns what one server tells Prometheus. No label takes its text from an event or a request.
package metrics

import (
	"fmt"
	"net/http"
	"regexp"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/freshetfeed/freshet/topology"
)

// The buckets of calls and of the pipeline, in seconds. Both have a bound at the 500 ms of the alerts.
var (
	CallBuckets     = []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10}
	PipelineBuckets = []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 60, 300}
)

// Metrics holds what is counted as it happens. It outlasts generations.
type Metrics struct {
	registry *prometheus.Registry

	commits  *prometheus.HistogramVec
	requests *prometheus.CounterVec
	answers  *prometheus.HistogramVec
}

// New returns metrics with a registry of their own.
func New() *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry()}
	liveHeap := collectors.WithGoCollectorRuntimeMetrics(collectors.GoRuntimeMetricsRule{Matcher: regexp.MustCompile(`^/gc/heap/live:bytes$`)})
	m.registry.MustRegister(collectors.NewGoCollector(liveHeap), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.commits = m.Histograms("freshet_processor_latency_seconds", "From the writing of a commit's first record to the commit, in the live generation.", PipelineBuckets, "group")
	m.requests = m.Counters("freshet_http_requests_total", "Requests, by the class of their status.", "method", "route", "access", "code")
	m.answers = m.Histograms("freshet_http_request_seconds", "Time to answer a request.", CallBuckets, "method", "route", "access")
	return m
}

// Counters registers a family of counters.
func (m *Metrics) Counters(name, help string, labels ...string) *prometheus.CounterVec {
	return promauto.With(m.registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
}

// Histograms registers a family of histograms.
func (m *Metrics) Histograms(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	return promauto.With(m.registry).NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
}

// Committed counts a commit.
func (m *Metrics) Committed(c topology.Commit) {
	m.commits.WithLabelValues(c.Group).Observe(max(c.Latency, 0).Seconds()) // The writer's clock may be ahead.
}

// Register adds a job's own metrics.
func (m *Metrics) Register(collectors ...prometheus.Collector) error {
	for _, collector := range collectors {
		if err := m.registry.Register(collector); err != nil {
			return fmt.Errorf("register a metric: %w", err)
		}
	}
	return nil
}

// Serve answers a scrape with all that was counted, and with the state of now.
func (m *Metrics) Serve(w http.ResponseWriter, r *http.Request, now *State) {
	present := prometheus.NewRegistry()
	present.MustRegister(now)
	promhttp.HandlerFor(prometheus.Gatherers{m.registry, present}, promhttp.HandlerOpts{}).ServeHTTP(w, r)
}
