package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"slices"
	"time"

	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/store"
)

// Task runs one group's handlers for one partition. It does no I/O but reading its stores and never sleeps, so the
// runtime and the test driver run the same code.
type Task struct {
	reset int64 // the number of the group's last reset

	Plan      *graph.Plan
	Partition int32
	Life      context.Context // ends when the partition is taken away
	now       func() time.Time
	shared    *Shared
	copies    map[string]Copy // joined and looked-up tables, by name
	hangs     map[Item]int
	memos     map[any]any // what each Memo remembers
	peers     int         // how many tasks of the group this instance runs

	limits limits

	ctx       Call
	state     state
	outbox    outbox
	stopwatch stopwatch
	scratch   []byte
	arena     arena

	clocks       [2]clock // by Domain
	scheduled    bool     // the calls of topology.Once have been scheduled
	watermark    int64
	gates        []Gate      // by source
	lastRecordAt []time.Time // when each source last gave a record

	failing  Item                    // what failed last, if Failures > 0
	Failures int                     // how often in a row
	written  map[*graph.Message]bool // the records of a sink's batch that need no further try
	broken   error                   // the failure of a store

	replaying map[*graph.Message]int64 // while the batch in hand is of dead letters, their ids
	horizon   int64                    // the first window that is worth auditing
	ledger    Ledger                   // only the committer uses it
}

// Item names one record or one timer.
type Item struct {
	topic     string
	partition int32
	offset    int64
	timer     string
}

func itemOf(m *graph.Message) Item {
	return Item{topic: m.Topic, partition: m.Partition, offset: m.Offset}
}

// fatal ends a task: its local state can no longer be trusted. Any other error from Step means "try again later".
type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

// IsFatal reports whether an error of [Task.Step] ends the task.
func IsFatal(err error) bool { return errors.As(err, new(fatal)) }

// Setup is all that a task is given by its host.
type Setup struct {
	Life      context.Context // ends when the partition is taken away
	Now       func() time.Time
	Shared    *Shared
	Plan      *graph.Plan
	Partition int32
	From      []Progress      // where it begins, by source
	DB        *store.DB       // its own tables, restored; nil if it has none
	Copies    map[string]Copy // joined and looked-up tables, by name

	// The rest is optional.

	Peers      int                    // how many tasks of the group this instance runs; by default, all
	Room       func(topic string) int // the size of the largest record that a topic takes
	EpochLimit Load                   // at which handlers wait for a commit
	AskCommit  func(Urgency)          // tells the committer that there is something to commit
	Hangs      map[Item]int           // how often each record or timer has hung before
}

// New returns a task that stands where its last commit left it.
func New(setup Setup) *Task {
	p, from, now := setup.Plan, setup.From, setup.Now
	if setup.Room == nil {
		setup.Room = func(string) int { return math.MaxInt }
	}
	if setup.AskCommit == nil {
		setup.AskCommit = func(Urgency) {}
	}
	t := &Task{
		Plan: p, Partition: setup.Partition, Life: setup.Life, now: now, shared: setup.Shared, copies: setup.Copies, hangs: setup.Hangs,
		watermark: NoTime, scratch: []byte{}, written: map[*graph.Message]bool{}, memos: map[any]any{},
	}
	t.ctx.task = t
	t.peers = cmp.Or(setup.Peers, int(p.Partitions))
	t.limits = limitsOf(p, setup.Room)
	if from[0].Ledger != nil {
		t.ledger = *from[0].Ledger
	}
	t.stopwatch.timeout = p.Timeout
	t.state.db = setup.DB
	t.state.buffer = make([]byte, 0, 4<<10)
	for _, table := range p.Tables {
		t.state.spaces = append(t.state.spaces, &space{table: table, Keyspace: graph.KeyspaceOf(p.Name, table.Name), entries: map[string]*entry{}})
	}
	t.outbox.room.L = &t.outbox.mu
	t.outbox.open = t.newEpoch(1)
	t.outbox.progress = from
	t.outbox.skipped = make([]int64, len(from))
	t.outbox.limit = cmp.Or(setup.EpochLimit, Load{math.MaxInt, math.MaxInt})
	t.outbox.ready = setup.AskCommit
	for domain := range t.clocks {
		t.clocks[domain] = clock{next: never}
		if t.state.space(graph.TimerTables[domain]) != nil {
			t.clocks[domain].next = NoTime
		}
	}
	t.gates = make([]Gate, len(from))
	t.lastRecordAt = make([]time.Time, len(from))
	for i := range t.lastRecordAt {
		t.lastRecordAt[i] = now()
	}
	t.raiseWatermark()
	return t
}

// CommittedCopy returns a reader of what has been committed to one of the task's own tables.
func (t *Task) CommittedCopy(table *graph.Table) Copy {
	return Copy{t.state.db, t.Plan.Layout.Space(table)}
}

// SetReplaying says that the next batch holds the records of dead letters, and gives their ids. Finishing one then settles its
// letter, and moves no offset. nil ends that.
func (t *Task) SetReplaying(ids map[*graph.Message]int64) { t.replaying = ids }

// Stop lets no further handler begin, and releases one that waits for a commit. Any goroutine may call it.
func (t *Task) Stop() {
	t.stopwatch.stopped.Store(true)
	t.outbox.close()
}

// AbandonAfter gives up the running handler if earlier calls found the same one running at least this long ago. It is for a
// watchdog on another goroutine.
func (t *Task) AbandonAfter(limit time.Duration) bool { return t.stopwatch.abandonAfter(limit) }

