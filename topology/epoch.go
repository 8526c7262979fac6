package topology

import (
	"strconv"
	"sync"
	"time"

	"github.com/freshetfeed/freshet/topology/internal/broker"
	"github.com/freshetfeed/freshet/topology/internal/store"
)

// epoch is all that one task's handlers have done between two commits.
type epoch struct {
	task     *task
	number   uint64
	changes  []store.Change    // one for each key that changed
	records  []broker.Record   // the same for the changelog
	outputs  [][]broker.Record // by the plan's slots
	progress []progress        // by the plan's sources
	consumed lines
	blind    bool      // the task has left out or repeated a part of its inputs
	finished int       // records of the inputs
	oldest   time.Time // when the first of them was written
	load
}

// load measures pending work against a limit of the same kind.
type load struct{ records, bytes int }

func (l *load) add(bytes int) {
	l.records++
	l.bytes += bytes
}

func (l load) reaches(limit load) bool { return l.records >= limit.records || l.bytes >= limit.bytes }

// outbox is where a task and its committer meet. The task holds the lock only to add the effects of a handler that
// has finished, so a commit never waits behind a handler.
type outbox struct {
	mu       sync.Mutex
	room     sync.Cond
	open     *epoch
	dirty    bool // the open epoch or progress has changed
	progress []progress
	crossed  []int64 // by source: the end of the last gap that the task has reached
	limit    load
	closed   bool
	// ready tells the committer that there is something to commit.
	ready func(haste)
}

// keep moves the effects of the call that has just ended to the open epoch, with what mark does to the task's
// progress. It waits while the epoch is full: that is the backpressure.
func (t *task) keep(mark func()) {
	o := &t.outbox
	o.mu.Lock()
	open := o.open
	for _, u := range t.state.staged {
		e := u.entry
		if e.epoch != open.number {
			e.epoch, e.change = open.number, int32(len(open.changes))
			open.changes = append(open.changes, store.Change{Key: e.raw})
			open.records = append(open.records, broker.Record{Key: t.arena.copy([]byte(e.raw))})
			open.add(len(e.raw))
		}
		open.bytes += len(e.value) - len(open.changes[e.change].Value)
		record := &open.records[e.change]
		open.changes[e.change].Value, record.Value, record.Headers = e.value, e.value, u.headers
	}
	for _, out := range t.ctx.emitted {
		open.outputs[out.slot] = append(open.outputs[out.slot], out.Record)
		open.add(out.Size())
	}
	t.state.staged, t.ctx.emitted = t.state.staged[:0], t.ctx.emitted[:0]
	mark()
	if !o.dirty {
		o.dirty = true
		o.ready(whenOld)
	}
	for o.open.reaches(o.limit) && !o.closed {
		o.ready(atOnce)
		o.room.Wait()
	}
	o.mu.Unlock()
}

// pass notes that a record is finished. The caller holds the outbox's lock.
func (t *task) pass(source int, m *message) {
	open := t.outbox.open
	if t.errands != nil {
		slot := t.plan.settled.slot
		open.outputs[slot] = append(open.outputs[slot], broker.Record{Key: strconv.AppendInt(nil, t.errands[m], 10), Value: []byte{}})
		return
	}
	t.outbox.progress[source].next = m.Offset + 1
	if open.finished++; open.finished == 1 {
		open.oldest = m.Timestamp
	}
	t.noteConsumed(t.plan.sources[source], m)
}

// seal takes the open epoch, or returns nil if nothing has happened in it.
func (t *task) seal() *epoch {
	o := &t.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.dirty {
		return nil
	}
	sealed := o.open
	for i, p := range o.progress {
		p.next = max(p.next, o.crossed[i])
		sealed.progress = append(sealed.progress, p)
	}
	o.open, o.dirty = t.newEpoch(sealed.number+1), false
	o.room.Broadcast()
	return sealed
}

// cross moves the offset that a task commits to the end of a gap, if it has handled all that comes before.
func (t *task) cross(source int, gap broker.Gap) {
	o := &t.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	if next := o.progress[source].next; next >= gap.From && gap.To > max(next, o.crossed[source]) {
		o.crossed[source], o.dirty = gap.To, true
		o.ready(whenOld)
	}
}

func (t *task) newEpoch(number uint64) *epoch {
	e, reused := t.plan.spareEpochs.Get().(*epoch)
	if !reused {
		e = &epoch{outputs: make([][]broker.Record, len(t.plan.slots))}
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

// writes is what a set of epochs sends to Kafka.
type writes struct {
	outputs, changelog broker.Records
	positions          map[broker.Partition]broker.Position
}

// writesOf enters epochs in their ledgers, and gathers what they write at a time.
func writesOf(epochs []*epoch, at time.Time) writes {
	w := writes{broker.Records{}, broker.Records{}, map[broker.Partition]broker.Position{}}
	for _, e := range epochs {
		plan := e.task.plan
		e.account(at)
		for slot, records := range e.outputs {
			if p := plan.slots[slot]; len(records) > 0 {
				w.outputs[p] = append(w.outputs[p], records)
			}
		}
		if len(e.changes) > 0 {
			w.changelog[e.changelog()] = [][]broker.Record{e.records}
		}
		for i, p := range e.progress {
			w.positions[broker.Partition{Topic: plan.sources[i].topic, Index: e.task.partition}] = p.position()
		}
	}
	return w
}

func (e *epoch) changelog() broker.Partition {
	return broker.Partition{Topic: e.task.plan.changelog, Index: e.task.partition}
}

// store applies a committed epoch to the task's local copy, whose changelog now ends at end. The epoch is spent.
func (e *epoch) store(end int64) error {
	if len(e.changes) > 0 {
		if err := e.task.state.db.Write(e.task.partition, e.changes, end); err != nil {
			return err
		}
	}
	e.task.state.stored.Store(e.number)
	e.report()
	e.consumed, e.blind, e.finished = e.consumed[:0], false, 0
	e.changes, e.records, e.progress, e.load = emptied(e.changes), emptied(e.records), e.progress[:0], load{}
	for slot, records := range e.outputs {
		e.outputs[slot] = emptied(records)
	}
	spares := &e.task.plan.spareEpochs
	e.task = nil
	spares.Put(e)
	return nil
}

// emptied returns a slice's room without its contents.
func emptied[T any](s []T) []T {
	clear(s)
	return s[:0]
}
