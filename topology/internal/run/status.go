package run

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/freshetfeed/freshet/topology/internal/broker"
	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/task"
)

// Status has the fields of topology.Status, which documents them and the states.
type Status struct {
	Group, State, Cause                  string
	Partitions                           []int32
	Lag, Pending, Handled, Retried, Dead int64
}

// Status returns the status of each group, in the graph's order.
func (r *Runtime) Status(ctx context.Context) (all []Status, _ error) {
	for _, p := range r.layout.Plans {
		counts := r.tasks.CountersOf(p)
		s := Status{Group: p.Name, State: "standby", Handled: counts.Handled.Load(), Retried: counts.Retried.Load(), Dead: counts.Dead.Load()}
		if m := r.stateOf(p).member.Load(); m != nil {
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
	workers := m.currentWorkers()
	s.State = "running"
	s.Partitions = slices.Sorted(maps.Keys(workers))
	if workers == nil {
		s.State = "restoring"
		if cause := m.failure.Load(); cause != nil {
			s.Cause = (*cause).Error()
		}
	}
	for _, w := range workers {
		s.Pending += w.inbox.waiting()
		if h, held := m.runtime.held.Load(w); held {
			s.State, s.Cause = "held", h.(hold).Error()
		}
	}
}

func (r *Runtime) lag(ctx context.Context, p *graph.Plan) (lag int64, _ error) {
	if r.dormant(p) {
		return 0, nil
	}
	// The high watermark counts transactions' markers too, but unlike the end of data it is known at once.
	brief, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	ends, err := r.client.Ends(brief, p.InputPartitions())
	if err != nil {
		if ends, err = r.client.HighWatermarks(ctx, p.InputPartitions()); err != nil {
			return 0, err
		}
	}
	committed, err := r.committed(ctx, p)
	for in, end := range ends {
		lag += max(end-committed[in].Next, 0)
	}
	return lag, err
}

// Bytes returns how much each of the topology's topics takes on the brokers' disks.
func (r *Runtime) Bytes() (map[string]int64, error) {
	var all []broker.Partition
	for _, t := range r.layout.Topics() {
		all = append(all, broker.Partitions(t.Name, t.Partitions)...)
	}
	return r.client.Bytes(all)
}

// owned returns the copies of a table in the partitions that this instance handles.
func (r *Runtime) owned(table string) (def *graph.Table, copies []task.Copy, _ error) {
	keeper := r.layout.Keepers[table]
	if keeper == nil {
		return nil, nil, fmt.Errorf("no table is named %q", table)
	}
	def = keeper.Tables[slices.IndexFunc(keeper.Tables, func(t *graph.Table) bool { return t.Name == table })]
	if m := r.stateOf(r.layout.Keeper(def)).member.Load(); m != nil {
		for _, w := range m.currentWorkers() {
			copies = append(copies, w.CommittedCopy(def))
		}
	}
	return def, copies, nil
}

// Peek returns a key's committed value if it lives in a partition that this instance handles, and otherwise nil.
func (r *Runtime) Peek(table, key string) ([]byte, error) {
	_, copies, err := r.owned(table)
	for _, c := range copies {
		if data, err := c.Get(nil, key); data != nil || err != nil {
			return data, err
		}
	}
	return nil, err
}

// Row is a table's key with its value formatted for people.
type Row struct{ Key, Value string }

// Rows returns the first n keys with a prefix, in any table, from each partition that this instance handles.
func (r *Runtime) Rows(table, prefix string, n int) (rows []Row, _ error) {
	def, copies, err := r.owned(table)
	for _, c := range copies {
		limit := len(rows) + n
		err := c.Scan(prefix, "", func(key string, data []byte) bool {
			rows = append(rows, Row{key, def.Format(data)})
			return len(rows) < limit
		})
		if err != nil {
			return nil, err
		}
	}
	return rows, err
}
