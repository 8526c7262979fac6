package task

import (
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshetfeed/freshet/topology/internal/broker"
	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/store"
)

// Epoch is all that one task's handlers have done between two commits.
type Epoch struct {
	task     *Task
	number   uint64
	changes  []store.Change    // one for each key that changed
	records  []broker.Record   // the same for the changelog
	outputs  [][]broker.Record // by the plan's slots
	progress []Progress        // by the plan's sources
	consumed LedgerEntries
	partial  bool      // the task has left out or repeated a part of its inputs
	finished int       // records of the inputs
	oldest   time.Time // when the first of them was written
	Load
}

// Load measures pending work against a limit of the same kind.
type Load struct{ Records, Bytes int }

// Add counts one record.
func (l *Load) Add(bytes int) {
	l.Records++
	l.Bytes += bytes
}

// Reaches reports whether either of a limit's measures has been reached.
func (l Load) Reaches(limit Load) bool { return l.Records >= limit.Records || l.Bytes >= limit.Bytes }

// outbox is where a task and its committer meet. The task holds the lock only to add the effects of a handler that
// has finished, so a commit never waits behind a handler.
type outbox struct {
	mu       sync.Mutex
	room     sync.Cond
	open     *Epoch
	dirty    bool // the open epoch or progress has changed
	progress []Progress
	skipped  []int64 // by source: the end of the last gap that the task has reached
	limit    Load
	closed   bool
	// ready tells the committer that there is something to commit.
	ready func(Urgency)
}

// addToEpoch moves the effects of the call that has just ended to the open epoch, and lets update change the task's
// progress under the same lock. It waits while the epoch is full: that is the backpressure.
func (t *Task) addToEpoch(update func()) {
	o := &t.outbox
	o.mu.Lock()
	open := o.open
	for _, u := range t.state.staged {
		e := u.entry
		if e.epoch != open.number {
			e.epoch, e.change = open.number, int32(len(open.changes))
			open.changes = append(open.changes, store.Change{Key: e.raw})
			open.records = append(open.records, broker.Record{Key: t.arena.copy([]byte(e.raw))})
			open.Add(len(e.raw))
		}
		open.Bytes += len(e.value) - len(open.changes[e.change].Value)
		record := &open.records[e.change]
		open.changes[e.change].Value = e.value
		record.Value = e.value
		record.Headers = u.headers
	}
	for _, out := range t.ctx.emitted {
		open.outputs[out.slot] = append(open.outputs[out.slot], out.Record)
		open.Add(out.Size())
	}
	t.state.staged = t.state.staged[:0]
	t.ctx.emitted = t.ctx.emitted[:0]
	update()
	if !o.dirty {
		o.dirty = true
		o.ready(WhenOld)
	}
	for o.open.Reaches(o.limit) && !o.closed {
		o.ready(AtOnce)
		o.room.Wait()
	}
	o.mu.Unlock()
}

// finishRecord notes that a record is finished. The caller holds the outbox's lock.
func (t *Task) finishRecord(source int, m *graph.Message) {
	open := t.outbox.open
	if t.replaying != nil {
		slot := t.Plan.Settled.Slot
		open.outputs[slot] = append(open.outputs[slot], SettledRecord(t.replaying[m]))
		return
	}
	t.outbox.progress[source].Next = m.Offset + 1
	open.finished++
	if open.finished == 1 {
		open.oldest = m.Timestamp
	}
	t.noteConsumed(t.Plan.Sources[source], m)
}

// SettledRecord returns the record that takes a dead letter off the list.
func SettledRecord(id int64) broker.Record {
	return broker.Record{Key: strconv.AppendInt(nil, id, 10), Value: []byte{}}
}

// CommitSoon asks for a commit of what the task has done. An epoch that holds only offsets matters only while the count of
// those who wait for the group is above 0. Any goroutine may call it.
func (t *Task) CommitSoon(waiters *atomic.Int32) {
	o := &t.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case !o.dirty:
	case waiters.Load() > 0:
		o.ready(AtOnce)
	case o.open.Records > 0 && !t.Plan.Relaxed:
		o.ready(WhenAllowed)
	}
}

// CommitNow asks for a commit at once, and returns the number of the epoch that holds all that the task has done.
func (t *Task) CommitNow() uint64 { return t.Claim(nil) }

