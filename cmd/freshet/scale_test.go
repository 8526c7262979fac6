//go:build scale

package main_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/internal/measure"
)

// These tests take minutes. They assert results, and only log times. See docs/benchmarks.md.

// timed logs a step's time, and the server's CPU time in it and peak memory so far.
func (in *installation) timed(what string, items int, step func()) {
	before, _, err := measure.Usage(in.process.Process.Pid)
	require.NoError(in.t, err)
	began := time.Now()
	step()
	took := time.Since(began).Seconds()
	after, peak, err := measure.Usage(in.process.Process.Pid)
	require.NoError(in.t, err)
	in.t.Logf("%s: %.2f s, %.0f a second, %.2f s of CPU, peak %d MiB", what, took, float64(items)/took, (after - before).Seconds(), peak>>20)
}

func (in *installation) importEdges(stdin io.Reader, file string) {
	output, ok := in.run(stdin, "import", "--verb", "follow", file)
	require.True(in.t, ok, output)
}

func follow(follower, followee string) feedtest.Event {
	return feedtest.Event{ActivityID: follower + " " + followee, ActorID: follower, Verb: "follow", ObjectID: followee}
}

// posts makes n posts over the last hour.
func posts(prefix string, n int, author func(i int) string) []feedtest.Event {
	all, start := make([]feedtest.Event, n), time.Now().UTC().Truncate(time.Second).Add(-time.Hour)
	for i := range all {
		id := fmt.Sprint(prefix, i)
		all[i] = feedtest.Event{
			ActivityID: id, ObjectID: id, ActorID: author(i), Verb: "post", PublishAt: start.Add(time.Hour / time.Duration(n) * time.Duration(i)).Truncate(time.Microsecond),
			Content: new(fmt.Sprintf("Generated post number %d, with about as many words as a short one has.", i)),
		}
	}
	return all
}

func TestARealFollowGraph(t *testing.T) {
	require.NotEmpty(t, os.Getenv("FRESHET_DATASETS"), "FRESHET_DATASETS must name the folder that holds snap-twitter-ego")
	file := absolute(t, filepath.Join(os.Getenv("FRESHET_DATASETS"), "snap-twitter-ego", "follows.tsv.gz"))
	zipped, err := os.ReadFile(file)
	require.NoError(t, err)
	unzip, err := gzip.NewReader(bytes.NewReader(zipped))
	require.NoError(t, err)
	text, err := io.ReadAll(unzip)
	require.NoError(t, err)

	const accounts = 81_306
	random, sample, edges := rand.New(rand.NewPCG(1, 2)), map[string]bool{}, 0
	for len(sample) < 300 {
		sample[fmt.Sprint(random.IntN(accounts))] = true
	}
	var history []feedtest.Event
	for line := range strings.Lines(string(text)) {
		if ids := strings.Fields(line); sample[ids[0]] {
			history = append(history, follow(ids[0], ids[1]))
		}
		edges++
	}
	in := install(t)
	t.Logf("ready when empty: %s", in.serve())
	in.timed("import follows", edges, func() { in.importEdges(nil, file) })
	early := 0
	for reader := range sample { // Half the readers have a cache before the posts come.
		if early++; early%2 == 0 {
			in.Page("/feed/timeline?userId=" + reader)
		}
	}
	generated := posts("p", 200_000, func(int) string { return fmt.Sprint(random.IntN(accounts)) })
	in.timed("posts", len(generated), func() { in.Send(generated...); in.Sync() })
	model := feedtest.NewModel(append(history, generated...))
	compare := func() {
		for reader := range sample {
			feedtest.RequireFeed(t, model.Timeline(reader), in.Timeline(reader, 50), "timeline of "+reader)
		}
	}
	in.timed("whole timelines", len(sample), compare)
	time.Sleep(20 * time.Second) // Compactions and merges end.
	in.timed("idle", 0, func() { time.Sleep(10 * time.Second) })
	in.timed("whole timelines again", len(sample), compare)

	in.stop()
	t.Logf("ready after a clean stop: %s", in.serve())
	compare()
	in.kill()
	t.Logf("ready after kill -9: %s", in.serve())
	in.timed("whole timelines after that", len(sample), compare)
}

func TestAMillionFollowersAndAHundredThousandFollows(t *testing.T) {
	const followers, follows = 1_000_000, 100_000
	var edges bytes.Buffer
	history := []feedtest.Event{follow("fan 0", "star"), follow("fan 999999", "star"), follow("reader", "star")}
	fmt.Fprintln(&edges, "reader,star")
	for i := range followers {
		fmt.Fprintf(&edges, "fan %d,star\n", i)
	}
	for i := range follows {
		fmt.Fprintf(&edges, "reader,author %d\n", i)
		history = append(history, follow("reader", fmt.Sprint("author ", i)))
	}
	in := install(t)
	in.serve()
	in.timed("import follows", followers+follows, func() { in.importEdges(&edges, "-") })
	publish := func(what string, events []feedtest.Event) {
		in.timed(what, len(events), func() { in.Send(events...); in.Sync() })
		history = append(history, events...)
		model := feedtest.NewModel(history)
		in.timed("the reader's first page", 1, func() { in.Page("/feed/timeline?userId=reader") })
		for _, reader := range []string{"reader", "fan 0", "fan 999999"} {
			feedtest.RequireFeed(t, model.Timeline(reader), in.Timeline(reader, 100), "timeline of "+reader)
		}
	}
	publish("posts by followed authors", posts("a", 1500, func(i int) string { return fmt.Sprint("author ", i*997%follows) }))
	star := func(int) string { return "star" }
	publish("posts by the star, pulled", posts("s", 20, star))

	// With the limit lifted and every follower active, a post goes to a million caches. A record over the framework's
	// limit would dead-letter the post, and the fans, whose caches are full by now, would miss it.
	in.stop()
	in.serve("--push-limit=2000000")
	views := make([]feedtest.Event, followers)
	for i := range views {
		views[i] = feedtest.Event{ActorID: fmt.Sprint("fan ", i), Verb: "view", ObjectID: "s0"}
	}
	in.timed("every follower acts", followers, func() { in.Send(views...); in.Sync() })
	publish("one more author's post", posts("b", 1, func(int) string { return "author 1" }))
	publish("a post by the star, pushed", posts("t", 1, star))
}
