package rank

import (
	"cmp"
	"context"
	"slices"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/hot"
	"github.com/freshetfeed/freshet/views"
)

// frozenState is the state of a post that waits for a decision.
const frozenState = "frozen"

// Case is a post that anti-cheat has frozen, or that a reviewer has decided on.
type Case struct {
	Post   codecs.Event `json:"post"`
	State  string       `json:"state"`
	Counts hot.Counts   `json:"counts"`
	// Suspects is how many of its likes, comments and shares came from accounts with no history or over their rate limit.
	Suspects int `json:"suspects"`
}

// Cases returns up to n listed posts in a state, those with the most suspect engagement first, and how many there are.
// Without a state it returns the frozen ones: the review queue.
func (l *Lists) Cases(state string, n int) (cases []Case, total int, err error) {
	state = cmp.Or(state, frozenState)
	if state != frozenState && state != string(hot.Approved) && state != string(hot.Rejected) {
		return nil, 0, views.BadQueryf("state must be frozen, approved or rejected")
	}
	tallies, err := l.state.Select(func(t *hot.Tally) bool {
		return string(t.Decision) == state || state == frozenState && l.state.Frozen(t)
	})
	slices.SortFunc(tallies, func(a, b hot.Tally) int { return cmp.Or(cmp.Compare(b.Suspects(), a.Suspects()), a.Ref.Compare(b.Ref)) })
	for _, t := range tallies {
		post, visible, err := l.feeds.VisiblePost("", t.Ref.PostID)
		if err != nil {
			return nil, 0, err
		} else if !visible {
			continue
		}
		total++
		if total <= n {
			cases = append(cases, Case{post, state, t.Counts(), t.Suspects()})
		}
	}
	return cases, total, err
}

// Decide records a decision on a post, unless there is no such post, and returns once this instance's lists show it. A later
// decision replaces it.
func (l *Lists) Decide(ctx context.Context, postID string, d hot.Decision) (exists bool, err error) {
	_, exists, err = l.posts.Find(postID)
	if !exists {
		return false, err
	}
	if err := l.state.Decide(ctx, postID, d); err != nil {
		return true, err
	}
	l.corrections.Add(1)
	return true, nil
}
