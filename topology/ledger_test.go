package topology

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/task"
)

func TestPastWindowsMoveFromTheOffsetsToPages(t *testing.T) {
	in, out := NewStream("in", Int64, External()), NewStream("out", Int64)
	parts, err := New(
		Processor("writer", Output(out), Input(in, func(ctx *Context, key string, n int64) error { out.Emit(ctx, key, n); return nil })),
		Processor("reader", Input(out, func(*Context, string, int64) error { return nil })))
	require.NoError(t, err)
	d, err := parts.Drive(Config{Partitions: 1})
	require.NoError(t, err)
	defer func() { require.NoError(t, d.Close()) }()
	for n := range int64(100) {
		require.NoError(t, in.Publish(t.Context(), d, Record[int64]{Key: "k", Value: n}))
		require.NoError(t, d.Advance(time.Minute))
		if n%30 == 0 {
			require.NoError(t, d.Restart())
		}
	}
	pages := &Stream[task.LedgerPage]{def: graph.LedgerPages, codec: JSON[task.LedgerPage]()}
	var all task.LedgerEntries
	byID := map[uint64]task.LedgerPage{}
	for r, err := range pages.Read(t.Context(), d) {
		require.NoError(t, err)
		// A sink that wakes from a pause writes its own version of a page, and only then learns that it has been replaced.
		stale := task.LedgerPage{Version: 1, ID: r.Value.ID + 1, Before: r.Value.Before, Entries: slices.Concat(r.Value.Entries, r.Value.Entries)}
		byID[r.Value.ID], byID[stale.ID] = r.Value, stale
	}
	for _, p := range driverOf(d).Layout().Plans {
		committed, err := driverOf(d).Committed(p)
		require.NoError(t, err)
		require.LessOrEqual(t, len(committed[0].Ledger.Open), 1)
		for _, l := range committed[0].Ledger.All(byID) {
			all.Add(l)
		}
	}
	total := int64(0)
	for _, l := range all {
		total += l.Checksum.Count
		l.Consumed = !l.Consumed
		require.Contains(t, all, l)
	}
	require.EqualValues(t, 200, total)
}
