package feed

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/freshetfeed/freshet/internal/measure"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app"
)

// Lanes is the flags of the benchmark of slow lanes and rebuilds.
type Lanes struct {
	Services `embed:""`
	Accounts int `default:"10000" help:"Accounts of the generated graph."`
	Burst    int `default:"300000" help:"Views, and imported follows, in a burst. Large authors add ten times as many entries."`
	Runs     int `default:"3" help:"Runs of each side."`
}

// Run runs the comparisons and prints the report.
func (c *Lanes) Run(ctx context.Context) error {
	var report measure.Report
	err := caught(func() {
		w := must(source{Accounts: c.Accounts}.load()).writer()
		history := append(w.follows(), w.lines(w.posts(100*c.Accounts, w.anyone))...)
		// A probe's reader follows no large author, whose posts would push it off the page.
		readers := w.some(50, func(i int32) bool { return !slices.ContainsFunc(w.following[i], w.large) && !w.large(i) })
		var sides []measure.Side
		for _, oneLane := range []bool{false, true} {
			s := c.start(ctx, spec{Kind: whole, OneLane: oneLane})
			defer s.stop()
			imported := s.timed(func() { s.load(history) }).Elapsed
			report.Note("import of %d events, one lane %t: %.1f s", len(history), oneLane, imported.Seconds())
			if !oneLane {
				rebuilt := s.timed(s.rebuild).Elapsed
				report.Note("their rebuild: %.1f s", rebuilt.Seconds())
				report.Ratio("rebuild", float64(imported)/float64(rebuilt))
			}
			s.call("/bench/activate", w.names(w.some(c.Accounts, everyone)))
			s.call("/bench/warm", w.names(readers))
			s.sync()
			sides = append(sides, sideOf(map[bool]string{false: "lanes", true: "one lane"}[oneLane], "lanes-p99", func() measure.Sample { return c.burst(s, w, readers) }))
		}
		check(report.Compare("p99 from POST to visible, under a burst", 0, c.Runs, sides...))
	})
	return errors.Join(err, report.Print(os.Stdout))
}

func (s *side) rebuild() {
	var asked app.Rebuild
	check(json.Unmarshal(s.call("/admin/rebuild", ""), &asked))
	for status := new(app.Status); len(status.Instances) == 0 || status.Instances[0].Generation < asked.Generation; {
		topology.Sleep(s.ctx, time.Second) // as the command does
		check(json.Unmarshal(s.get("/admin/status"), status))
	}
}

// burst sends views, an import and large authors' posts all at once, and ordinary posts until those have been absorbed.
func (c *Lanes) burst(s *side, w *writer, readers []int32) measure.Sample {
	large := w.some(c.Accounts, w.large)
	posts := w.posts(10*c.Burst, func() int32 { return large[w.random.IntN(len(large))] })
	var views, follows [][]byte
	for range c.Burst {
		views = append(views, fmt.Appendf(nil, `{"actorId":%q,"verb":"view","objectId":%q}`, w.accounts[w.anyone()], posts[w.random.IntN(len(posts))].id))
		follows = append(follows, fmt.Appendf(nil, `{"actorId":"new%d","verb":"follow","objectId":"new%d","publishAt":1000000000}`, w.random.IntN(c.Burst), w.random.IntN(c.Burst)))
	}
	var sending errgroup.Group
	var absorbed atomic.Bool
	var took latencies
	sample := s.timed(func() {
		sending.Go(func() error {
			defer absorbed.Store(true)
			var parts errgroup.Group
			for _, send := range []func(){func() { s.send("", views) }, func() { s.send("", w.lines(posts)) }, func() { s.send("?lane=bulk", follows) }} {
				parts.Go(func() error { return caught(send) })
			}
			return errors.Join(parts.Wait(), caught(s.sync))
		})
		took = s.freshness(w, readers, 10, func(int) bool { return !absorbed.Load() })
		check(sending.Wait())
	})
	fmt.Fprintf(os.Stderr, "absorbed in %.1f s; %d posts: %s\n", sample.Elapsed.Seconds(), len(took), took)
	sample.Elapsed = took.at(99)
	return sample
}
