package feed

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/freshetfeed/freshet/internal/measure"
)

// reads compares pages, and returns the readers that it has warmed.
func (c *Command) reads(ours, theirs *side) (readers []int32) {
	some, client := c.some(10_000, everyone), c.redis()
	var paths, rankPaths []string
	for i, feed := range c.timelines(ours.posted, some, pageSize+1) {
		if len(feed) > pageSize && len(readers) < 5000 {
			readers, paths = append(readers, some[i]), append(paths, timelineOf(c.accounts[some[i]]))
			rankPaths = append(rankPaths, "/feed/rank?userId="+c.accounts[some[i]])
		}
	}
	ours.call("/bench/warm", c.names(readers))
	defer func() { check(client.Close()) }()
	store := func(all []post) {
		for posts := range slices.Chunk(all, 1000) {
			var fields []any
			for _, p := range posts {
				fields = append(fields, p.id, c.line(p))
			}
			check(client.HSet(c.ctx, theirs.postsKey(), fields...).Err())
		}
	}
	store(theirs.posted)
	shown := map[string]bool{}
	for _, path := range paths {
		ids := ours.ids(path)
		if !slices.Equal(ids, theirs.ids(path)) || len(ids) != pageSize {
			check(fmt.Errorf("the sides differ on %s", path))
		}
		for _, id := range ids {
			shown[id] = true
		}
	}
	ours.rest()
	connections := map[*side]int{}
	for _, s := range []*side{ours, theirs} {
		connections[s] = c.best("connections to "+s.Kind, []int{8, 32, 128}, func(n int) time.Duration { return s.hammer(paths, c.Pages/4, n).Elapsed })
	}
	reading := func(s *side, name, ratio string, paths []string) measure.Side {
		return sideOf(name, ratio, func() measure.Sample { return s.hammer(paths, c.Pages, connections[s]) })
	}
	check(c.report.Compare("timeline pages, no likes", c.Pages, c.Runs, reading(ours, whole, "", paths), reading(theirs, tuned, "read-timeline-plain", paths)))

	var engagement [][]byte // Every post that is shown gets likes, and one in ten a share, from accounts that nobody follows.
	for i, id := range slices.Sorted(maps.Keys(shown)) {
		for n := range 1 + i%3 {
			verb := map[bool]string{true: "share", false: "like"}[n == 0 && i%10 == 0]
			engagement = append(engagement, fmt.Appendf(nil, `{"actorId":"fan%d","verb":%q,"objectId":%q}`, c.random.IntN(50_000), verb, id))
		}
	}
	ours.load(engagement)
	ours.rest()
	ours.hammer(paths, c.Pages, 8)
	check(c.report.Compare("timeline pages", c.Pages, c.Runs, reading(ours, whole, "", paths), reading(theirs, tuned, "read-timeline", paths)))

	hot := ours.ids("/feed/rank?limit=100")
	for i, id := range hot {
		check(client.ZAdd(c.ctx, theirs.rankKey(), redis.Z{Score: float64(-i), Member: id}).Err())
	}
	if len(hot) < pageSize || !slices.Equal(ours.ids(rankPaths[0]), theirs.ids(rankPaths[0])) {
		check(errors.New("the sides differ on the hot list"))
	}
	check(c.report.Compare("hot list pages", c.Pages, c.Runs, reading(ours, whole, "", rankPaths), reading(theirs, tuned, "read-rank", rankPaths)))

	// Each reader posts, and then reads once, so no page is as it was before.
	news := make([][]post, c.Runs)
	for run := range news {
		for _, reader := range readers {
			news[run] = append(news[run], c.post(reader))
		}
		store(news[run])
	}
	rereading := func(s *side, ratio string) measure.Side {
		left := news
		return sideOf(s.Kind, ratio, func() measure.Sample {
			s.drain(c.graph, left[0])
			left = left[1:]
			s.rest()
			return s.hammer(paths, len(paths), connections[s])
		})
	}
	check(c.report.Compare("timeline pages that have changed", len(paths), c.Runs, rereading(ours, ""), rereading(theirs, "read-timeline-changed")))

	const pagesPerSecond, seconds = 1000, 8
	var writing errgroup.Group
	writing.Go(func() error { return caught(func() { c.background(ours, 200, seconds) }) })
	c.report.Note("%d pages a second beside 200 posts a second: %s", pagesPerSecond, ours.openLoop(pagesPerSecond, first(pagesPerSecond*seconds), func(i int) func() error {
		return func() error { return caught(func() { ours.get(paths[i%len(paths)]) }) }
	}))
	check(writing.Wait())
	return readers
}
