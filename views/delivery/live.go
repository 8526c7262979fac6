package delivery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/webhooks"
)

const (
	// maxRetries bounds a task's list of failed entries. While it is full, newer entries wait in the log.
	maxRetries = 1000
	// shunnedAfter is the number of failures, with others succeeding meanwhile, after which an entry may be given up to
	// make room in that list.
	shunnedAfter = 8
	// retriesPerRound bounds the failed entries that one round reads back.
	retriesPerRound = 128
	// maxQueueBytes bounds what a worker that is behind reads from the log at once.
	maxQueueBytes = 8 << 20
)

// live delivers a webhook's new entries and retries its failed ones. It works in rounds: choose, send, store progress.
// An entry is behind the stored offset only if it was delivered or is in the stored list of retries.
type live struct {
	*worker
	queue []webhooks.Entry // the entries from task.Next up to the offset read
	read  int64
}

func (l *live) deliver(ctx context.Context) (err error) {
	t := &l.task
	if t.Next > 0 && time.Since(t.Through.Time()) > l.config.Retention {
		// Embedded Kafka numbers a partition from 0 again once all its records have expired.
		if t.Next, err = l.Log.OffsetAt(ctx, l.host, l.id, t.Through.Time().Add(time.Millisecond)); err != nil {
			return err
		}
		t.Retries = nil
	}
	for l.read = t.Next; err == nil; {
		var worked bool
		if worked, err = l.round(ctx); worked {
			err = errors.Join(err, l.checkpoint(ctx))
		} else if err == nil {
			err = l.rest(ctx)
		}
	}
	return err
}

// round reports whether it changed the task.
func (l *live) round(ctx context.Context) (worked bool, err error) {
	s, err := l.beginRound(ctx)
	if err != nil {
		return false, err
	}
	t := &l.task
	if !l.serves(s) {
		return l.passOver(ctx)
	}
	if t.NotBefore > now() {
		return false, nil
	}
	waiting := len(t.Retries)
	batch, err := l.dueRetries(ctx)
	if err == nil && len(l.queue) == 0 && l.room() > 0 {
		err = l.refill(ctx)
	}
	if err != nil {
		return false, err
	}
	retried := len(batch)
	batch = append(batch, l.queue[:min(len(l.queue), l.room())]...)
	outcomes, err := l.sendAll(ctx, s, batch)
	var disable string
	for i, o := range outcomes {
		l.record(batch[i], o)
		if i >= retried {
			t.Next, t.Through, l.queue = batch[i].Offset+1, codecs.TimeOf(batch[i].Timestamp), l.queue[1:]
		}
		if o.gone() {
			disable = "the endpoint answered 410"
		}
	}
	if disable == "" && len(outcomes) > 0 && t.FailingSince != 0 && after(t.FailingSince, l.config.GiveUp) <= t.Recent[len(t.Recent)-1].At {
		disable = fmt.Sprintf("the endpoint failed for %s", l.config.GiveUp)
	}
	if disable != "" {
		l.logger.Warn("a webhook is disabled", "webhook", l.id, "cause", disable)
		s.Disabled = disable
		err = errors.Join(err, l.store(ctx, s, webhooks.Status))
	}
	return len(outcomes) > 0 || len(t.Retries) != waiting, err
}

// passOver leaves all that is waiting to a replay, unless the webhook was enabled, or moved here, before the newest entry was logged.
func (l *live) passOver(ctx context.Context) (changed bool, _ error) {
	l.mu.Lock()
	last := l.last
	l.mu.Unlock()
	if s, err := l.Get(ctx, l.id); !errors.Is(err, ErrNoWebhook) && (err != nil || l.serves(s)) {
		return false, err
	}
	t := &l.task
	changed = t.Next <= last || len(t.Retries) > 0 || t.FailingSince != 0
	if t.Next <= last {
		t.Next, t.Through = last+1, now()
	}
	t.Retries, t.FailingSince, t.NotBefore, l.queue, l.read = nil, 0, 0, nil, t.Next
	return changed, nil
}

// room returns how many new entries may fail without overflowing the list of retries.
func (l *live) room() int {
	room := maxRetries
	for _, r := range l.task.Retries {
		if !r.Shunned {
			room--
		}
	}
	return max(room, 0)
}

// refill takes the next entries: those that were offered if they follow on, and otherwise from the log.
func (l *live) refill(ctx context.Context) error {
	l.mu.Lock()
	last, offered, followsOn := l.last, l.offered, l.offeredAfter < l.read
	l.offered, l.offeredAfter, l.offeredBytes = nil, last, 0
	l.mu.Unlock()
	if followsOn {
		l.queue = slices.DeleteFunc(offered, func(e webhooks.Entry) bool { return e.Offset < l.read })
	} else {
		size := 0
		for entry, err := range l.Log.ReadKey(ctx, l.host, l.id, l.read, last+1) {
			if err != nil {
				return err
			}
			l.queue, size = append(l.queue, entry), size+sizeOf(&entry.Value)
			if size > maxQueueBytes {
				last = entry.Offset
				break
			}
		}
	}
	l.read = max(l.read, last+1)
	return nil
}

