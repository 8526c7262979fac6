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

	"github.com/freshetfeed/freshet/internal/testenv"
)

var soak = flag.Duration("soak", 0, "how long TestSoak runs")

// gauge is something of a process that must not grow. It may rise by a share, and by so much for each event stored.
type gauge struct {
	metric                string
	unit, share, perEvent float64
}

// Tables keep what they were last given in memory, in a write buffer and a cache, until those are full at some 100 MB.
var gauges = []gauge{
	{"go_goroutines", 1, 0.03, 0},
	{"process_open_fds", 1, 0.05, 0},
	{"go_memstats_next_gc_bytes", 1 << 20, 0.05, 1 << 10},
	{"process_resident_memory_bytes", 1 << 20, 0.05, 1 << 10},
}

// TestSoak compares the medians of the second and the last quarter of a run at a steady load, on the shared services.
func TestSoak(t *testing.T) {
	if *soak == 0 {
		t.Skip("needs -soak")
	}
	needServices(t)
	const perSecond, perQuarter = 20, 30
	f, namespace := &fleet{t: t}, testenv.Namespace(t)
	for i := range regulars {
		f.instances = append(f.instances, newInstance(t, fmt.Sprint("soak", i), "--namespace", namespace, "--partitions", "2"))
		f.instances[i].start()
	}
	f.recover()
	l := newLoad(f, perSecond, 0.5)
	w := &watch{fleet: f, load: l}
	stop := background(t, l.run, w.write, w.read)
	samples, stored := map[string][]float64{}, []float64{}
	for tick := time.Tick(*soak / (4 * perQuarter)); len(stored) < 4*perQuarter; stored = append(stored, float64(l.acknowledged())) {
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
	added := quarters(stored, 1)[3] - quarters(stored, 1)[1]
	t.Logf("%d events, %d pages checked", l.acknowledged(), w.checked.Load())
	for _, in := range f.instances {
		for _, g := range gauges {
			q := quarters(samples[in.name+g.metric], g.unit)
			limit := q[1]*(1+g.share) + added*g.perEvent/g.unit
			t.Logf("%s %s by quarter: %.0f, limit %.0f", in.name, g.metric, q, limit)
			assert.LessOrEqual(t, q[3], limit, "%s of %s has grown", g.metric, in.name)
		}
	}
}
