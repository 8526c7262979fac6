package reco

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/internal/measure"
	state "github.com/freshetfeed/freshet/processors/reco"
)

// growth sends the same likes ten times, each time from new users, so that every post's likes grow tenfold.
func (c *Command) growth(ctx context.Context, likes []like) error {
	d := &dataset{train: likes}
	return c.with(ctx, c.Weights, func(in *instance) {
		in.publish(d, d.matrix().items)
		view, err := state.Likers.View(in.API().Host)
		for round := 1; round <= 10 && err == nil && in.err == nil; round++ {
			more := slices.Clone(likes)
			for i := range more {
				more[i].user, more[i].at = fmt.Sprint(round, " ", more[i].user), time.Time{}
			}
			before, _, _ := measure.Usage(os.Getpid())
			took := in.absorb(more)
			after, peak, _ := measure.Usage(os.Getpid())
			largest := 0
			err = view.Scan("", "", func(_ string, likers state.Recent[state.Key]) bool {
				data, _ := state.Likers.Codec().Append(nil, likers)
				largest = max(largest, len(data))
				return true
			})
			_, _ = fmt.Fprintf(c.table, "up to %d likes\t%.1f s\t%d µs of CPU a like\tlargest post %d bytes\tpeak %d MiB\n",
				round*len(likes), took.Seconds(), (after-before).Microseconds()/int64(len(likes)), largest, peak>>20)
		}
		if err != nil {
			in.err = err
		}
	})
}

// page times each reader's first timeline page, which is cold, and first page of recommendations, in turn.
func (c *Command) page(ctx context.Context, d *dataset) error {
	const readers, postsPerAuthor = 300, 3
	m, random := d.matrix(), rand.New(rand.NewPCG(1, 2))
	users := m.judged[:min(readers, len(m.judged))]
	var events []feedtest.Event
	for i := range postsPerAuthor * len(m.items) {
		events = append(events, feedtest.Event{ActorID: "author of " + m.items[i%len(m.items)], Verb: "post"})
	}
	for _, user := range users {
		for range c.Follows { // Long ago, so that nobody is pushed to.
			events = append(events, feedtest.Event{ActorID: user, Verb: "follow", ObjectID: "author of " + m.items[random.IntN(len(m.items))], PublishAt: time.Unix(1e9, 0)})
		}
	}
	return c.with(ctx, c.Weights, func(in *instance) {
		in.publish(d, m.items)
		in.absorb(d.train)
		in.send(events)
		for _, user := range m.judged[len(users):min(len(users)+200, len(m.judged))] { // Others warm the local caches.
			in.recommended(user)
		}
		var times [2][]time.Duration
		for _, user := range users {
			for side, feed := range []string{"reco", "timeline"} {
				began := time.Now()
				in.call(http.MethodGet, "/feed/"+feed+"?userId="+url.QueryEscape(user), nil)
				times[side] = append(times[side], time.Since(began))
			}
		}
		slices.Sort(times[0])
		slices.Sort(times[1])
		for _, percentile := range []int{50, 95} {
			ours, cold := times[0][len(users)*percentile/100], times[1][len(users)*percentile/100]
			_, _ = fmt.Fprintf(c.table, "first page, p%d\trecommendations %.2f ms\tcold timeline %.2f ms\t%.2f times the cost\n",
				percentile, ours.Seconds()*1000, cold.Seconds()*1000, float64(ours)/float64(cold))
		}
	})
}
