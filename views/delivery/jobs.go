package delivery

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"strings"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/webhooks"
)

const (
	// clockSlack is how far in the future a window may end, for a caller whose clock runs ahead. The job waits for it.
	clockSlack = 5 * time.Second
	// proposalTime is how long a proposed job keeps others out.
	proposalTime = 30 * time.Second
)

var (
	// ErrNoJob is the answer for a job that does not exist.
	ErrNoJob = errors.New("there is no such replay job")
	// ErrBusy refuses a second job for one webhook.
	ErrBusy = errors.New("another replay of this webhook is running")
)

func (c *Courier) checkWindow(from, to time.Time) error {
	switch {
	case !from.Before(to):
		return Refusal("the window is reversed or empty: from must be before to")
	case time.Until(to) > clockSlack:
		return Refusal("the window ends in the future: to must not be after the present time")
	case time.Since(from) > c.config.Retention:
		return Refusal(fmt.Sprintf("the window begins past retention: from must be within the last %s", c.config.Retention))
	}
	return nil
}

// Replay stores a job that sends a window again, and returns its id.
//
// Kafka has no compare-and-set, so a job is first proposed, and opened only if no rival shows afterwards. Of two that
// race, at least one sees the other.
func (c *Courier) Replay(ctx context.Context, webhookID string, from, to time.Time) (string, error) {
	if _, err := c.Get(ctx, webhookID); err != nil {
		return "", err
	}
	if err := c.checkWindow(from, to); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, proposalTime/2)
	defer cancel()
	id, t := webhooks.JobID(webhookID, strings.ToLower(rand.Text()[:16])), webhooks.Task{From: codecs.TimeOf(from), To: codecs.TimeOf(to)}
	for {
		contested, err := c.rivals(ctx, webhookID, id)
		next := webhooks.Proposed
		switch {
		case t.State != webhooks.Proposed && (contested || err != nil):
			if err == nil {
				err = pause(ctx, mathrand.N(100*time.Millisecond))
			}
			if err != nil {
				return "", err
			}
			continue
		case contested || err != nil:
			next = webhooks.Withdrawn
		case t.State == webhooks.Proposed:
			next = webhooks.Open
		}
		t.State = next
		if err := c.storeTask(ctx, id, t); err != nil || next == webhooks.Open {
			return id, err
		}
	}
}

// rivals reports whether another job is proposed for a webhook, and returns [ErrBusy] if one runs.
func (c *Courier) rivals(ctx context.Context, webhookID, own string) (proposed bool, err error) {
	var busy error
	err = c.scanTasks(ctx, webhooks.JobID(webhookID, ""), func(id string, t webhooks.Task) {
		if t.State.Running() {
			busy = fmt.Errorf("%w: %s", ErrBusy, id)
		}
		proposed = proposed || id != own && t.State == webhooks.Proposed && after(t.Heartbeat, proposalTime) > now()
	})
	return proposed, errors.Join(err, busy)
}

func (c *Courier) scanTasks(ctx context.Context, prefix string, visit func(id string, t webhooks.Task)) error {
	if err := c.work.pass(ctx, time.Now()); err != nil {
		return err
	}
	return c.tasks.Scan(prefix, "", func(id string, t webhooks.Task) bool { visit(id, t); return true })
}

// Job returns a replay job as of its latest heartbeat.
func (c *Courier) Job(ctx context.Context, id string) (webhooks.Task, error) {
	if err := c.work.pass(ctx, time.Now()); err != nil {
		return webhooks.Task{}, err
	}
	t, err := c.tasks.Get(id)
	if err == nil && !t.State.Running() && t.State != webhooks.Completed && t.State != webhooks.Failed {
		err = ErrNoJob
	}
	return t, err
}

// Tasks returns a webhook's live delivery, under its own id, and its jobs.
func (c *Courier) Tasks(ctx context.Context, webhookID string) (map[string]webhooks.Task, error) {
	if _, err := c.Get(ctx, webhookID); err != nil {
		return nil, err
	}
	tasks := map[string]webhooks.Task{}
	return tasks, c.scanTasks(ctx, webhookID, func(id string, t webhooks.Task) { tasks[id] = t }) // Ids have one length.
}
