package delivery

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/time/rate"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/webhooks"
)

const (
	// replayAttempts is how often a job tries one message, over about half a minute, before it fails.
	replayAttempts = 6
	// stampSkew is how far out of order the timestamps of one partition may be: several instances write it.
	stampSkew = time.Second
	// maxSeen is how many entries back, at least, a job recognises a repeat. Repeats come from one interrupted commit.
	maxSeen = 1 << 20
)

// failure ends a job.
type failure string

func (f failure) Error() string { return string(f) }

// job sends a window of the log again, one entry at a time, so that they arrive in the order in which they were logged.
type job struct {
	*worker
	subscription *webhooks.Subscription
	roundEnds    time.Time
	limiter      *rate.Limiter
}

func (w *worker) replay(ctx context.Context) error {
	if !w.task.State.Running() {
		return nil
	}
	if w.task.State == webhooks.Open {
		w.task.State = webhooks.Started
	}
	// The burst makes up for timers, which cannot wake a job for each single entry.
	j := &job{worker: w, limiter: rate.NewLimiter(rate.Limit(w.config.ReplayRate), 1+w.config.ReplayRate/100)}
	err := j.run(ctx)
	var cause failure
	if errors.As(err, &cause) {
		w.task.State, w.task.Failure, err = webhooks.Failed, string(cause), nil
	} else if err == nil {
		w.task.State = webhooks.Completed
	}
	return errors.Join(err, w.checkpoint(ctx))
}

func (j *job) run(ctx context.Context) error {
	t := &j.task
	from, to := t.From.Time(), t.To.Time()
	if time.Since(max(t.From, t.Through).Time()) > j.config.Retention+time.Minute {
		return failure("the rest of the window passed retention while the job had no worker")
	}
	if err := j.holdUntil(ctx, t.To); err != nil {
		return err
	}
	logs, err := j.logs(ctx)
	if err != nil {
		return err
	}
	if err := errors.Join(j.visibility.pass(ctx, time.Now()), j.host.CatchUp(ctx, webhooks.FilterGroup)); err != nil {
		return err
	}
	t.State = webhooks.Ongoing
	// A job that is taken over reads up to its checkpoint too, to learn what it has sent.
	seen, older := map[digest]bool{}, map[digest]bool{}
	for entry, err := range readWindow(ctx, logs, j.webhookID, from, to.Add(stampSkew)) {
		if err != nil {
			return err
		}
		id := digestOf(entry.Key, entry.Value.ActivityID)
		if entry.Timestamp.Before(from) || !entry.Timestamp.Before(to) || seen[id] || older[id] {
			continue
		}
		seen[id] = true
		if len(seen) == maxSeen {
			seen, older = map[digest]bool{}, seen
		}
		if entry.Offset < *entry.next {
			continue
		}
		if err := j.insist(ctx, func() (outcome, error) { return j.attempt(j.subscription, entry.Entry) }); err != nil {
			return err
		}
		*entry.next, t.Through = entry.Offset+1, codecs.TimeOf(entry.Timestamp)
	}
	last := newMessage(digestOf(j.id, ""), "replay.completed", time.Now(), func(b []byte) []byte {
		return fmt.Appendf(b, `{"jobId":%q,"webhookId":%q,"from":%q,"to":%q,"delivered":%d}`,
			j.id, j.webhookID, from.Format(time.RFC3339Nano), to.Format(time.RFC3339Nano), t.Delivered)
	})
	return j.insist(ctx, func() (outcome, error) { return j.send(j.requests, j.subscription, last), nil })
}

// insist repeats an attempt until it succeeds or the job fails.
func (j *job) insist(ctx context.Context, attempt func() (outcome, error)) error {
	for attempts := 1; ; attempts++ {
		if err := errors.Join(j.limiter.Wait(ctx), j.holdUntil(ctx, j.task.NotBefore)); err != nil {
			return err
		}
		o, err := attempt()
		j.note(o)
		if err != nil || !o.failed() {
			return err
		}
		if ctx.Err() == nil && (o.gone() || attempts == replayAttempts) {
			return failure(fmt.Sprintf("attempt %d at %s failed: %s", attempts, o.MessageID, o.Error))
		}
		j.task.NotBefore = max(j.task.NotBefore, after(now(), backoff(attempts)))
	}
}

// holdUntil waits for a time that may have passed, and writes a heartbeat whenever a round is over.
func (j *job) holdUntil(ctx context.Context, until codecs.Time) (err error) {
	for {
		if time.Now().After(j.roundEnds) {
			if err := j.checkpoint(ctx); err != nil {
				return err
			}
			if j.subscription, err = j.beginRound(ctx); err != nil {
				return err
			}
			j.roundEnds = time.Now().Add(roundTime)
			if !j.subscription.Exists() {
				return failure("the webhook was deleted")
			}
		}
		left := time.Until(until.Time())
		if left <= 0 {
			return nil
		}
		if err := pause(ctx, min(left, webhooks.TendEvery)); err != nil {
			return err
		}
	}
}
