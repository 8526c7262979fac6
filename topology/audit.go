package topology

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/freshetfeed/freshet/topology/internal/broker"
)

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
	first, err := r.balances(ctx)
	if err != nil || !slices.ContainsFunc(first, func(b Balance) bool { return !b.Even() }) {
		return first, err
	}
	// A transaction's records can show a moment before its offsets do, so a difference must be seen twice.
	second, err := r.balances(ctx)
	return slices.DeleteFunc(second, func(b Balance) bool { return !b.Even() && !slices.Contains(first, b) }), err
}

// account names the sum of some lines. The group is empty for what was emitted.
type account struct {
	edge, group string
	window      int64
}

// books is the sum of all ledgers, and the last window that each group is blind to.
type books struct {
	sums  map[account]Tally
	blind map[*plan]int64
}

func (r *Runtime) balances(ctx context.Context) (all []Balance, _ error) {
	now := time.Now()
	before, err := r.readBooks(ctx, now)
	if err == nil {
		err = r.Sync(ctx)
	}
	if err != nil {
		return nil, err
	}
	after, err := r.readBooks(ctx, now)
	if err != nil {
		return nil, err
	}
	for _, p := range r.layout.plans {
		for _, from := range p.sources {
			blind := max(after.blind[p], windowOf(now.Add(-AuditHorizon)))
			if len(from.writers) > 0 && from.writers[0].sourceOfTruth && !from.expires { // An earlier generation wrote it, too.
				blind = max(blind, after.blind[from.writers[0]])
			}
			for window := blind + 1; from.edge != "" && window <= windowOf(now); window++ {
				sent := account{from.edge, "", window}
				b := Balance{from.edge, p.name, time.Unix(window*int64(AuditWindow/time.Second), 0).UTC(), after.sums[sent], after.sums[account{from.edge, p.name, window}]}
				if b.Emitted != before.sums[sent] || b.Even() && b.Emitted.Count == 0 {
					continue
				}
				if b.Consumed.Count < b.Emitted.Count && !from.expires {
					if left, err := r.countWindow(ctx, from.topic, p.partitions, b.Window); err != nil {
						return nil, err
					} else if left < b.Emitted.Count && left <= b.Consumed.Count {
						continue
					}
				}
				all = append(all, b)
			}
		}
	}
	return all, nil
}

func (r *Runtime) readBooks(ctx context.Context, now time.Time) (books, error) {
	b, ledgers := books{map[account]Tally{}, map[*plan]int64{}}, map[*ledger]*plan{}
	// Readers before their writers, so that whatever shows as consumed also shows as emitted.
	for _, p := range slices.Backward(r.layout.plans) {
		committed, err := r.committed(ctx, p)
		if err != nil {
			return b, err
		}
		for _, at := range committed {
			if at.ledger != nil {
				ledgers[at.ledger], b.blind[p] = p, max(b.blind[p], at.ledger.Blind)
			}
		}
	}
	byID := map[uint64]page{}
	for record, err := range pages.Between(ctx, r, now.Add(-AuditHorizon-AuditWindow), time.UnixMilli(math.MaxInt64/2)) {
		if err != nil {
			return b, err
		} else if record.Value.ID != 0 {
			byID[record.Value.ID] = record.Value
		}
	}
	for book, p := range ledgers {
		for _, l := range book.all(byID) {
			at := account{edge: l.Edge, window: l.Window}
			if l.Consumed {
				at.group = p.name
			}
			sum := b.sums[at]
			sum.add(l.Tally)
			b.sums[at] = sum
		}
	}
	return b, nil
}

// countWindow returns how many records of a window a topic still holds.
func (r *Runtime) countWindow(ctx context.Context, topic string, partitions int32, start time.Time) (n int64, _ error) {
	for _, p := range broker.Partitions(topic, partitions) {
		from, to, err := offsetsBetween(ctx, r, p, start, start.Add(AuditWindow))
		if err == nil {
			err = r.read(ctx, p, from, to, func(*message) bool { n++; return true })
		}
		if err != nil {
			return 0, err
		}
	}
	return n, nil
}