// Abandoned returns the record or timer of the handler that has been abandoned.
func (t *Task) Abandoned() Item { return t.stopwatch.item }

// Step fires the timers that are due and handles records in order. It returns those that it has not finished; they
// must be at the front of the next call.
func (t *Task) Step(records []*graph.Message) (rest []*graph.Message, err error) {
	now := t.now()
	t.horizon = WindowOf(now.Add(-graph.AuditHorizon))
	if t.Plan.Sink {
		return t.stepSink(records)
	}
	if !t.scheduled {
		if err := t.scheduleOnce(now); err != nil {
			return records, err
		}
	}
	for n := 0; ; n++ {
		if n%256 == 0 && t.state.db != nil {
			t.state.dropStored()
		}
		// A record that has failed holds the whole partition, timers included.
		if t.Failures == 0 || t.failing.timer != "" {
			if n == len(records) {
				t.passGates(now)
			}
			if err := t.fireDue(now); err != nil {
				return records[n:], err
			}
		}
		if n == len(records) {
			return nil, nil
		}
		if err := t.handle(records[n], now); err != nil {
			return records[n:], err
		}
	}
}

func (t *Task) handle(m *graph.Message, now time.Time) error {
	index, from := t.Plan.Source(m.Topic)
	in, key := from.Match(m)
	handled := false
	if in != nil {
		t.ctx.begin(m, key, m.Timestamp.UnixMicro())
		t.ctx.deleted = m.Value == nil && in.Stream.Deletable
		var err error
		if handled, err = t.attempt(itemOf(m), func() error { return in.Handle(&t.ctx, m.Value) }); err != nil {
			return err
		}
	}
	t.addToEpoch(func() {
		t.finishRecord(index, m)
		if t.Plan.Timed && handled && !t.ctx.deleted { // A deletion has no value to give an event time.
			t.observe(index, in.Stream, now)
		}
	})
	return nil
}

// maxHangs is how often a processor's record may hang before it is given up.
const maxHangs = 2

// attempt calls a handler once and settles the outcome. With a nil error the item is finished, by the handler or, if
// handled is false, by a dead letter, and its effects are staged.
func (t *Task) attempt(item Item, handler func() error) (handled bool, err error) {
	if len(t.hangs) > 0 && t.hangs[item] >= maxHangs {
		t.Failures = t.hangs[item] - 1
		err = Permanent(fmt.Errorf("the handler did not return within %s", t.Plan.Timeout))
	} else if err = t.call(item, handler); err == nil {
		t.Failures = 0
		return true, nil
	}
	if IsFatal(err) {
		return false, err
	}
	t.state.rollBack()
	clear(t.memos)
	t.ctx.emitted = t.ctx.emitted[:0]
	t.failing = item
	if !IsPermanent(err) && t.Plan.Delivery != graph.AtMostOnce {
		t.Failures++
		return false, err
	}
	t.deadLetter(t.ctx.message, err)
	t.Failures = 0
	return false, nil
}

// call runs user code under the watchdog and turns its panics into permanent errors.
func (t *Task) call(item Item, handler func() error) (err error) {
	if t.stopwatch.stopped.Load() {
		return fatal{context.Canceled}
	}
	c := &t.ctx
	c.err = nil
	turn := t.stopwatch.enter(item)
	defer func() {
		if cause := recover(); cause != nil {
			err = Permanent(fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
		}
		if c.std != nil {
			c.cancel()
			c.std = nil
		}
		switch {
		case !t.stopwatch.leave(turn):
			err = fatal{ErrAbandoned}
		case t.broken != nil:
			err = fatal{t.broken}
		case c.err != nil:
			err = c.err
		}
		// A call that was cut short by a rebalance or shutdown says nothing about its record.
		if err != nil && t.Life.Err() != nil {
			err = fatal{context.Cause(t.Life)}
		}
	}()
	return handler()
}

func (t *Task) storeFailed(err error) {
	if err != nil {
		t.broken = err
		t.ctx.Fail(err)
	}
}

// deadLetter stages a dead letter for a record, or for the running timer if there is none.
func (t *Task) deadLetter(m *graph.Message, cause error) {
	letter := DeadLetter{Partition: t.Partition, Offset: -1, Key: []byte(t.ctx.Key), Cause: cause.Error(), Attempts: t.Failures + 1}
	if m != nil {
		letter.Topic, letter.Offset, letter.Key, letter.Value, letter.Headers = m.Topic, m.Offset, m.Key, m.Value, PublicHeaders(m.Headers)
		letter.Timestamp = m.Timestamp.UTC()
	} else {
		_, letter.Timer, _ = splitTimerKey(t.failing.timer)
	}
	t.ctx.deadLetter(letter)
}

// Wipe deletes all of the task's state, if that dates from before the reset of this number.
func (t *Task) Wipe(reset int64) error {
	t.reset = reset
	if !slices.ContainsFunc(t.outbox.progress, func(p Progress) bool { return p.Reset < reset }) {
		return nil
	}
	for _, sp := range t.state.spaces {
		err := Copy{t.state.db, sp.Keyspace}.Scan("", "", func(key string, _ []byte) bool {
			t.state.set(sp, key, nil, nil)
			t.addToEpoch(func() {})
			t.state.dropStored()
			return t.Life.Err() == nil
		})
		if err := errors.Join(err, t.Life.Err()); err != nil {
			return err
		}
	}
	t.addToEpoch(func() {
		t.outbox.open.partial = true
		for i := range t.outbox.progress {
			t.outbox.progress[i].Reset = reset
		}
	})
	return nil
}
