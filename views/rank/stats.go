package rank

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/hot"
	"github.com/freshetfeed/freshet/views"
)

// Bucket sums the listed posts that have one scope, tag, author or time.
type Bucket struct {
	Key      string     `json:"key"`
	Posts    int        `json:"posts"`
	Frozen   int        `json:"frozen"`
	HotScore float64    `json:"hotScore"`
	Counts   hot.Counts `json:"counts"`
}

var groupings = map[string]func(post *codecs.Event) []string{
	"scope":  func(p *codecs.Event) []string { return []string{p.Scope} },
	"tag":    func(p *codecs.Event) []string { return slices.Compact(slices.Sorted(slices.Values(p.Tags))) },
	"author": func(p *codecs.Event) []string { return []string{p.ActorID} },
	"hour":   func(p *codecs.Event) []string { return []string{p.PublishAt.Time().Format(hourly.layout)} },
	"day":    func(p *codecs.Event) []string { return []string{p.PublishAt.Time().Format(daily.layout)} },
}

// Stats groups the [Lists.Scores] of a period, as far as their posts are still public. Times come newest first, and
// other keys hottest first.
func (l *Lists) Stats(ctx context.Context, by, period string) ([]*Bucket, error) {
	keysOf := groupings[by]
	if keysOf == nil {
		return nil, views.BadQueryf("by must be scope, tag, author, hour or day")
	}
	scores, err := l.Scores(ctx, period)
	if err != nil {
		return nil, err
	}
	buckets := map[string]*Bucket{}
	for _, s := range scores {
		post, visible, err := l.feeds.VisiblePost("", s.PostID)
		if err != nil {
			return nil, err
		} else if !visible {
			continue
		}
		for _, key := range keysOf(&post) {
			b := cmp.Or(buckets[key], &Bucket{Key: key})
			buckets[key], b.Posts, b.HotScore = b, b.Posts+1, b.HotScore+s.HotScore
			b.Counts = hot.Counts{Like: b.Counts.Like + s.Like, Comment: b.Counts.Comment + s.Comment, Share: b.Counts.Share + s.Share, UV: b.Counts.UV + s.UV}
			if s.Frozen {
				b.Frozen++
			}
		}
	}
	return slices.SortedFunc(maps.Values(buckets), func(a, b *Bucket) int {
		if by == "hour" || by == "day" {
			return strings.Compare(b.Key, a.Key)
		}
		return cmp.Or(cmp.Compare(b.HotScore, a.HotScore), strings.Compare(a.Key, b.Key))
	}), nil
}
