package topology

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestPastWindowsMoveFromTheOffsetsToPages(t *testing.T) {
	in, out := NewStream("in", Int64, External()), NewStream("out", Int64)
	graph, err := New(
		Processor("writer", Output(out), Input(in, func(ctx *Context, key string, n int64) error { out.Emit(ctx, key, n); return nil })),
		Processor("reader", Input(out, func(*Context, string, int64) error { return nil })))
	require.NoError(t, err)
	d, err := graph.Drive(Config{Partitions: 1})
	require.NoError(t, err)
	defer func() { require.NoError(t, d.Close()) }()
	for n := range int64(100) {
		require.NoError(t, in.Publish(t.Context(), d, Record[int64]{Key: "k", Value: n}))
		require.NoError(t, d.Advance(time.Minute))
		if n%30 == 0 {
			require.NoError(t, d.Restart())
		}
	}
	var all lines
	byID := map[uint64]page{}
	for r, err := range pages.Read(t.Context(), d) {
		require.NoError(t, err)
		// A sink that wakes from a pause writes its own version of a page, and only then learns that it has been replaced.
		stale := page{1, r.Value.ID + 1, r.Value.Before, slices.Concat(r.Value.Lines, r.Value.Lines)}
		byID[r.Value.ID], byID[stale.ID] = r.Value, stale
	}
	for _, p := range d.layout.plans {
		committed, err := d.committed(p)
		require.NoError(t, err)
		require.LessOrEqual(t, len(committed[0].ledger.Open), 1)
		for _, l := range committed[0].ledger.all(byID) {
			all.add(l)
		}
	}
	total := int64(0)
	for _, l := range all {
		total += l.Tally.Count
		l.Consumed = !l.Consumed
		require.Contains(t, all, l)
	}
	require.EqualValues(t, 200, total)
}