// dueRetries reads back the failed entries whose time has come, and forgets those that have expired from the log.
func (l *live) dueRetries(ctx context.Context) (entries []webhooks.Entry, _ error) {
	var due []int64
	for _, r := range l.task.Retries {
		if len(due) < retriesPerRound && r.Due <= now() {
			due = append(due, r.Offset)
		}
	}
	const near = 4096 // offsets, which cost less to read past than to seek over
	found := map[int64]bool{}
	for rest := due; len(rest) > 0; {
		n, _ := slices.BinarySearch(rest, rest[0]+near)
		for entry, err := range l.Log.ReadKey(ctx, l.host, l.id, rest[0], rest[n-1]+1) {
			if err != nil {
				return nil, err
			}
			if slices.Contains(rest[:n], entry.Offset) {
				entries, found[entry.Offset] = append(entries, entry), true
			}
		}
		rest = rest[n:]
	}
	l.task.Retries = slices.DeleteFunc(l.task.Retries, func(r webhooks.Retry) bool { return !found[r.Offset] && slices.Contains(due, r.Offset) })
	return entries, nil
}

// sendAll returns the outcomes of the first entries: as many as it began before the round ended or the endpoint asked
// for a pause.
func (l *live) sendAll(ctx context.Context, s *webhooks.Subscription, batch []webhooks.Entry) ([]outcome, error) {
	ctx, end := context.WithTimeout(ctx, roundTime)
	defer end()
	outcomes, errs := make([]outcome, len(batch)), make([]error, len(batch))
	var begun atomic.Int64
	var senders sync.WaitGroup
	for range min(l.config.Concurrency, len(batch)) {
		senders.Go(func() {
			for ctx.Err() == nil {
				i := begun.Add(1) - 1
				if i >= int64(len(batch)) {
					return
				}
				outcomes[i], errs[i] = l.attempt(s, batch[i])
				if errs[i] != nil || outcomes[i].notBefore != 0 || outcomes[i].gone() {
					end()
				}
			}
		})
	}
	senders.Wait()
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return outcomes[:i], errs[i]
	}
	return outcomes[:min(begun.Load(), int64(len(batch)))], nil
}

// record notes an outcome, and adds its entry to the retries or takes it out.
func (l *live) record(entry webhooks.Entry, o outcome) {
	t := &l.task
	l.note(o)
	i, listed := slices.BinarySearchFunc(t.Retries, entry.Offset, func(r webhooks.Retry, offset int64) int { return int(r.Offset - offset) })
	if !o.failed() {
		if o.At != 0 {
			t.FailingSince, t.Succeeded = 0, o.At
		}
		if listed {
			t.Retries = slices.Delete(t.Retries, i, i+1)
		}
		return
	}
	if t.FailingSince == 0 {
		t.FailingSince = o.At
	}
	if !listed {
		t.Retries = slices.Insert(t.Retries, i, webhooks.Retry{Offset: entry.Offset, First: o.At})
	}
	r := &t.Retries[i]
	r.Attempts++
	r.Due, r.Shunned = after(now(), backoff(r.Attempts)), r.Attempts >= shunnedAfter && t.Succeeded > r.First
	if o.At < after(r.First, l.config.GiveUp) {
		if len(t.Retries) <= maxRetries {
			return
		}
		if i = slices.IndexFunc(t.Retries, func(r webhooks.Retry) bool { return r.Shunned }); i < 0 {
			return
		}
	}
	t.Retries = slices.Delete(t.Retries, i, i+1)
}

// rest waits until there is a new entry, a retry is due, or a pause that the endpoint asked for is over.
func (l *live) rest(ctx context.Context) error {
	t := &l.task
	var until codecs.Time
	for _, r := range t.Retries {
		if until == 0 || r.Due < until {
			until = r.Due
		}
	}
	l.mu.Lock()
	if unsent := len(l.queue) > 0 || l.read <= l.last; unsent && l.room() > 0 {
		until = now()
	}
	if until != 0 {
		until = max(until, t.NotBefore)
	}
	l.resting, l.restUntil = true, until
	l.mu.Unlock()
	var due <-chan time.Time
	if until != 0 {
		due = time.After(time.Until(until.Time()))
	}
	select {
	case <-ctx.Done():
	case <-due:
	case <-l.wake:
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.resting = false
	return ctx.Err()
}
