package delivery

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/webhooks"
	"github.com/freshetfeed/freshet/topology"
)

// Both regions log what is due to a webhook, and only its home delivers live. So what the other region receives while the
// home is down is in a log, and after a failover it knows whom an edit or a delete must be told to.

// Mirror returns the other region's delivery log, once all of that region's events that have been mirrored are in the
// inbox.
type Mirror func(ctx context.Context) (topology.Host, *topology.Stream[codecs.Event], error)

func (c *Courier) isHere(region string) bool {
	return region == "" || c.Region == "" || region == c.Region
}

// serves reports whether this region delivers a webhook live.
func (c *Courier) serves(s *webhooks.Subscription) bool {
	return s.Exists() && s.Disabled == "" && c.isHere(s.HomeRegion())
}

// TakeOver makes this region the home of some webhooks, or with nil of all. It returns those that had another.
func (c *Courier) TakeOver(ctx context.Context, ids []string) (moved []string, _ error) {
	wanted := map[string]bool{}
	for _, id := range ids {
		wanted[id] = true
	}
	var records []topology.Record[webhooks.Subscription]
	err := c.List(ctx, "", func(s webhooks.Subscription) bool {
		if (ids == nil || wanted[s.ID]) && !c.isHere(s.HomeRegion()) {
			s.Moved = c.Region
			moved, records = append(moved, s.ID), append(records, c.change(&s, webhooks.Home)...)
		}
		delete(wanted, s.ID)
		return true
	})
	if i := slices.IndexFunc(ids, func(id string) bool { return wanted[id] }); err == nil && i >= 0 {
		err = fmt.Errorf("%w: %.100q", ErrNoWebhook, ids[i])
	}
	if err != nil || len(moved) == 0 {
		return nil, err
	}
	return moved, c.publish(ctx, records)
}

// source is a delivery log, with the place of a job's offset in it.
type source struct {
	host topology.Host
	log  *topology.Stream[codecs.Event]
	next *int64
}

// logs returns this region's log, and the other's too if that has ever been the webhook's home.
func (j *job) logs(ctx context.Context) ([]source, error) {
	own := source{j.host, j.Log, &j.task.Next}
	if s := j.subscription; j.Mirror == nil || j.isHere(s.Born) && s.Moved == "" {
		return []source{own}, nil
	}
	host, log, err := j.Mirror(ctx)
	return []source{own, {host, log, &j.task.NextMirrored}}, err
}

type sourced struct {
	webhooks.Entry
	next *int64
}

func (s source) window(ctx context.Context, webhookID string, from, to time.Time) iter.Seq2[sourced, error] {
	return func(yield func(sourced, error) bool) {
		first, err := s.log.OffsetAt(ctx, s.host, webhookID, from)
		var end int64
		if err == nil {
			end, err = s.log.OffsetAt(ctx, s.host, webhookID, to)
		}
		if err != nil {
			yield(sourced{}, err)
			return
		}
		for entry, err := range s.log.ReadKey(ctx, s.host, webhookID, first, end) {
			if !yield(sourced{entry, s.next}, err) {
				return
			}
		}
	}
}

// readWindow merges a webhook's entries in some logs by when they were logged.
func readWindow(ctx context.Context, logs []source, webhookID string, from, to time.Time) iter.Seq2[sourced, error] {
	first := logs[0].window(ctx, webhookID, from, to)
	if len(logs) == 1 {
		return first
	}
	return func(yield func(sourced, error) bool) {
		pull, stop := iter.Pull2(readWindow(ctx, logs[1:], webhookID, from, to))
		defer stop()
		other, otherErr, more := pull()
		for entry, err := range first {
			for ; more && (otherErr != nil || other.Timestamp.Before(entry.Timestamp)); other, otherErr, more = pull() {
				if !yield(other, otherErr) {
					return
				}
			}
			if !yield(entry, err) {
				return
			}
		}
		for more && yield(other, otherErr) {
			other, otherErr, more = pull()
		}
	}
}
