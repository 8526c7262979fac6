package rank

import (
	"context"
	"time"

	"github.com/freshetfeed/freshet/processors/hot"
	"github.com/freshetfeed/freshet/stores/search"
	"github.com/freshetfeed/freshet/views"
)

// period is a kind of stretch of time for which hot scores are stored. A period's name is its start, in UTC.
type period struct {
	layout string
	keep   time.Duration
}

var (
	hourly    = period{"2006-01-02T15", 7 * 24 * time.Hour}
	daily     = period{time.DateOnly, 400 * 24 * time.Hour}
	commanded = period{"2006-01-02T150405", 30 * 24 * time.Hour}
)

// Reconciled is the outcome of a reconciliation.
type Reconciled struct {
	hot.Report
	// Period is the name under which the scores were stored.
	Period string `json:"period"`
}

// Reconcile recounts the hot lists from the log, corrects them, and stores the scores.
func (l *Lists) Reconcile(ctx context.Context) (Reconciled, error) {
	now := time.Now().UTC()
	report, err := l.recount(ctx)
	if err == nil {
		err = l.storeScores(ctx, now, commanded)
	}
	return Reconciled{report, now.Format(commanded.layout)}, err
}

// ReconcileHour is the scheduled reconciliation for the hour that has just ended at a time, and at midnight UTC for the
// day too. Of all instances only the first to call does it. After an hour without events it only stores the scores.
func (l *Lists) ReconcileHour(ctx context.Context, end time.Time) error {
	start, periods := end.UTC().Add(-time.Hour), []period{hourly}
	if start.Hour() == 23 {
		periods = append(periods, daily)
	}
	first, err := l.redis.Claim(ctx, "reconcile", start.Format(hourly.layout))
	if !first {
		return err
	}
	position, err := l.progress.Get("")
	parsed := position.Parsed
	if err == nil && (len(periods) > 1 || parsed != l.recounted.Load()) {
		_, err = l.recount(ctx)
	}
	if err != nil {
		return err
	}
	l.recounted.Store(parsed)
	return l.storeScores(ctx, start, periods...)
}

func (l *Lists) recount(ctx context.Context) (hot.Report, error) {
	report, err := l.state.Reconcile(ctx)
	if err != nil {
		return report, err
	}
	if report.Corrected > 0 {
		l.log.Warn("hot scores had drifted from the log, and were corrected", "posts", report.Corrected)
	}
	l.corrections.Add(1)
	return report, nil
}

func (l *Lists) storeScores(ctx context.Context, at time.Time, periods ...period) error {
	scores, err := l.scores()
	for _, p := range periods {
		if err == nil {
			err = search.Scores.Put(ctx, l.index, at.Format(p.layout), time.Now().Add(p.keep), scores)
		}
	}
	return err
}

// scores returns the whole global list.
func (l *Lists) scores() ([]search.Score, error) {
	places, err := l.state.All("")
	scores := make([]search.Score, len(places))
	for i, p := range places {
		n := p.Counts()
		scores[i] = search.Score{
			Place: i + 1, PostID: p.Ref.PostID, Author: p.Author, Scope: p.Scope, PublishAt: p.Ref.At.Time(), HotScore: p.Score,
			Engagement: l.state.Engagement(&p.Tally), Like: n.Like, Comment: n.Comment, Share: n.Share, UV: n.UV, Frozen: l.state.Frozen(&p.Tally),
		}
	}
	return scores, err
}

// Scores returns the scores that were stored for a period, or without one the present ones.
func (l *Lists) Scores(ctx context.Context, name string) ([]search.Score, error) {
	if name == "" {
		return l.scores()
	}
	for _, p := range []period{hourly, daily, commanded} {
		if at, err := time.Parse(p.layout, name); err == nil {
			return search.Scores.Get(ctx, l.index, at.Format(p.layout))
		}
	}
	return nil, views.BadQueryf("period must be a day such as 2030-01-31, an hour such as 2030-01-31T09, or what a reconciliation returned")
}
