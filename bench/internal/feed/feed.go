// Package feed measures the whole product beside what a good engineer would write instead, on the same servers. Every side
// runs in a process of its own.
package feed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/freshetfeed/freshet/internal/measure"
	"github.com/freshetfeed/freshet/processors/push"
)

// Command is the benchmark's flags.
type Command struct {
	Services `embed:""`
	Datasets string   `type:"path" help:"The folder that holds snap-twitter-ego. Without it, a graph is generated."`
	Accounts int      `help:"Generate a graph of this many accounts, whatever --datasets holds."`
	Entries  int      `default:"3000000" help:"Entries in one run of fan-out."`
	Pages    int      `default:"60000" help:"Pages in one run of reads."`
	Runs     int      `default:"3" help:"Runs of each side."`
	Python   string   `help:"A Python with Stream-Framework and redis<3 installed, to time that too."`
	Only     []string `default:"fanout,whole" enum:"fanout,whole" help:"fanout has the search sink off; whole is all that needs freshet serve."`

	ctx    context.Context
	source source
	report measure.Report
	*writer
}

// Run runs the comparisons and prints the report.
func (c *Command) Run(ctx context.Context) error {
	if len(c.Kafka) == 0 || c.Redis == "" || c.Elasticsearch == "" {
		return errors.New("this needs --kafka, --redis and --elasticsearch: see scripts/services")
	}
	c.ctx, c.source = ctx, sourceIn(c.Datasets)
	if c.Accounts > 0 {
		c.source = source{Accounts: c.Accounts}
	}
	err := caught(func() {
		c.writer = must(c.source.load()).writer()
		c.report.Note("graph: %s, %d follows", c.name, c.edges)
		if slices.Contains(c.Only, "fanout") {
			c.fanout()
		}
		if slices.Contains(c.Only, "whole") {
			c.whole()
		}
	})
	return errors.Join(err, c.report.Print(os.Stdout))
}

func (g *graph) large(author int32) bool { return len(g.followers[author]) > push.Ordinary }

func (g *graph) names(accounts []int32) string {
	var all strings.Builder
	for _, i := range accounts {
		all.WriteString(g.accounts[i] + " ")
	}
	return all.String()
}

// best returns the quickest of some settings.
func (c *Command) best(what string, settings []int, try func(int) time.Duration) int {
	times := map[int]time.Duration{}
	for _, n := range settings {
		times[n] = try(n)
	}
	best := slices.MinFunc(settings, func(a, b int) int { return int(times[a] - times[b]) })
	c.report.Note("%s: %d is the best of %v", what, best, settings)
	return best
}

// consumer starts a baseline with its best number of workers.
func (c *Command) consumer(kind string, entries int, workers ...int) *side {
	s := c.start(c.ctx, spec{Kind: kind, Graph: c.source})
	s.call("/bench/workers", strconv.Itoa(c.best("workers of "+kind, workers, func(n int) time.Duration {
		s.call("/bench/workers", strconv.Itoa(n))
		return s.drain(c.graph, c.posts(entries, c.anyone)).Elapsed
	})))
	return s
}

func (c *Command) draining(s *side, ratio string, batches [][]post, share float64) measure.Side {
	return c.taking(s.Kind, ratio, batches, share, func(some []post) measure.Sample { return s.drain(c.graph, some) })
}

// taking is a side that takes the next batch in each run. With a share below 1 it takes only that much of it, and its
// time is scaled up.
func (c *Command) taking(name, ratio string, batches [][]post, share float64, take func([]post) measure.Sample) measure.Side {
	run := 0
	return sideOf(name, ratio, func() measure.Sample {
		all := batches[run]
		some := all[:int(float64(len(all))*share)]
		sample, scale := take(some), float64(c.entries(all))/float64(c.entries(some))
		run, sample.Elapsed, sample.CPU = run+1, time.Duration(float64(sample.Elapsed)*scale), time.Duration(float64(sample.CPU)*scale)
		return sample
	})
}

func (c *Command) batches(author func() int32) (all [][]post) {
	for range c.Runs {
		all = append(all, c.posts(c.Entries, author))
	}
	return all
}

func (c *Command) fanout() {
	theirs := c.consumer(tuned, c.Entries/3, 1, 2, 4)
	defer theirs.stop()
	slow := c.consumer(mastodon, c.Entries/200, 8, 32, 96)
	defer slow.stop()
	ours := c.start(c.ctx, spec{Kind: unindexed})
	defer ours.stop()
	ours.load(c.follows())
	ours.call("/bench/activate", c.names(c.some(len(c.accounts), everyone)))
	ours.sync()
	ours.drain(c.graph, theirs.posted) // Both sides' feeds now hold the same entries.

	batches := c.batches(c.anyone)
	sides := []measure.Side{c.draining(ours, "", batches, 1), c.draining(theirs, "fanout-tuned", batches, 1), c.draining(slow, "fanout-mastodon", batches, 0.02)}
	if c.Python != "" {
		trial := c.posts(c.Entries/200, c.anyone)
		workers := c.best("processes of Stream-Framework", []int{1, 2, 4}, func(n int) time.Duration { return c.streamFramework(slow, trial, n).Elapsed })
		sides = append(sides, c.taking("Stream-Framework", "fanout-stream-framework", batches, 0.02, func(some []post) measure.Sample {
			return c.streamFramework(slow, some, workers)
		}))
	}
	check(c.report.Compare("fan-out, any author", c.Entries, c.Runs, sides...))
	batches = c.batches(c.followed)
	check(c.report.Compare("fan-out, followed authors", c.Entries, c.Runs, c.draining(ours, "", batches, 1), c.draining(theirs, "fanout-tuned-followed", batches, 1)))
	readers := c.some(2000, everyone)
	for _, s := range []*side{ours, theirs, slow} {
		c.requireFeeds(s, readers)
	}
}

