package views

import (
	"context"
	"time"

	"github.com/freshetfeed/freshet/processors/hot"
	"github.com/freshetfeed/freshet/stores/search"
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
func (f *Feeds) Reconcile(ctx context.Context) (Reconciled, error) {
	now := time.Now().UTC()
	report, err := f.recount(ctx)
	if err == nil {
		err = f.storeScores(ctx, now, commanded)
	}
	return Reconciled{report, now.Format(commanded.layout)}, err
}

// ReconcileHour is the scheduled reconciliation for the hour that has just ended at a time, and at midnight UTC for the
// day too. Of all instances only the first to call does it. After an hour without events it only stores the scores.
func (f *Feeds) ReconcileHour(ctx context.Context, end time.Time) error {
	start, periods := end.UTC().Add(-time.Hour), []period{hourly}
	if start.Hour() == 23 {
		periods = append(periods, daily)
	}
	first, err := f.cache.Claim(ctx, "reconcile", start.Format(hourly.layout))
	if !first {
		return err
	}
	position, err := f.progress.Get("")
	parsed := position.Parsed
	if err == nil && (len(periods) > 1 || parsed != f.ranks.recounted.Load()) {
		_, err = f.recount(ctx)
	}
	if err != nil {
		return err
	}
	f.ranks.recounted.Store(parsed)
	return f.storeScores(ctx, start, periods...)
}

func (f *Feeds) recount(ctx context.Context) (hot.Report, error) {
	report, err := f.ranks.lists.Reconcile(ctx)
	if err != nil {
		return report, err
	}
	if report.Corrected > 0 {
		f.log.Warn("hot scores had drifted from the log, and were corrected", "posts", report.Corrected)
	}
	f.syncs.Add(1)
	return report, nil
}

func (f *Feeds) storeScores(ctx context.Context, at time.Time, periods ...period) error {
	scores, err := f.scores()
	for _, p := range periods {
		if err == nil {
			err = search.Scores.Put(ctx, f.index, at.Format(p.layout), time.Now().Add(p.keep), scores)
		}
	}
	return err
}

// scores returns the whole global list.
func (f *Feeds) scores() ([]search.Score, error) {
	lists := f.ranks.lists
	places, err := lists.All("")
	scores := make([]search.Score, len(places))
	for i, p := range places {
		n := p.Counts()
		scores[i] = search.Score{
			Place: i + 1, PostID: p.Ref.PostID, Author: p.Author, Scope: p.Scope, PublishAt: p.Ref.At.Time(), HotScore: p.Score,
			Engagement: lists.Engagement(&p.Tally), Like: n.Like, Comment: n.Comment, Share: n.Share, UV: n.UV, Frozen: lists.Frozen(&p.Tally),
		}
	}
	return scores, err
}

// Scores returns the scores that were stored for a period, or without one the present ones.
func (f *Feeds) Scores(ctx context.Context, name string) ([]search.Score, error) {
	if name == "" {
		return f.scores()
	}
	for _, p := range []period{hourly, daily, commanded} {
		if at, err := time.Parse(p.layout, name); err == nil {
			return search.Scores.Get(ctx, f.index, at.Format(p.layout))
		}
	}
	return nil, badQuery("period must be a day such as 2030-01-31, an hour such as 2030-01-31T09, or what a reconciliation returned")
}
