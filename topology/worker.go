package topology

import (
	"errors"
	"sync"
	"time"

	"github.com/freshetfeed/freshet/topology/internal/broker"
	"github.com/freshetfeed/freshet/topology/internal/store"
	"github.com/freshetfeed/freshet/topology/internal/wait"
)

// worker is the goroutine that feeds one task from Kafka.
type worker struct {
	*task
	session   *session
	inbox     inbox
	followers map[broker.Partition]*store.Follower // of joined tables
	replicas  []*plan                              // the keepers of looked-up tables
	offers    chan []gate
	trips     chan *trip
	done      chan struct{}
}

func (w *worker) run() {
	defer close(w.done)
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	var batch []*message
	if err := w.wipe(w.session.run); err != nil {
		w.session.fail(err)
		return
	}
	for {
		var err error
		select {
		case <-w.life.Done():
			return
		case <-w.inbox.filled:
		case <-alarm.C:
		case gates := <-w.offers:
			w.offer(gates)
		case trip := <-w.trips:
			err = w.travel(trip.errands)
			trip.done <- err
		}
		if batch = w.inbox.swap(batch); err == nil {
			err = w.work(batch)
		}
		if batch = emptied(batch); err != nil {
			if w.life.Err() == nil {
				w.session.fail(err)
			}
			return
		}
		if len(w.inbox.filled) == 0 {
			w.flushSoon()
		}
		if next := w.clocks[ProcessingTime].next; next != never {
			alarm.Reset(time.Until(time.UnixMicro(next)))
		}
	}
}

// flushSoon asks for a commit without waiting for the epoch to grow, so that batching costs no latency at low load.
// Offsets alone matter only to a sync.
func (w *worker) flushSoon() {
	w.outbox.mu.Lock()
	defer w.outbox.mu.Unlock()
	switch {
	case !w.outbox.dirty:
	case w.plan.awaited.Load() > 0:
		w.outbox.ready(atOnce)
	case w.outbox.open.load.records > 0 && !w.plan.relaxed:
		w.outbox.ready(whenAllowed)
	}
}

func (w *worker) work(batch []*message) error {
	if len(batch) > 0 {
		if err := w.awaitOthers(); err != nil {
			return err
		}
	}
	if w.plan.delivery == AtMostOnce && len(batch) > 0 {
		if err := w.claim(batch); err != nil {
			return err
		}
	}
	return w.finishBatch(batch)
}

// finishBatch handles a batch, however many tries that takes.
func (w *worker) finishBatch(batch []*message) error {
	var since time.Time
	defer func() {
		if !since.IsZero() {
			w.session.runtime.held.Delete(w)
		}
	}()
	for {
		if err := w.align(); err != nil {
			return err
		}
		var err error
		if batch, err = w.step(batch); err == nil || errors.As(err, new(fatal)) {
			return err
		}
		w.plan.retried.Add(1)
		if w.failures == 1 || since.IsZero() {
			since = time.Now()
		}
		w.session.runtime.held.Store(w, hold{w.plan, w.partition, since, err})
		if w.failures&(w.failures-1) == 0 { // At each power of two, so that a long outage does not flood the log.
			w.session.log.Warn("holding the partition and trying again", "partition", w.partition, "attempts", w.failures, "error", err)
		}
		w.flushSoon()
		if !wait.Sleep(w.life, wait.Retry.Pause(w.failures)) {
			return err
		}
	}
}

// align waits until joined and looked-up tables hold all that was committed before the batch in hand. goka follows
// them at their own pace.
func (w *worker) align() error {
	for _, keeper := range w.replicas {
		if err := w.session.runtime.awaitReplica(w.life, keeper, keeper.run.Load()); err != nil {
			return err
		}
	}
	return w.session.runtime.awaitFollowers(w.life, w.followers)
}

// claim waits until the offsets after a batch are committed.
func (w *worker) claim(batch []*message) error {
	return w.awaitCommit(func() {
		for _, m := range batch {
			index, _ := w.plan.source(m.Topic)
			w.outbox.progress[index].claimed = m.Offset + 1
		}
	})
}

// awaitCommit waits until all that the task has done is committed, with what mark does to its progress.
func (w *worker) awaitCommit(mark func()) error {
	var epoch uint64
	w.keep(func() {
		mark()
		epoch = w.outbox.open.number
	})
	w.outbox.ready(atOnce)
	return wait.Poll(w.life, func() (bool, error) { return w.state.stored.Load() >= epoch, nil })
}

// inbox is the bounded queue between a partition's claims and its worker. While it is full, sarama stops fetching for
// the partition; heartbeats go on.
type inbox struct {
	mu       sync.Mutex
	room     sync.Cond
	messages []*message
	load     load
	limit    load
	closed   bool
	filled   chan struct{}
}

func (in *inbox) init(limit load) {
	in.room.L, in.limit, in.filled = &in.mu, limit, make(chan struct{}, 1)
}

// put adds a record, and those that wait behind it, as far as there is room. It reports false once the inbox is closed.
func (in *inbox) put(m *message, more <-chan *message) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	for in.load.reaches(in.limit) && !in.closed {
		in.room.Wait()
	}
	for m != nil && !in.closed {
		in.messages = append(in.messages, m)
		in.load.add(broker.Record{Key: m.Key, Value: m.Value, Headers: m.Headers}.Size())
		if m = nil; len(more) > 0 && !in.load.reaches(in.limit) {
			m = <-more
		}
	}
	wait.Notify(in.filled)
	return !in.closed
}

// swap takes what has come, and leaves an empty slice to fill.
func (in *inbox) swap(empty []*message) []*message {
	in.mu.Lock()
	defer in.mu.Unlock()
	taken := in.messages
	in.messages, in.load = empty, load{}
	in.room.Broadcast()
	return taken
}

func (in *inbox) waiting() int64 {
	in.mu.Lock()
	defer in.mu.Unlock()
	return int64(len(in.messages))
}

func (in *inbox) close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed = true
	in.room.Broadcast()
}