// requireFeeds compares what Redis holds for some readers with the plain query.
func (c *Command) requireFeeds(s *side, readers []int32) {
	client := s.redis()
	for i, want := range c.timelines(s.posted, readers, feedCap) {
		got := must(client.ZRangeArgs(c.ctx, redis.ZRangeArgs{Key: s.feedKey(c.accounts[readers[i]]), Start: "-inf", Stop: "(1e18", ByScore: true}).Result())
		slices.Reverse(got)
		if !slices.Equal(got[:min(len(got), feedCap)], want) {
			check(fmt.Errorf("%s has the wrong feed for %s", s.Kind, c.accounts[readers[i]]))
		}
	}
	check(client.Close())
}

// redisInfo returns one number of INFO.
func (s Services) redisInfo(section, name string) float64 {
	client := s.redis()
	defer func() { check(client.Close()) }()
	return must(strconv.ParseFloat(client.InfoMap(context.Background(), section).Item(map[string]string{"memory": "Memory", "cpu": "CPU"}[section], name), 64))
}

// whole measures freshet serve with its defaults, except that large authors are not pulled while fan-out lags.
func (c *Command) whole() {
	ours := c.start(c.ctx, spec{Kind: whole, OneLane: true})
	defer ours.stop()
	c.report.Note("import of the follows: %.0f a second", float64(c.edges)/ours.timed(func() { ours.load(c.follows()) }).Elapsed.Seconds())
	theirs := c.start(c.ctx, spec{Kind: tuned, Graph: c.source})
	defer theirs.stop()
	theirs.call("/bench/workers", "2")

	active := c.some(len(c.accounts)/5, everyone) // Whoever posts is active, so only they post.
	ours.call("/bench/activate", c.names(active))
	ours.sync()
	posts, grown := c.posts(c.Entries, func() int32 { return active[c.random.IntN(len(active))] }), map[*side]float64{}
	for _, s := range []*side{ours, theirs} {
		before := c.redisInfo("memory", "used_memory")
		c.report.Note("fan-out with a fifth of readers active, %s: %.0f posts a second", s.Kind, float64(len(posts))/s.drain(c.graph, posts).Elapsed.Seconds())
		grown[s] = c.redisInfo("memory", "used_memory") - before
	}
	c.requireFeeds(ours, active[:min(len(active), 500)])
	c.report.Note("Redis memory for %d posts: %.0f MiB, and %.0f MiB when pushing to everyone", len(posts), grown[ours]/(1<<20), grown[theirs]/(1<<20))
	c.report.Ratio("redis-memory", grown[theirs]/grown[ours])

	ours.call("/bench/activate", c.names(c.some(len(c.accounts), everyone)))
	ours.sync()
	posts = c.posts(c.Entries, c.anyone)
	for _, s := range []*side{ours, theirs} {
		before := c.redisInfo("cpu", "used_cpu_user") + c.redisInfo("cpu", "used_cpu_sys")
		took := s.drain(c.graph, posts).Elapsed.Seconds()
		busy := c.redisInfo("cpu", "used_cpu_user") + c.redisInfo("cpu", "used_cpu_sys") - before
		c.report.Note("fan-out with everything on, %s: %.0f entries a second, with Redis busy for %.0f%% of the time", s.Kind, float64(c.Entries)/took, 100*busy/took)
	}
	readers := c.reads(ours, theirs)
	c.fresh(ours, readers)
}

// background posts one event to a request, at a steady rate.
func (c *Command) background(s *side, perSecond, seconds int) {
	s.openLoop(perSecond, first(perSecond*seconds), func(int) func() error {
		line := c.line(c.post(c.anyone()))
		return func() error { return s.publish(line) }
	})
}

func (c *Command) fresh(ours *side, readers []int32) {
	const perSecond, seconds = 50, 8
	stock, eager := c.start(c.ctx, spec{Kind: stockGoka, Graph: c.source, Linger: 100}), c.start(c.ctx, spec{Kind: stockGoka, Graph: c.source})
	defer stock.stop()
	defer eager.stop()
	var sides []measure.Side
	for i, s := range []*side{ours, stock, eager} {
		name := []string{whole, "stock goka", "goka, no linger"}[i]
		s.freshness(c.writer, readers, perSecond, first(3*perSecond))
		sides = append(sides, sideOf(name, []string{"", "freshness-p99", "freshness-p99-no-linger"}[i], func() measure.Sample {
			var took latencies
			sample := s.timed(func() { took = s.freshness(c.writer, readers, perSecond, first(perSecond*seconds)) })
			fmt.Fprintln(os.Stderr, name, took)
			sample.Elapsed = took.at(99)
			return sample
		}))
	}
	check(c.report.Compare(fmt.Sprintf("p99 from POST to visible, %d posts a second", perSecond), 0, c.Runs, sides...))
}
