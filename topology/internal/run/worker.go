package run

import (
	"sync"
	"time"

	"github.com/freshetfeed/freshet/topology/internal/broker"
	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/store"
	"github.com/freshetfeed/freshet/topology/internal/task"
	"github.com/freshetfeed/freshet/topology/internal/wait"
)

// worker is the goroutine that feeds one task from Kafka.
type worker struct {
	*task.Task
	session   *session
	inbox     inbox
	followers map[broker.Partition]*store.Follower // of joined tables
	lookups   []*graph.Plan                        // the keepers of looked-up tables
	offers    chan []task.Gate
	replays   chan *replayRequest
	done      chan struct{}
}

func (w *worker) loop() {
	defer close(w.done)
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	var batch []*graph.Message
	if err := w.Wipe(w.session.reset); err != nil {
		w.session.fail(err)
		return
	}
	for {
		var err error
		select {
		case <-w.Life.Done():
			return
		case <-w.inbox.filled:
		case <-alarm.C:
		case gates := <-w.offers:
			w.Offer(gates)
		case request := <-w.replays:
			err = w.replay(request.letters)
			request.done <- err
		}
		batch = w.inbox.swap(batch)
		if err == nil {
			err = w.work(batch)
		}
		clear(batch)
		batch = batch[:0]
		if err != nil {
			if w.Life.Err() == nil {
				w.session.fail(err)
			}
			return
		}
		if len(w.inbox.filled) == 0 {
			w.flushSoon()
		}
		if next, set := w.NextTimer(); set {
			alarm.Reset(time.Until(next))
		}
	}
}

// flushSoon asks for a commit without waiting for the epoch to grow, so that batching costs no latency at low load.
func (w *worker) flushSoon() { w.CommitSoon(&w.session.runtime.stateOf(w.Plan).awaited) }

func (w *worker) work(batch []*graph.Message) error {
	if len(batch) > 0 {
		if err := w.awaitOthers(); err != nil {
			return err
		}
	}
	if w.Plan.Delivery == graph.AtMostOnce && len(batch) > 0 {
		if err := w.awaitCommit(w.Claim(batch)); err != nil {
			return err
		}
	}
	return w.finishBatch(batch)
}

// finishBatch handles a batch, however many tries that takes.
func (w *worker) finishBatch(batch []*graph.Message) error {
	var since time.Time
	defer func() {
		if !since.IsZero() {
			w.session.runtime.held.Delete(w)
		}
	}()
	for {
		if err := w.awaitTables(); err != nil {
			return err
		}
		var err error
		batch, err = w.Step(batch)
		if err == nil || task.IsFatal(err) {
			return err
		}
		w.session.runtime.tasks.CountersOf(w.Plan).Retried.Add(1)
		if w.Failures == 1 || since.IsZero() {
			since = time.Now()
		}
		w.session.runtime.held.Store(w, hold{w.Plan, w.Partition, since, err})
		if w.Failures&(w.Failures-1) == 0 { // At each power of two, so that a long outage does not flood the log.
			w.session.log.Warn("holding the partition and trying again", "partition", w.Partition, "attempts", w.Failures, "error", err)
		}
		w.flushSoon()
		if !wait.Sleep(w.Life, wait.Retry.Pause(w.Failures)) {
			return err
		}
	}
}

// awaitTables waits until joined and looked-up tables hold all that was committed before the batch in hand. goka follows
// them at their own pace.
func (w *worker) awaitTables() error {
	for _, keeper := range w.lookups {
		if err := w.session.runtime.awaitReplica(w.Life, keeper, w.session.runtime.stateOf(keeper).reset.Load()); err != nil {
			return err
		}
	}
	return w.session.runtime.awaitFollowers(w.Life, w.followers)
}

// awaitCommit waits until one of the task's epochs has committed.
func (w *worker) awaitCommit(epoch uint64) error {
	return wait.Poll(w.Life, func() (bool, error) { return w.HasStored(epoch), nil })
}

// inbox is the bounded queue between a partition's claims and its worker. While it is full, sarama stops fetching for
// the partition; heartbeats go on.
type inbox struct {
	mu       sync.Mutex
	room     sync.Cond
	messages []*graph.Message
	load     task.Load
	limit    task.Load
	closed   bool
	filled   chan struct{}
}

func (in *inbox) init(limit task.Load) {
	in.room.L = &in.mu
	in.limit = limit
	in.filled = make(chan struct{}, 1)
}

// put adds a record, and those that wait behind it, as far as there is room. It reports false once the inbox is closed.
func (in *inbox) put(m *graph.Message, more <-chan *graph.Message) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	for in.load.Reaches(in.limit) && !in.closed {
		in.room.Wait()
	}
	for m != nil && !in.closed {
		in.messages = append(in.messages, m)
		in.load.Add(broker.Record{Key: m.Key, Value: m.Value, Headers: m.Headers}.Size())
		m = nil
		if len(more) > 0 && !in.load.Reaches(in.limit) {
			m = <-more
		}
	}
	wait.Notify(in.filled)
	return !in.closed
}

// swap takes what has come, and leaves an empty slice to fill.
func (in *inbox) swap(empty []*graph.Message) []*graph.Message {
	in.mu.Lock()
	defer in.mu.Unlock()
	taken := in.messages
	in.messages, in.load = empty, task.Load{}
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

// awaitOthers does the waiting of topology.After, for as long as it takes.
func (w *worker) awaitOthers() error {
	for failures := 0; len(w.Plan.After) > 0; failures++ {
		err := w.session.runtime.await(w.Life, w.Plan.WaitsFor)
		if err == nil || !wait.Sleep(w.Life, wait.Retry.Pause(failures)) {
			return err
		}
	}
	return nil
}
