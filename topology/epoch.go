package topology

import (
	"sync"

	"github.com/IBM/sarama"

	"github.com/freshetfeed/freshet/topology/internal/broker"
	"github.com/freshetfeed/freshet/topology/internal/store"
)

// epoch is all that one task's handlers have done between two commits.
type epoch struct {
	task     *task
	number   uint64
	changes  []store.Change // one for each key that changed
	headers  [][]*sarama.RecordHeader
	outputs  [][]broker.Record // by the plan's slots
	progress []progress        // by the plan's sources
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
	spare    *epoch // a stored one, whose slices the next can fill
	dirty    bool   // the open epoch or progress has changed
	progress []progress
	limit    load
	closed   bool
	// ready tells the committer that there is something to commit, and whether it is pressing.
	ready func(urgent bool)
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
			open.changes, open.headers = append(open.changes, store.Change{Key: e.raw}), append(open.headers, nil)
			open.add(len(e.raw))
		}
		open.bytes += len(e.value) - len(open.changes[e.change].Value)
		open.changes[e.change].Value, open.headers[e.change] = e.value, u.headers
	}
	for _, out := range t.ctx.emitted {
		open.outputs[out.slot] = append(open.outputs[out.slot], out.Record)
		open.add(out.Size())
	}
	t.state.staged, t.ctx.emitted = t.state.staged[:0], t.ctx.emitted[:0]
	mark()
	if !o.dirty {
		o.dirty = true
		o.ready(false)
	}
	for o.open.reaches(o.limit) && !o.closed {
		o.ready(true)
		o.room.Wait()
	}
	o.mu.Unlock()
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
	sealed.progress = append(sealed.progress, o.progress...)
	if o.open, o.spare, o.dirty = o.spare, nil, false; o.open == nil {
		o.open = t.newEpoch(0)
	}
	o.open.number = sealed.number + 1
	o.room.Broadcast()
	return sealed
}

func (t *task) newEpoch(number uint64) *epoch {
	return &epoch{task: t, number: number, outputs: make([][]broker.Record, len(t.plan.slots))}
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

func writesOf(epochs []*epoch) writes {
	w := writes{broker.Records{}, broker.Records{}, map[broker.Partition]broker.Position{}}
	for _, e := range epochs {
		plan := e.task.plan
		for slot, records := range e.outputs {
			if p := plan.slots[slot]; len(records) > 0 {
				w.outputs[p] = append(w.outputs[p], records)
			}
		}
		if len(e.changes) > 0 {
			var keys arena
			records := make([]broker.Record, len(e.changes))
			for i, c := range e.changes {
				records[i] = broker.Record{Key: keys.copy([]byte(c.Key)), Value: c.Value, Headers: e.headers[i]}
			}
			w.changelog[e.changelog()] = [][]broker.Record{records}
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
	e.changes, e.headers, e.progress, e.load = emptied(e.changes), emptied(e.headers), e.progress[:0], load{}
	for slot, records := range e.outputs {
		e.outputs[slot] = emptied(records)
	}
	o := &e.task.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	o.spare = e
	return nil
}

// emptied returns a slice's room without its contents, unless far less of it was needed.
func emptied[T any](s []T) []T {
	if len(s) < cap(s)/16 {
		return nil
	}
	clear(s)
	return s[:0]
}
