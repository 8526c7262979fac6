package topology

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/freshetfeed/freshet/topology/internal/broker"
)

// State is what a group is doing on one instance.
type State string

// The states.
const (
	Running   State = "running"
	Restoring State = "restoring" // it is joining its group, or restoring its tables
	Held      State = "held"      // a handler keeps failing
	Standby   State = "standby"   // it is live-only, or the instance runs no groups
)

// Status is one instance's view of a group. Lag covers the whole group, and the rest this instance's share.
type Status struct {
	Group string `json:"group"`
	State State  `json:"state"`
	// Cause is why it is held, or why its last session ended.
	Cause      string  `json:"cause,omitempty"`
	Partitions []int32 `json:"partitions"`
	// Lag is how many offsets of its inputs it has yet to pass, and Pending how many records wait in memory.
	Lag     int64 `json:"lag"`
	Pending int64 `json:"pending"`
	// Since the runtime started: records that were finished, calls that had to be tried again, and dead letters.
	Handled int64 `json:"handled"`
	Retried int64 `json:"retried"`
	Dead    int64 `json:"dead"`
}

type counters struct{ handled, retried, dead atomic.Int64 }

// Commit is what [Config.Observe] is told of one task's epoch, once it has committed.
type Commit struct {
	Group string
	// Records is how many it finished, and Dead how many dead letters it wrote.
	Records, Dead int
	// Latency is the time from the writing of the first of them to the commit.
	Latency time.Duration
}

func (e *epoch) report() {
	p := e.task.plan
	c := Commit{p.name, e.finished, len(e.outputs[p.dead.slot]), time.Since(e.oldest)}
	p.handled.Add(int64(c.Records))
	p.counters.dead.Add(int64(c.Dead))
	if observe := p.layout.config.Observe; observe != nil && c.Records > 0 {
		observe(c)
	}
}

// Status returns the status of each group, in the graph's order.
func (r *Runtime) Status(ctx context.Context) (all []Status, _ error) {
	for _, p := range r.layout.plans {
		s := Status{Group: p.name, State: Standby, Handled: p.handled.Load(), Retried: p.retried.Load(), Dead: p.counters.dead.Load()}
		if m := p.member.Load(); m != nil {
			m.describe(&s)
		}
		var err error
		if s.Lag, err = r.lag(ctx, p); err != nil {
			return nil, err
		}
		all = append(all, s)
	}
	return all, nil
}

func (m *member) describe(s *Status) {
	workers := m.working()
	if s.State, s.Partitions = Running, slices.Sorted(maps.Keys(workers)); workers == nil {
		s.State = Restoring
		if cause := m.failure.Load(); cause != nil {
			s.Cause = (*cause).Error()
		}
	}
	for _, w := range workers {
		s.Pending += w.inbox.waiting()
		if h, held := m.runtime.held.Load(w); held {
			s.State, s.Cause = Held, h.(hold).Error()
		}
	}
}

func (r *Runtime) lag(ctx context.Context, p *plan) (lag int64, _ error) {
	if r.dormant(p) {
		return 0, nil
	}
	// The high watermark counts transactions' markers too, but unlike the end of data it is known at once.
	brief, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	ends, err := r.client.Ends(brief, p.inputPartitions())
	if err != nil {
		if ends, err = r.client.HighWatermarks(ctx, p.inputPartitions()); err != nil {
			return 0, err
		}
	}
	committed, err := r.committed(ctx, p)
	for in, end := range ends {
		lag += max(end-committed[in].next, 0)
	}
	return lag, err
}

// Bytes returns how much each of the topology's topics takes on the brokers' disks.
func (r *Runtime) Bytes() (map[string]int64, error) {
	var all []broker.Partition
	for _, t := range r.layout.topics() {
		all = append(all, broker.Partitions(t.Name, t.Partitions)...)
	}
	return r.client.Bytes(all)
}

// owned returns the copies of a table in the partitions that this instance handles.
func (r *Runtime) owned(table string) (def *tableDef, copies []tableCopy, _ error) {
	keeper := r.layout.keepers[table]
	if keeper == nil {
		return nil, nil, fmt.Errorf("no table is named %q", table)
	}
	def = keeper.tables[slices.IndexFunc(keeper.tables, func(t *tableDef) bool { return t.name == table })]
	if m := r.layout.keeper(def).member.Load(); m != nil {
		for _, w := range m.working() {
			copies = append(copies, tableCopy{w.state.db, r.layout.space(def)})
		}
	}
	return def, copies, nil
}

// Peek returns a key's committed value if it lives in a partition that this instance handles. It needs no view.
func (t *Table[V]) Peek(r *Runtime, key string) (value V, found bool, _ error) {
	_, copies, err := r.owned(t.def.name)
	for _, c := range copies {
		if data, err := c.get(nil, key); err != nil {
			return value, false, err
		} else if data != nil {
			value, err = t.decode(key, data)
			return value, true, err
		}
	}
	return value, false, err
}

// Row is a table's key with its value spelt for people.
type Row struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Rows returns the first n keys with a prefix, in any table, from each partition that this instance handles.
func (r *Runtime) Rows(table, prefix string, n int) (rows []Row, _ error) {
	def, copies, err := r.owned(table)
	for _, c := range copies {
		limit := len(rows) + n
		err := c.scan(prefix, "", func(key string, data []byte) bool {
			rows = append(rows, Row{key, def.spell(data)})
			return len(rows) < limit
		})
		if err != nil {
			return nil, err
		}
	}
	return rows, err
}

// speller returns a function that spells a codec's values for people.
func speller[V any](codec Codec[V]) func([]byte) string {
	return func(data []byte) string {
		value, err := codec.Parse(data)
		if err != nil {
			return fmt.Sprintf("%q", data)
		} else if reflect.TypeFor[V]() == reflect.TypeFor[[]byte]() {
			return string(data)
		}
		return fmt.Sprintf("%+v", value)
	}
}
