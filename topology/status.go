package topology

import (
	"context"

	"github.com/freshetfeed/freshet/topology/internal/run"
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

// Status returns the status of each group, in the graph's order.
func (r *Runtime) Status(ctx context.Context) (all []Status, _ error) {
	groups, err := runtimeOf(r).Status(ctx)
	return convert(groups, func(s run.Status) Status {
		return Status{
			Group: s.Group, State: State(s.State), Cause: s.Cause, Partitions: s.Partitions,
			Lag: s.Lag, Pending: s.Pending, Handled: s.Handled, Retried: s.Retried, Dead: s.Dead,
		}
	}), err
}

// Row is a table's key with its value formatted for people.
type Row struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Rows returns the first n keys with a prefix, in any table, from each partition that this instance handles.
func (r *Runtime) Rows(table, prefix string, n int) (rows []Row, _ error) {
	found, err := runtimeOf(r).Rows(table, prefix, n)
	return convert(found, func(row run.Row) Row { return Row(row) }), err
}
