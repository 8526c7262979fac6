package metrics

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/freshetfeed/freshet/topology"
)

// maxDifferences bounds the series of an audit. The newest windows get them.
const maxDifferences = 100

// State is what is looked up for each scrape. What could not be is left empty.
type State struct {
	Ready bool
	// Up says whether each service answers.
	Up             map[string]bool
	Live, Building Generation
	// Audited is when this instance made its last audit, and Differences what was uneven in it, oldest first.
	Audited     time.Time
	Differences []topology.Balance
	Stored
}

// Generation is the groups of one generation. Their counters begin with it, so it labels them.
type Generation struct {
	Number int
	Groups []topology.Status
}

// Stored is the part of a state that is slow to look up.
type Stored struct {
	// Bytes is by store, and Letters has the open dead letters by group.
	Bytes, Letters map[string]int64
}

// Describe implements prometheus.Collector. It declares nothing, since the series differ between scrapes.
func (*State) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (s *State) Collect(metrics chan<- prometheus.Metric) {
	out := Output(metrics)
	out.Gauge("freshet_ready", "1 if reads are right.", oneIf(s.Ready))
	out.Gauge("freshet_generation", "The live generation.", float64(s.Live.Number))
	out.Gauge("freshet_building_generation", "The generation that a rebuild is deriving, or 0.", float64(s.Building.Number))
	for service, up := range s.Up {
		out.Gauge("freshet_service_up", "1 if the service answers.", oneIf(up), "service", service)
	}
	out.groups(s.Live, "live")
	out.groups(s.Building, "building")
	if !s.Audited.IsZero() {
		out.Gauge("freshet_audit_timestamp_seconds", "When this instance last audited the pipeline.", float64(s.Audited.Unix()))
		out.Gauge("freshet_audit_uneven_windows", "Pairs of an edge and a window that were uneven in that audit.", float64(len(s.Differences)))
	}
	for _, d := range s.Differences[max(len(s.Differences)-maxDifferences, 0):] {
		missing := d.Emitted.Count - d.Consumed.Count
		out.Gauge("freshet_audit_difference", "Records by which emitted and consumed differ, and 1 if only their ids do.", float64(max(missing, -missing, 1)),
			"stream", d.Stream, "group", d.Group, "window", d.Window.UTC().Format(time.RFC3339))
	}
	for store, bytes := range s.Bytes {
		out.Gauge("freshet_storage_bytes", "What a store holds.", float64(bytes), "store", store)
	}
	for group, open := range s.Letters {
		out.Gauge("freshet_dead_letters", "Dead letters that have been neither replayed nor dropped.", float64(open), "group", group)
	}
}

// Output takes the series of one scrape.
type Output chan<- prometheus.Metric

func (out Output) groups(generation Generation, stage string) {
	for _, g := range generation.Groups {
		labels := []string{"group", g.Group, "generation", strconv.Itoa(generation.Number), "stage", stage}
		out.Gauge("freshet_processor_lag", "Offsets of its inputs that the whole group has yet to pass.", float64(g.Lag), labels...)
		out.Gauge("freshet_processor_pending", "Records that wait in this instance's memory.", float64(g.Pending), labels...)
		out.Counter("freshet_processor_handled_total", "Records that were finished.", g.Handled, labels...)
		out.Counter("freshet_processor_retries_total", "Calls that failed and were tried again.", g.Retried, labels...)
		out.Counter("freshet_processor_dead_letters_total", "Dead letters that were written.", g.Dead, labels...)
		for _, state := range []topology.State{topology.Running, topology.Restoring, topology.Held, topology.Standby} {
			out.Gauge("freshet_processor_state", "1 for the state that the group is in.", oneIf(g.State == state), append(labels, "state", string(state))...)
		}
	}
}

// Gauge adds a gauge. labels are names and values in turn.
func (out Output) Gauge(name, help string, value float64, labels ...string) {
	out.send(prometheus.GaugeValue, name, help, value, labels)
}

// Counter adds a counter. labels are names and values in turn.
func (out Output) Counter(name, help string, value int64, labels ...string) {
	out.send(prometheus.CounterValue, name, help, float64(value), labels)
}

// send takes the names and values of labels in turn.
func (out Output) send(kind prometheus.ValueType, name, help string, value float64, pairs []string) {
	labels := prometheus.Labels{}
	for i := 0; i+1 < len(pairs); i += 2 {
		labels[pairs[i]] = pairs[i+1]
	}
	out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), kind, value)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
