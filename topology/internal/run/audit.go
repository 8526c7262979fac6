package run

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"
	"time"

	"github.com/freshetfeed/freshet/topology/internal/broker"
	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/task"
)

// Balance compares what was written to a stream or changelog in one window with what one group has read of it.
type Balance struct {
	Stream   string
	Group    string
	Window   time.Time
	Emitted  task.Checksum
	Consumed task.Checksum
}

// Even reports whether the group has read exactly what was written.
func (b Balance) Even() bool { return b.Emitted == b.Consumed }

// Audit implements topology.Runtime.Audit, which documents it.
func (r *Runtime) Audit(ctx context.Context) ([]Balance, error) {
	first, err := r.balances(ctx)
	if err != nil || !slices.ContainsFunc(first, func(b Balance) bool { return !b.Even() }) {
		return first, err
	}
	// A transaction's records can show a moment before its offsets do, so a difference must be seen twice.
	second, err := r.balances(ctx)
	return slices.DeleteFunc(second, func(b Balance) bool { return !b.Even() && !slices.Contains(first, b) }), err
}

// sumKey names the sum of some ledger entries. The group is empty for what was emitted.
type sumKey struct {
	topic, group string
	window       int64
}

// ledgerTotals is the sum of all ledgers, and the last window that each group may have seen only a part of.
type ledgerTotals struct {
	sums    map[sumKey]task.Checksum
	partial map[*graph.Plan]int64
}

func (r *Runtime) balances(ctx context.Context) (all []Balance, _ error) {
	now := time.Now()
	before, err := r.readLedgers(ctx, now)
	if err == nil {
		err = r.Sync(ctx)
	}
	if err != nil {
		return nil, err
	}
	after, err := r.readLedgers(ctx, now)
	if err != nil {
		return nil, err
	}
	for _, p := range r.layout.Plans {
		for _, from := range p.Sources {
			partial := max(after.partial[p], task.WindowOf(now.Add(-graph.AuditHorizon)))
			if len(from.Writers) > 0 && from.Writers[0].SourceOfTruth && !from.Expires { // An earlier generation wrote it, too.
				partial = max(partial, after.partial[from.Writers[0]])
			}
			for window := partial + 1; from.AuditName != "" && window <= task.WindowOf(now); window++ {
				sent := sumKey{from.AuditName, "", window}
				start := time.Unix(window*int64(task.AuditWindow/time.Second), 0).UTC()
				b := Balance{from.AuditName, p.Name, start, after.sums[sent], after.sums[sumKey{from.AuditName, p.Name, window}]}
				if b.Emitted != before.sums[sent] || b.Even() && b.Emitted.Count == 0 {
					continue
				}
				if b.Consumed.Count < b.Emitted.Count && !from.Expires {
					left, err := r.countWindow(ctx, from.Topic, p.Partitions, b.Window)
					if err != nil {
						return nil, err
					}
					if left < b.Emitted.Count && left <= b.Consumed.Count { // Compaction removed records before they were read.
						continue
					}
				}
				all = append(all, b)
			}
		}
	}
	return all, nil
}

func (r *Runtime) readLedgers(ctx context.Context, now time.Time) (ledgerTotals, error) {
	b, ledgers := ledgerTotals{map[sumKey]task.Checksum{}, map[*graph.Plan]int64{}}, map[*task.Ledger]*graph.Plan{}
	// Readers before their writers, so that whatever shows as consumed also shows as emitted.
	for _, p := range slices.Backward(r.layout.Plans) {
		committed, err := r.committed(ctx, p)
		if err != nil {
			return b, err
		}
		for _, at := range committed {
			if at.Ledger != nil {
				ledgers[at.Ledger] = p
				b.partial[p] = max(b.partial[p], at.Ledger.Partial)
			}
		}
	}
	byID, err := readPages(ctx, r, now.Add(-graph.AuditHorizon-task.AuditWindow))
	if err != nil {
		return b, err
	}
	for ledger, p := range ledgers {
		for _, l := range ledger.All(byID) {
			at := sumKey{topic: l.Topic, window: l.Window}
			if l.Consumed {
				at.group = p.Name
			}
			sum := b.sums[at]
			sum.Add(l.Checksum)
			b.sums[at] = sum
		}
	}
	return b, nil
}

// readPages returns the ledgers' pages that were written since a time, by id.
func readPages(ctx context.Context, host Host, since time.Time) (map[uint64]task.LedgerPage, error) {
	byID := map[uint64]task.LedgerPage{}
	var malformed error
	read := ReadBetween(ctx, host, graph.LedgerPages, since, time.UnixMilli(math.MaxInt64/2))
	err := read(func(_ graph.Keyspace, m *graph.Message) bool {
		var p task.LedgerPage
		if err := json.Unmarshal(m.Value, &p); err != nil {
			malformed = task.Undecodable(graph.LedgerPages, err)
			return false
		}
		byID[p.ID] = p
		return true
	})
	return byID, cmp.Or(err, malformed)
}

// countWindow returns how many records of a window a topic still holds.
func (r *Runtime) countWindow(ctx context.Context, topic string, partitions int32, start time.Time) (n int64, _ error) {
	for _, p := range broker.Partitions(topic, partitions) {
		from, to, err := offsetsBetween(ctx, r, p, start, start.Add(task.AuditWindow))
		if err == nil {
			err = r.Read(ctx, p, from, to, func(*graph.Message) bool {
				n++
				return true
			})
		}
		if err != nil {
			return 0, err
		}
	}
	return n, nil
}
