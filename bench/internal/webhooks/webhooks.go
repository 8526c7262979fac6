// Package webhooks measures delivery, replay and matching. The server, the receiver on loopback and the bare loop that
// is the baseline all run in this process.
package webhooks

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/measure"
	"github.com/freshetfeed/freshet/processors/webhooks"
)

// Command is the benchmark's flags.
type Command struct {
	Kafka         []string `help:"Brokers (default: embedded)."`
	Redis         string   `help:"A redis:// URL (default: embedded)."`
	Elasticsearch string   `help:"A URL of Elasticsearch or OpenSearch (default: embedded)."`
	Events        int      `default:"30000" help:"Events in one delivery or replay."`
	Filler        int      `default:"500000" help:"Entries that make the log long, half before the window and half after."`
	Runs          int      `default:"3" help:"Runs of each side."`
}

// Run runs the comparisons and prints the report.
func (c *Command) Run(ctx context.Context) (err error) {
	var report measure.Report
	if err := c.matching(&report); err != nil {
		return err
	}
	b, err := c.start(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.close()) }()
	for _, compare := range []func(context.Context, *measure.Report) error{b.live, b.replay, b.window} {
		if err := compare(ctx, &report); err != nil {
			return err
		}
	}
	return report.Print(os.Stdout)
}

func timed(work func() error) (measure.Sample, error) {
	before, _, _ := measure.Usage(os.Getpid())
	began := time.Now()
	err := work()
	elapsed := time.Since(began)
	cpu, peak, _ := measure.Usage(os.Getpid())
	return measure.Sample{Elapsed: elapsed, CPU: cpu - before, PeakBytes: peak}, err
}

// matching gives the same events to two indices. Both hold the 10 subscriptions that match; the larger one's others name
// actors and tags of their own, so the sides have the same answers to find.
func (c *Command) matching(report *measure.Report) error {
	const passes = 30
	random, events := rand.New(rand.NewPCG(1, 2)), make([]codecs.Event, 100_000)
	for i := range events {
		events[i] = codecs.Event{
			ActorID: fmt.Sprint("actor", 2*random.IntN(10_000)), Verb: codecs.Post, PublishAt: 1, ReceivedAt: 1,
			Tags: []string{fmt.Sprint("tag", 2*random.IntN(50)), fmt.Sprint("tag", 2*random.IntN(10_000))},
		}
	}
	want := -1
	side := func(subscriptions int, ratio string) measure.Side {
		index := webhooks.NewIndex(func(yield func(string, webhooks.Subscription) bool) {
			for i := range subscriptions {
				s, n := webhooks.Subscription{ID: fmt.Sprint(i), URL: "unused"}, 2*i+min(i/10, 1)
				if s.Current.Rules.ActorIDs = []string{fmt.Sprint("actor", n)}; i%2 == 0 {
					s.Current.Rules = webhooks.Rules{Tags: []string{fmt.Sprint("tag", n)}}
				}
				if !yield(s.ID, s) {
					return
				}
			}
		})
		return measure.Side{Name: fmt.Sprint(subscriptions, " subscriptions"), Ratio: ratio, Run: func() (measure.Sample, error) {
			return timed(func() error {
				found := 0
				for i := range passes * len(events) {
					found += len(index.Match(&events[i%len(events)]))
				}
				if found == 0 || want >= 0 && found != want {
					return fmt.Errorf("found %d matches, and the other side %d", found, want)
				}
				want = found
				return nil
			})
		}}
	}
	return report.Compare("matching", passes*len(events), c.Runs, side(10_000, ""), side(10, "webhook-matching"))
}