// Claim is [Task.CommitNow] with the offsets moved past a batch that has yet to be handled, for at-most-once delivery.
func (t *Task) Claim(batch []*graph.Message) (epoch uint64) {
	t.addToEpoch(func() {
		for _, m := range batch {
			index, _ := t.Plan.Source(m.Topic)
			t.outbox.progress[index].Claimed = m.Offset + 1
		}
		epoch = t.outbox.open.number
	})
	t.outbox.ready(AtOnce)
	return epoch
}

// HasStored reports whether an epoch has committed and reached the task's store.
func (t *Task) HasStored(epoch uint64) bool { return t.state.stored.Load() >= epoch }

// Seal takes the open epoch, or returns nil if nothing has happened in it.
func (t *Task) Seal() *Epoch {
	o := &t.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.dirty {
		return nil
	}
	sealed := o.open
	for i, p := range o.progress {
		p.Next = max(p.Next, o.skipped[i])
		sealed.progress = append(sealed.progress, p)
	}
	o.open = t.newEpoch(sealed.number + 1)
	o.dirty = false
	o.room.Broadcast()
	return sealed
}

// SkipGap moves the offset that a task commits to the end of a gap, if it has handled all that comes before.
func (t *Task) SkipGap(source int, gap broker.Gap) {
	o := &t.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	if next := o.progress[source].Next; next >= gap.From && gap.To > max(next, o.skipped[source]) {
		o.skipped[source] = gap.To
		o.dirty = true
		o.ready(WhenOld)
	}
}

func (t *Task) newEpoch(number uint64) *Epoch {
	e, reused := t.shared.spareEpochs(t.Plan).Get().(*Epoch)
	if !reused {
		e = &Epoch{outputs: make([][]broker.Record, len(t.Plan.Slots))}
	}
	e.task, e.number = t, number
	return e
}

// close releases a task that waits for room.
func (o *outbox) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.room.Broadcast()
}

// Writes is what a set of epochs sends to Kafka.
type Writes struct {
	Outputs, Changelog broker.Records
	Positions          map[broker.Partition]broker.Position
}

// WritesOf enters epochs in their ledgers, and gathers what they write at a time.
func WritesOf(epochs []*Epoch, at time.Time) Writes {
	w := Writes{broker.Records{}, broker.Records{}, map[broker.Partition]broker.Position{}}
	for _, e := range epochs {
		plan := e.task.Plan
		e.enterInLedger(at)
		for slot, records := range e.outputs {
			if p := plan.Slots[slot]; len(records) > 0 {
				w.Outputs[p] = append(w.Outputs[p], records)
			}
		}
		if len(e.changes) > 0 {
			w.Changelog[e.Changelog()] = [][]broker.Record{e.records}
		}
		for i, p := range e.progress {
			w.Positions[broker.Partition{Topic: plan.Sources[i].Topic, Index: e.task.Partition}] = p.Position()
		}
	}
	return w
}

// Changelog returns the partition that takes the epoch's changes.
func (e *Epoch) Changelog() broker.Partition {
	return broker.Partition{Topic: e.task.Plan.Changelog, Index: e.task.Partition}
}

// Store applies a committed epoch to the task's local copy, whose changelog now ends at end. The epoch is spent.
func (e *Epoch) Store(end int64) error {
	if len(e.changes) > 0 {
		if err := e.task.state.db.Write(e.task.Partition, e.changes, end); err != nil {
			return err
		}
	}
	e.task.state.stored.Store(e.number)
	e.task.shared.count(e)
	e.consumed = e.consumed[:0]
	e.partial = false
	e.finished = 0
	e.changes = emptied(e.changes)
	e.records = emptied(e.records)
	e.progress = e.progress[:0]
	e.Load = Load{}
	for slot, records := range e.outputs {
		e.outputs[slot] = emptied(records)
	}
	spares := e.task.shared.spareEpochs(e.task.Plan)
	e.task = nil
	spares.Put(e)
	return nil
}

// emptied returns a slice's room without its contents.
func emptied[T any](s []T) []T {
	clear(s)
	return s[:0]
}

// Urgency is how soon a task's epoch should be committed.
type Urgency int

const (
	// WhenOld lets the epoch grow for as long as any may.
	WhenOld Urgency = iota
	// WhenAllowed asks for a commit as soon as the group's rate of commits allows one.
	WhenAllowed
	// AtOnce is for an epoch that is full, or that somebody waits for.
	AtOnce
	// Urgencies is the number of urgencies.
	Urgencies
)
