// Package rank serves hot lists: their pages, the review of frozen posts, stored scores and reconciliation. Package
// processors/hot computes the scores.
package rank

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"sync/atomic"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/memo"
	"github.com/freshetfeed/freshet/processors/hot"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/stores/cache"
	"github.com/freshetfeed/freshet/stores/search"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/views"
)

// Places is the length of a hot list.
const Places = 1000

// Lists answers reads of the hot lists. It is safe for concurrent use.
type Lists struct {
	state *hot.Lists
	feeds *views.Feeds
	redis *cache.Timelines
	index search.Index
	log   *slog.Logger

	posts    *topology.View[posts.Post]
	progress *topology.View[ingest.Position]

	shared *memo.Lists[hotList]
	// corrections counts this instance's review decisions and recounts. Each outdates the shared lists, as a sync does.
	corrections atomic.Int64
	// recounted is how much of the inbox had been parsed when this instance last recounted on schedule.
	recounted atomic.Int64
}

type hotQuery struct {
	scope     string
	perAuthor int
}

func (q hotQuery) key() string {
	if q.perAuthor == 0 { // This spares most reads an allocation. No scope holds a NUL.
		return q.scope
	}
	return codecs.Pair(strconv.Itoa(q.perAuthor), q.scope)
}

type hotList struct {
	refs  []codecs.Ref
	order *views.Order
}

// Open returns the hot lists of a topology that has [hot.Parts], and plugs them into the feeds. Call it before the first read.
func Open(ctx context.Context, host topology.Host, feeds *views.Feeds, settings hot.Settings, redis *cache.Timelines, index search.Index, log *slog.Logger) (*Lists, error) {
	l := &Lists{feeds: feeds, redis: redis, index: index, log: log}
	l.shared = memo.NewLists(func(before, now hotList) bool { return !before.order.Equal(now.order) })
	err := errors.Join(posts.Posts.Bind(host, &l.posts), ingest.Progress.Bind(host, &l.progress))
	if err != nil {
		return nil, err
	}
	l.state, err = hot.Open(ctx, host, feeds.Sync, settings, redis, log)
	if err != nil {
		return nil, err
	}
	feeds.UseHot(l)
	feeds.AddRepairHooks(views.RepairHooks{Verify: l.verify, Explain: l.explain, Replay: l.state.Refill})
	return l, nil
}

// Close stops the work in the background.
func (l *Lists) Close() error { return l.state.Close() }

// Page returns a page of a scope's hot list, or of the global one. A perAuthor above 0 caps each author's places.
func (l *Lists) Page(ctx context.Context, scope string, perAuthor int, q views.Query) (views.Page, error) {
	if err := views.CheckID("scope", scope); scope != "" && err != nil {
		return views.Page{}, err
	}
	return l.feeds.RankedPage(ctx, views.Ranking{Name: codecs.Pair("rank", scope), Unpack: unpackOrder, Order: func(ctx context.Context) (*views.Order, error) {
		list, err := l.hotList(ctx, hotQuery{scope, perAuthor})
		return list.order, err
	}}, q)
}

func (l *Lists) hotList(ctx context.Context, q hotQuery) (hotList, error) {
	return l.shared.Get(ctx, q.key(), l.feeds.Syncs()+l.corrections.Load(), func() (list hotList, _ error) {
		for n := Places + Places/8; ; n *= 4 {
			places, whole, err := l.state.Top(ctx, q.scope, n)
			if err != nil {
				return list, err
			}
			scores, err := l.shown(ctx, places, q.perAuthor)
			if err != nil {
				return list, err
			}
			if whole || len(scores.places) == Places {
				return newHotList(q, scores)
			}
		}
	})
}

func newHotList(q hotQuery, scores hotScores) (list hotList, err error) {
	for _, p := range scores.places {
		list.refs = append(list.refs, p.ref)
	}
	list.order, err = scores.order("hot " + q.key())
	return list, err
}

// shown returns the first places that anyone may see.
func (l *Lists) shown(ctx context.Context, places []hot.Place, perAuthor int) (hotScores, error) {
	scores := hotScores{halfLife: l.state.HalfLife}
	taken := map[string]int{}
	ids := make([]string, len(places))
	for i := range places {
		ids[i] = places[i].Ref.PostID
	}
	err := l.feeds.VisiblePosts(ctx, "", ids, func(i int, post *codecs.Event) (more bool) {
		p := &places[i]
		if post.Ref() == p.Ref && (perAuthor <= 0 || taken[p.Author] < perAuthor) {
			taken[p.Author]++
			scores.clock = p.Clock
			scores.places = append(scores.places, hotPlace{p.Ref, l.state.Engagement(&p.Tally), p.Counts()})
		}
		return len(scores.places) < Places
	})
	return scores, err
}

// Refs returns the global hot list, best first. Callers share the slice, and must not change it.
func (l *Lists) Refs(ctx context.Context) ([]codecs.Ref, error) {
	list, err := l.hotList(ctx, hotQuery{})
	return list.refs, err
}

// Frozen reports whether anti-cheat has frozen a post, or a reviewer has rejected it.
func (l *Lists) Frozen(postID string) (bool, error) {
	t, err := l.state.Tally(postID)
	return l.state.Withheld(&t), err
}
