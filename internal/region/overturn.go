package region

import (
	"context"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/erasure"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app/control"
)

// Nothing can take one event back out of every table, so an overturn marks the generations that exist as stale, and a
// stale one asks for a successor. That one was asked for after the overturn was committed. It reads no event before it
// knows all overturns, and so never meets their losers, which stay in the log's topic until it is compacted.

// Parts returns what the topology must have for the region.
func (r *Region) Parts() []topology.Part {
	return []topology.Part{topology.Serve(ingest.Overturned), topology.Serve(erasure.Gone), topology.Sink("overturns",
		topology.Batch(ingest.Overturned.Changes(), r.markStale),
		topology.Screen(ingest.Activities, r.lost), topology.Screen(ingest.Redacted.Changes(), r.lost),
		topology.Screen(ingest.Redactions, r.misdirected),
	)}
}

func (r *Region) awaitOpen(ctx context.Context) error {
	select {
	case <-r.opened:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (r *Region) markStale(ctx context.Context, batch []topology.Record[codecs.Event]) error {
	if err := r.awaitOpen(ctx); err != nil || len(batch) == 0 {
		return err
	}
	last := batch[len(batch)-1]
	return r.board.MarkStale(ctx, last.Partition, last.Offset)
}

// gatherFor is how long a rebuild waits for the rest of a backlog, whose overturns would each make it stale.
const gatherFor = time.Minute

func (r *Region) rebuild(ctx context.Context, plan control.Plan) error {
	brief, cancel := context.WithTimeout(ctx, gatherFor)
	defer cancel()
	if _, _, err := r.CatchUp(brief); err == nil {
		_ = r.Runtime.Sync(brief) // Without it there may be one rebuild more.
	}
	if err := r.board.Refresh(ctx); err != nil || r.board.Plan() != plan {
		return err
	}
	r.Kafka.Logger.Warn("deriving all state again", "cause", "an event that was received first replaced one in the log", "generation", plan.Next())
	return r.board.Build(ctx, plan.Next())
}

// lost reports whether an event of the log has been replaced.
func (r *Region) lost(ctx *topology.Context, _ string, e codecs.Event) (bool, error) {
	if !r.informed.Load() {
		if err := r.catchUp(ctx.Context(), "log"); err != nil {
			return false, err
		}
		r.informed.Store(true)
	}
	return ingest.Lost(r.overturned, &e)
}

// misdirected reports whether a redaction, which names only an id, was meant for a loser and would hit the winner.
func (r *Region) misdirected(ctx *topology.Context, id, _ string) (bool, error) {
	winner, found := ingest.Overturned.Find(ctx, id) // Its one reader keeps this table.
	if !found {
		return false, nil
	}
	if err := r.catchUp(ctx.Context(), erasure.Name); err != nil {
		return false, err
	}
	for _, scope := range erasure.Scopes(&winner) {
		if _, gone, err := r.gone.Find(scope); gone || err != nil {
			return false, err
		}
	}
	return true, nil
}

func (r *Region) catchUp(ctx context.Context, group string) error {
	if err := r.awaitOpen(ctx); err != nil {
		return err
	}
	return r.Runtime.CatchUp(ctx, group)
}
