package delivery

import (
	"context"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/webhooks"
	"github.com/freshetfeed/freshet/topology"
)

const (
	// lease is how long a worker goes on without word that this instance still owns its task. It is shorter than the
	// time after which Kafka gives a silent instance's partitions to another.
	lease = 4 * webhooks.TendEvery
	// roundTime is how long a worker starts requests before it stores its progress and looks at the subscription again.
	roundTime = time.Second
	// maxRecent is how many attempts a task remembers.
	maxRecent = 20
	// maxOfferedBytes bounds the entries that wait in memory for a worker. Beyond it, the worker reads the log.
	maxOfferedBytes = 256 << 10
)

var errOutranked = errors.New("another worker has claimed the task")

// worker runs one task on a goroutine of its own, so no endpoint waits for another.
type worker struct {
	*Courier
	id, webhookID string
	task          webhooks.Task
	cancel        context.CancelFunc
	lease         *time.Timer
	wake          chan struct{}

	// Guarded by Courier.mu.
	last         int64            // the offset of the webhook's newest entry
	offered      []webhooks.Entry // all its entries after the offset offeredAfter
	offeredAfter int64
	offeredBytes int
	resting      bool        // it has dealt with last, and stored that
	restUntil    codecs.Time // 0 if it waits for nothing
}

// keep returns a task's worker with its lease renewed, or nil once the courier is closed. The caller holds mu.
func (c *Courier) keep(id string) *worker {
	if w := c.workers[id]; w != nil {
		w.lease.Reset(lease)
		return w
	}
	if c.life.Err() != nil {
		return nil
	}
	ctx, cancel := context.WithCancel(c.life)
	w := &worker{Courier: c, id: id, cancel: cancel, lease: time.AfterFunc(lease, cancel), wake: make(chan struct{}, 1), last: -1, offeredAfter: -1}
	c.workers[id] = w
	c.running.Go(func() {
		// Whatever stops it, the next call of Tend starts another from the checkpoint.
		if err := w.run(ctx); err != nil && ctx.Err() == nil && !errors.Is(err, errOutranked) {
			c.logger.Warn("webhook delivery is interrupted", "task", id, "error", err)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		w.retire()
	})
	return w
}

func (w *worker) retire() {
	w.cancel()
	w.lease.Stop()
	if w.workers[w.id] == w {
		delete(w.workers, w.id)
	}
}

// learn notes the newest entry. Unless it is offered too, the offers no longer reach up to it.
func (w *worker) learn(last int64) {
	if w.last != last {
		w.last, w.offered, w.offeredAfter, w.offeredBytes = last, nil, last, 0
		w.rouse()
	}
}

func (w *worker) rouse() {
	w.resting = false
	topology.Notify(w.wake)
}

func sizeOf(e *codecs.Event) int {
	return 512 + len(e.Content) + len(e.Meta) + 8*len(e.Embedding) + 32*len(e.Tags)
}

// Offer implements [webhooks.Courier].
func (c *Courier) Offer(entry webhooks.Entry, previous int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := c.keep(entry.Key)
	if w == nil {
		return
	}
	w.learn(previous)
	if w.offeredBytes > maxOfferedBytes {
		w.learn(entry.Offset)
		return
	}
	w.last, w.offered, w.offeredBytes = entry.Offset, append(w.offered, entry), w.offeredBytes+sizeOf(&entry.Value)
	w.rouse()
}

// Tend implements [webhooks.Courier]. A worker with nothing to do for a while is retired, so that only a timer waits.
func (c *Courier) Tend(task string, last int64) (again time.Duration, more bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if w := c.keep(task); w != nil {
		w.learn(last)
		if rest := time.Until(w.restUntil.Time()); w.resting && (w.restUntil == 0 || rest > lease) {
			w.retire()
			return rest, w.restUntil != 0
		}
	}
	return webhooks.TendEvery, true
}

// run claims the task as its latest checkpoint has it, and works on it.
func (w *worker) run(ctx context.Context) (err error) {
	began := time.Now()
	if err := errors.Join(w.work.pass(ctx, began), w.registry.pass(ctx, began)); err != nil {
		return err
	}
	if w.task, err = w.tasks.Get(w.id); err != nil {
		return err
	}
	w.task.Claims, w.task.Worker = w.task.Claims+1, rand.Text()[:10]
	var job bool
	w.webhookID, job = webhooks.WebhookOf(w.id)
	if job {
		return w.replay(ctx)
	}
	return (&live{worker: w}).deliver(ctx)
}

// beginRound returns the subscription as it is now, once the views are fresh enough to decide what may be sent.
func (w *worker) beginRound(ctx context.Context) (*webhooks.Subscription, error) {
	if err := errors.Join(ctx.Err(), w.visibility.pass(ctx, time.Now().Add(-roundTime))); err != nil {
		return nil, err
	}
	stored, err := w.tasks.Get(w.id)
	if err != nil {
		return nil, err
	}
	if stored.Outranks(&w.task) {
		return nil, errOutranked
	}
	s, err := w.subscriptions.Get(w.webhookID)
	return &s, err
}

// checkpoint stores the task, which is also the worker's heartbeat. It still does so while the worker is being stopped.
func (w *worker) checkpoint(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lease/2)
	defer cancel()
	return w.storeTask(ctx, w.id, w.task)
}

func (c *Courier) storeTask(ctx context.Context, id string, t webhooks.Task) error {
	t.Heartbeat = now()
	return webhooks.Checkpoints.Publish(ctx, c.host, topology.Record[webhooks.Task]{Key: id, Value: t})
}

// attempt sends what may still be shown of an entry. If that is nothing, the outcome is zero.
func (w *worker) attempt(s *webhooks.Subscription, entry webhooks.Entry) (o outcome, err error) {
	standing, err := w.Standing(entry.Value)
	if err != nil {
		return o, err
	}
	var shown bool
	entry.Value, shown = s.Current.Rules.Disclose(entry.Value, standing)
	if shown {
		o = w.send(w.requests, s, Activity(entry))
		o.ActivityID = entry.Value.ActivityID
	}
	return o, nil
}

// note adds an outcome to the task's figures.
func (w *worker) note(o outcome) {
	t := &w.task
	if o.At == 0 {
		return
	}
	t.Recent, t.NotBefore = append(t.Recent[max(len(t.Recent)+1-maxRecent, 0):], o.Attempt), max(t.NotBefore, o.notBefore)
	if !o.failed() && o.ActivityID != "" {
		t.Delivered++
	}
}

// backoff returns the pause after some failed attempts: a second, doubling to an hour, less up to a fifth at random.
func backoff(attempts int) time.Duration {
	d := min(time.Second<<min(attempts-1, 12), time.Hour)
	return d - mathrand.N(d/5)
}
