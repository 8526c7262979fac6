package views

import (
	"context"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/hot"
	"github.com/freshetfeed/freshet/stores/search"
)

const (
	// HotPlaces is the length of a hot list.
	HotPlaces = 1000
	// RecentPlaces is the length of the list of recent public posts.
	RecentPlaces = 200
	// suggestTimeout bounds what a store that has gone silent can add to a timeline's time.
	suggestTimeout = time.Second
)

// ranks is the part of Feeds that serves hot lists.
type ranks struct {
	lists *hot.Lists
	// recounted is how much of the inbox had been parsed when this instance last recounted on schedule.
	recounted atomic.Int64
	hot       memo[hotQuery, hotList]
	recent    memo[struct{}, []codecs.Ref]
}

type hotQuery struct {
	scope     string
	perAuthor int
}

type hotList struct {
	refs  []codecs.Ref
	order *Order
}

type hotMembers struct {
	HotScore float64    `json:"hotScore"`
	Counts   hot.Counts `json:"counts"`
}

// hotScores is a hot list as it is stored. Every score falls as the clock moves, so it holds what the scores are made from,
// most of which is the same in the list's next order.
type hotScores struct {
	clock    codecs.Time
	halfLife time.Duration
	places   []hotPlace
}

type hotPlace struct {
	ref        codecs.Ref
	engagement float64
	counts     hot.Counts
}

func (s *hotScores) wire(w *codecs.Wire) {
	codecs.Int(w, &s.clock)
	codecs.Int(w, &s.halfLife)
	codecs.List(w, &s.places, func(w *codecs.Wire, p *hotPlace) {
		p.ref.Wire(w)
		codecs.Float(w, &p.engagement)
		for _, count := range [...]*int{&p.counts.Like, &p.counts.Comment, &p.counts.Share, &p.counts.UV} {
			codecs.Int(w, count)
		}
	})
}

// ranked returns the places with the members that they add to entries.
func (s *hotScores) ranked() ([]Ranked[string], error) {
	ranked := make([]Ranked[string], len(s.places))
	for i, p := range s.places {
		members, err := membersOf(hotMembers{hot.Decayed(p.engagement, s.clock-p.ref.At, s.halfLife), p.counts})
		if err != nil {
			return nil, err
		}
		ranked[i] = Ranked[string]{p.ref, members}
	}
	return ranked, nil
}

// UseHot gives the feeds their hot lists. It must be called before any read.
func (f *Feeds) UseHot(lists *hot.Lists) {
	f.ranks.lists = lists
	f.ranks.hot.differs = func(before, now hotList) bool { return before.order.id != now.order.id }
}

// Rank returns a page of a scope's hot list, or of the global one. A perAuthor above 0 caps each author's places.
func (f *Feeds) Rank(ctx context.Context, scope string, perAuthor int, q Query) (Page, error) {
	if err := checkOptionalID("scope", scope); err != nil {
		return Page{}, err
	}
	return f.RankedPage(ctx, Ranking{Name: codecs.Pair("rank", scope), Order: func(ctx context.Context) (*Order, error) {
		list, err := f.hotList(ctx, hotQuery{scope, perAuthor})
		return list.order, err
	}}, q)
}

func (f *Feeds) hotList(ctx context.Context, q hotQuery) (hotList, error) {
	return f.ranks.hot.get(ctx, f, q, func() (list hotList, _ error) {
		for n := HotPlaces + HotPlaces/8; ; n *= 4 {
			places, whole, err := f.ranks.lists.Top(ctx, q.scope, n)
			if err != nil {
				return list, err
			}
			scores, err := f.shown(places, q.perAuthor)
			if err != nil {
				return list, err
			}
			if whole || len(scores.places) == HotPlaces {
				return newHotList(q, scores)
			}
		}
	})
}

func newHotList(q hotQuery, scores hotScores) (list hotList, err error) {
	for _, p := range scores.places {
		list.refs = append(list.refs, p.ref)
	}
	list.order, err = orderOf(orderData{form: hotForm, scores: scores})
	if err == nil {
		list.order.series = codecs.Pair(strconv.Itoa(q.perAuthor), q.scope)
	}
	return list, err
}

// shown returns the first places that anyone may see.
func (f *Feeds) shown(places []hot.Place, perAuthor int) (hotScores, error) {
	scores := hotScores{halfLife: f.ranks.lists.HalfLife}
	taken := map[string]int{}
	for i := 0; i < len(places) && len(scores.places) < HotPlaces; i++ {
		p := &places[i]
		if perAuthor > 0 && taken[p.Author] == perAuthor {
			continue
		}
		if _, visible, err := (viewer{feeds: f}).entry(p.Ref, false); err != nil {
			return scores, err
		} else if visible {
			taken[p.Author]++
			scores.clock = p.Clock
			scores.places = append(scores.places, hotPlace{p.Ref, f.ranks.lists.Engagement(&p.Tally), p.Counts()})
		}
	}
	return scores, nil
}

// HotRefs returns the global hot list, best first. Callers share the slice, and must not change it.
func (f *Feeds) HotRefs(ctx context.Context) ([]codecs.Ref, error) {
	list, err := f.hotList(ctx, hotQuery{})
	return list.refs, err
}

// RecentRefs returns the newest public posts. Callers share the slice, and must not change it.
func (f *Feeds) RecentRefs(ctx context.Context) ([]codecs.Ref, error) {
	return f.ranks.recent.get(ctx, f, struct{}{}, func() ([]codecs.Ref, error) {
		return f.index.Find(ctx, search.Query{Allowed: search.Public}, codecs.Top, RecentPlaces)
	})
}

// Frozen reports whether anti-cheat has frozen a post, or a reviewer has rejected it.
func (f *Feeds) Frozen(postID string) (bool, error) {
	t, err := f.ranks.lists.Tally(postID)
	return f.ranks.lists.Withheld(&t), err
}

// suggest returns up to n hot or recent posts by others that are not among some entries. A timeline is right without
// them, so a store that fails only makes them fewer.
func (f *Feeds) suggest(ctx context.Context, reader string, entries []Entry, n int) (suggested []Entry) {
	ctx, cancel := context.WithTimeout(ctx, suggestTimeout)
	defer cancel()
	v, err := f.viewer(reader, "")
	if err != nil {
		return nil
	}
	for _, source := range []func(context.Context) ([]codecs.Ref, error){f.HotRefs, f.RecentRefs} {
		refs, err := source(ctx)
		if err != nil {
			f.log.Debug("leaving out suggestions", "error", err)
		}
		for _, ref := range refs {
			same := func(e Entry) bool { return e.ObjectID == ref.PostID }
			if slices.ContainsFunc(entries, same) || slices.ContainsFunc(suggested, same) {
				continue
			}
			entry, visible, _ := v.entry(ref, false)
			if frozen, err := f.Frozen(ref.PostID); !visible || frozen || err != nil || entry.ActorID == reader {
				continue
			}
			if suggested = append(suggested, entry); len(suggested) == n {
				return suggested
			}
		}
	}
	return suggested
}
