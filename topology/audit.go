package topology

import (
	"context"
	"time"

	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/run"
	"github.com/freshetfeed/freshet/topology/internal/task"
)

const (
	// AuditWindow is the stretch of Kafka timestamps that the audit sums up as one: 5 minutes.
	AuditWindow = task.AuditWindow
	// AuditHorizon is how far back the audit looks: 6 hours.
	AuditHorizon = graph.AuditHorizon
)

// Tally sums up a set of records, whatever their order. A record's id is a hash of its key and value.
type Tally struct {
	Count int64  `json:"count"`
	XOR   uint64 `json:"xor,string"`
}

// Balance compares what was written to a stream or changelog in one window with what one group has read of it.
type Balance struct {
	Stream   string    `json:"stream"`
	Group    string    `json:"group"`
	Window   time.Time `json:"window"`
	Emitted  Tally     `json:"emitted"`
	Consumed Tally     `json:"consumed"`
}

// Even reports whether the group has read exactly what was written.
func (b Balance) Even() bool { return b.Emitted == b.Consumed }

// Audit balances every edge between two groups over the last [AuditHorizon]. It leaves out a window that is still being
// written to, one that a group began in the middle of, and one that compaction thinned before it was read.
func (r *Runtime) Audit(ctx context.Context) ([]Balance, error) {
	balances, err := runtimeOf(r).Audit(ctx)
	return convert(balances, func(b run.Balance) Balance {
		return Balance{Stream: b.Stream, Group: b.Group, Window: b.Window, Emitted: Tally(b.Emitted), Consumed: Tally(b.Consumed)}
	}), err
}
