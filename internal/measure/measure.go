// Package measure runs the sides of a comparison in turn and reports their medians.
package measure

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// Sample is one run of one side.
type Sample struct {
	Elapsed, CPU time.Duration
	PeakBytes    int64
}

// Side is one way of doing the work.
type Side struct {
	Name string
	// Ratio names the comparison with the first side, which is ours and has none.
	Ratio string
	Run   func() (Sample, error)
}

// Report gathers comparisons.
type Report struct {
	rows, notes, ratios []string
}

// Compare runs the sides interleaved, so that a slow spell of the machine hits them alike, and keeps each one's run of
// median time.
func (r *Report) Compare(work string, items, runs int, sides ...Side) error {
	samples := make([][]Sample, len(sides))
	for run := range runs {
		for i, side := range sides {
			sample, err := side.Run()
			if err != nil {
				return fmt.Errorf("%s on %s: %w", work, side.Name, err)
			}
			fmt.Fprintf(os.Stderr, "%s, run %d: %s took %.3f s, with %.1f s of CPU\n", work, run+1, side.Name, sample.Elapsed.Seconds(), sample.CPU.Seconds())
			samples[i] = append(samples[i], sample)
		}
	}
	for i, side := range sides {
		slices.SortFunc(samples[i], func(a, b Sample) int { return cmp.Compare(a.Elapsed, b.Elapsed) })
		median := samples[i][runs/2]
		r.rows = append(r.rows, fmt.Sprintf("%s\t%s\t%.3f\t%.3f-%.3f\t%.0f\t%.1f\t%d", work, side.Name, median.Elapsed.Seconds(),
			samples[i][0].Elapsed.Seconds(), samples[i][runs-1].Elapsed.Seconds(), float64(items)/median.Elapsed.Seconds(), median.CPU.Seconds(), median.PeakBytes>>20))
		if i > 0 {
			r.Ratio(side.Ratio, float64(median.Elapsed)/float64(samples[0][runs/2].Elapsed))
		}
	}
	return nil
}

// Ratio adds a ratio.
func (r *Report) Ratio(name string, value float64) {
	r.ratios = append(r.ratios, fmt.Sprintf("ratio %s %.2f\n", name, value))
}

// Note adds a figure that is no comparison of times.
func (r *Report) Note(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format+"\n", args...))
	fmt.Fprint(os.Stderr, r.notes[len(r.notes)-1])
}

// Print writes the table, then the ratios. Higher means that we are better.
func (r *Report) Print(to io.Writer) error {
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "work\tside\tmedian s\trange s\tper second\tCPU s\tpeak MiB\n"+strings.Join(r.rows, "\n"))
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := fmt.Fprint(to, "\n", strings.Join(slices.Concat(r.notes, r.ratios), ""))
	return err
}

var peakLine = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// Usage returns the CPU time and the peak resident memory of a running process so far. It needs Linux.
func Usage(pid int) (cpu time.Duration, peakBytes int64, err error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, 0, err
	}
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	for _, field := range fields[11:13] { // user and system time, in hundredths of a second
		ticks, _ := strconv.Atoi(field)
		cpu += time.Duration(ticks) * 10 * time.Millisecond
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if match := peakLine.FindSubmatch(status); match != nil {
		peakBytes, _ = strconv.ParseInt(string(match[1]), 10, 64)
	}
	return cpu, peakBytes << 10, err
}
