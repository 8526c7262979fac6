package topology

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"time"

	"github.com/freshetfeed/freshet/topology/internal/store"
)

// task runs one group's handlers for one partition. It does no I/O but reading its stores and never sleeps, so the
// runtime and the test driver run the same code.
type task struct {
	plan      *plan
	partition int32
	life      context.Context // ends when the partition is taken away
	now       func() time.Time
	copies    map[string]tableCopy // joined and looked-up tables, by name
	hangs     map[unit]int
	memos     map[any]any // what each Memo remembers
	peers     int         // how many tasks of the group this instance runs

	limits limits

	ctx     Context
	state   state
	outbox  outbox
	watch   watch
	scratch []byte
	arena   arena

	clocks    [2]clock // by Domain
	scheduled bool     // the calls of [Once] have been
	watermark int64
	gates     []gate      // by source
	heard     []time.Time // when each source last gave a record

	failing  unit // what failed last, if failures > 0
	failures int
	written  map[*message]bool // the records of a sink's batch that need no further try
	broken   error

	errands map[*message]int64 // while the batch in hand is of dead letters, their ids
	horizon int64              // the first window that is worth auditing
	ledger  ledger             // only the committer uses it
}

// unit names one record or one timer.
type unit struct {
	topic     string
	partition int32
	offset    int64
	timer     string
}

func unitOf(m *message) unit { return unit{topic: m.Topic, partition: m.Partition, offset: m.Offset} }

// fatal ends a task: its local state can no longer be trusted. Any other error from step means "try again later".
type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

func newTask(life context.Context, p *plan, partition int32, db *store.DB, from []progress, now func() time.Time) *task {
	t := &task{plan: p, partition: partition, life: life, now: now, watermark: noTime, scratch: []byte{}, written: map[*message]bool{}, memos: map[any]any{}}
	t.ctx.task = t
	t.peers = int(p.partitions)
	t.limits = p.limits(func(string) int { return math.MaxInt })
	if from[0].ledger != nil {
		t.ledger = *from[0].ledger
	}
	t.watch.timeout = p.timeout
	t.state.db, t.state.buffer = db, make([]byte, 0, 4<<10)
	for _, table := range p.tables {
		t.state.spaces = append(t.state.spaces, &space{table: table, keyspace: keyspaceOf(p.name, table.name), entries: map[string]*entry{}})
	}
	t.outbox.room.L = &t.outbox.mu
	t.outbox.open, t.outbox.progress, t.outbox.crossed = t.newEpoch(1), from, make([]int64, len(from))
	t.outbox.limit, t.outbox.ready = load{math.MaxInt, math.MaxInt}, func(haste) {}
	for domain := range t.clocks {
		t.clocks[domain] = clock{next: never}
		if t.state.space(timerTables[domain]) != nil {
			t.clocks[domain].next = noTime
		}
	}
	t.gates, t.heard = make([]gate, len(from)), make([]time.Time, len(from))
	for i := range t.heard {
		t.heard[i] = now()
	}
	t.raiseWatermark()
	return t
}

// step fires the timers that are due and handles records in order. It returns those that it has not finished; they
// must be at the front of the next call.
func (t *task) step(records []*message) (rest []*message, err error) {
	now := t.now()
	t.horizon = windowOf(now.Add(-AuditHorizon))
	if t.plan.sink {
		return t.flush(records)
	}
	if !t.scheduled {
		if err := t.scheduleOnce(now); err != nil {
			return records, err
		}
	}
	for n := 0; ; n++ {
		if n%256 == 0 && t.state.db != nil {
			t.state.tidy()
		}
		// A record that has failed holds the whole partition, timers included.
		if t.failures == 0 || t.failing.timer != "" {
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

func (t *task) handle(m *message, now time.Time) error {
	index, from := t.plan.source(m.Topic)
	in, key := from.match(m)
	handled := false
	if in != nil {
		t.ctx.begin(m, key, m.Timestamp.UnixMicro())
		t.ctx.deleted = m.Value == nil && in.stream.deletable
		var err error
		if handled, err = t.attempt(unitOf(m), func() error { return in.handle(&t.ctx, m.Value) }); err != nil {
			return err
		}
	}
	t.keep(func() {
		t.pass(index, m)
		if t.plan.timed && handled && !t.ctx.deleted { // A deletion has no value to give an event time.
			t.observe(index, in.stream, now)
		}
	})
	return nil
}

// maxHangs is how often a processor's record may hang before it is given up.
const maxHangs = 2

// attempt calls a handler once and settles the outcome. With a nil error the unit is finished, by the handler or, if
// handled is false, by a dead letter, and its effects are staged.
func (t *task) attempt(u unit, handler func() error) (handled bool, err error) {
	if len(t.hangs) > 0 && t.hangs[u] >= maxHangs {
		t.failures = t.hangs[u] - 1
		err = Permanent(fmt.Errorf("the handler did not return within %s", t.plan.timeout))
	} else if err = t.call(u, handler); err == nil {
		t.failures = 0
		return true, nil
	}
	if errors.As(err, new(fatal)) {
		return false, err
	}
	t.state.rollBack()
	clear(t.memos)
	t.ctx.emitted = t.ctx.emitted[:0]
	t.failing = u
	if !IsPermanent(err) && t.plan.delivery != AtMostOnce {
		t.failures++
		return false, err
	}
	t.giveUp(t.ctx.message, err)
	t.failures = 0
	return false, nil
}

// call runs user code under the watchdog and turns its panics into permanent errors.
func (t *task) call(u unit, handler func() error) (err error) {
	if t.watch.stopped.Load() {
		return fatal{context.Canceled}
	}
	c := &t.ctx
	c.err = nil
	turn := t.watch.enter(u)
	defer func() {
		if cause := recover(); cause != nil {
			err = Permanent(fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
		}
		if c.std != nil {
			c.cancel()
			c.std = nil
		}
		switch {
		case !t.watch.leave(turn):
			err = fatal{errAbandoned}
		case t.broken != nil:
			err = fatal{t.broken}
		case c.err != nil:
			err = c.err
		}
		// A call that was cut short by a rebalance or shutdown says nothing about its record.
		if err != nil && t.life.Err() != nil {
			err = fatal{context.Cause(t.life)}
		}
	}()
	return handler()
}

func (t *task) storeFailed(err error) {
	if err != nil {
		t.broken = err
		t.ctx.fail(err)
	}
}

// giveUp stages a dead letter for a record, or for the running timer if there is none.
func (t *task) giveUp(m *message, cause error) {
	letter := DeadLetter{Partition: t.partition, Offset: -1, Key: []byte(t.ctx.key), Cause: cause.Error(), Attempts: t.failures + 1}
	if m != nil {
		letter.Topic, letter.Offset, letter.Key, letter.Value, letter.Headers = m.Topic, m.Offset, m.Key, m.Value, publicHeaders(m.Headers)
		letter.Timestamp = m.Timestamp.UTC()
	} else {
		_, letter.Timer, _ = splitTimerKey(t.failing.timer)
	}
	t.ctx.deadLetter(letter)
}
