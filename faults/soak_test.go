//go:build linux

package faults

import (
	"flag"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/internal/testenv"
)

var soak = flag.Duration("soak", 0, "how long TestSoak runs")

// gauge is something of a process that may rise by no more than a share.
type gauge struct {
	metric      string
	unit, share float64
}

var gauges = []gauge{
	{"go_goroutines", 1, 0.03},
	{"process_open_fds", 1, 0.05},
	{"go_gc_heap_live_bytes", 1 << 20, 0.05},
	{"process_resident_memory_bytes", 1 << 20, 0.05},
}

// Write buffers and the table cache are rings of a fixed size, whose pages become resident when they are first written.
// A burst of events before the steady load turns them over, so that filling them is not taken for a leak.
const (
	soakMemoryMB = 512
	burstEvents  = 200_000
)

// TestSoak compares the medians of the second and the last quarter of a run at a steady load, on the shared services.
func TestSoak(t *testing.T) {
	if *soak == 0 {
		t.Skip("needs -soak")
	}
	needServices(t)
	const perSecond, perQuarter = 100, 30
	f, namespace := &fleet{t: t}, testenv.Namespace(t)
	for i := range regulars {
		f.instances = append(f.instances, newInstance(t, fmt.Sprint("soak", i), "--namespace", namespace, "--partitions", "2", "--memory-mb", fmt.Sprint(soakMemoryMB)))
		f.instances[i].start()
	}
	f.recover()
	l := newLoad(f, perSecond, 0)
	for l.made < burstEvents {
		burst := make([]feedtest.Event, 5000)
		for i := range burst {
			burst[i] = l.event()
		}
		require.True(t, l.send("/events?wait=true", time.Minute, burst...))
	}
	w := &watch{fleet: f, load: l}
	stop := background(t, l.run, w.write, w.read)
	samples, tick := map[string][]float64{}, time.Tick(*soak/(4*perQuarter))
	for range 4 * perQuarter {
		<-tick
		for _, in := range f.instances {
			metrics := in.client().Expect(http.StatusOK, http.MethodGet, "/metrics", "").Body
			for _, g := range gauges {
				match := regexp.MustCompile(`(?m)^` + g.metric + `(?:\{.*\})? (\S+)$`).FindStringSubmatch(metrics)
				require.NotNil(t, match, g.metric)
				value, err := strconv.ParseFloat(match[1], 64)
				require.NoError(t, err)
				samples[in.name+g.metric] = append(samples[in.name+g.metric], value)
			}
		}
	}
	stop()
	quarters := func(values []float64, unit float64) (medians []float64) {
		for quarter := range slices.Chunk(values, perQuarter) {
			medians = append(medians, median(quarter)/unit)
		}
		return medians
	}
	t.Logf("%d events, %d pages checked", l.acknowledged(), w.checked.Load())
	for _, in := range f.instances {
		for _, g := range gauges {
			q := quarters(samples[in.name+g.metric], g.unit)
			limit := q[1] * (1 + g.share)
			t.Logf("%s %s by quarter: %.0f, limit %.0f", in.name, g.metric, q, limit)
			assert.LessOrEqual(t, q[3], limit, "%s of %s has grown", g.metric, in.name)
		}
		assert.Less(t, slices.Max(samples[in.name+"process_resident_memory_bytes"]), float64(soakMemoryMB<<20), "%s is over its budget", in.name)
	}
}
