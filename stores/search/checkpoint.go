package search

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
)

// An index can lose writes that it has acknowledged, and keep its name and id: it is restored from a snapshot or a copy
// of its folder, its translog is lost, or a stale replica is promoted. Checkpoints make each of those show.
//
//  1. For each source the index holds a checkpoint: the version of the last document that the sink wrote. It is written
//     with that document's batch, after it and to the same shard. A shard loses its latest writes first, so one that
//     lacks a batch lacks its checkpoint too.
//  2. The sink commits the same number to Kafka, from where every instance learns it. See [Index.Expect].
//  3. A checkpoint that is below the expected one is never raised, so later writes cannot cover a loss.
//  4. Write, Refresh and Ping compare the two. An index that is behind is discarded, and then it is like one that was
//     deleted: every instance is unready until the sink has filled a new one.
//  5. Find fails unless the index shows the checkpoints of the last Refresh. So in the seconds before a loss is noticed,
//     no page and no cached timeline lacks an entry that a sync has covered.

// ErrGone says that the index has been deleted since it was opened, or was discarded because it had lost writes.
var ErrGone = errors.New("the search index was deleted")

// checkpoints has a version for each of some sources.
type checkpoints map[string]int64

// checkpointKey is the key of the document that holds a source's checkpoint. No other key begins with NUL.
func checkpointKey(source string) string { return "\x00checkpoint " + source }

// reach returns an error if any checkpoint is below the wanted one.
func (c checkpoints) reach(wanted checkpoints) error {
	for source, version := range wanted {
		if c[source] < version {
			return fmt.Errorf("the search index has lost writes: it holds %s up to version %d, not %d", source, c[source], version)
		}
	}
	return nil
}

// expected holds the least checkpoints that an index must have. They only rise.
type expected struct {
	mu    sync.Mutex
	least checkpoints
}

func (e *expected) raise(source string, version int64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.least == nil {
		e.least = checkpoints{}
	}
	e.least[source] = max(e.least[source], version)
}

func (e *expected) of(source string) checkpoints {
	e.mu.Lock()
	defer e.mu.Unlock()
	return checkpoints{source: e.least[source]}
}

func (e *expected) all() checkpoints {
	e.mu.Lock()
	defer e.mu.Unlock()
	return maps.Clone(e.least)
}

// checkpointStore is a back end, as far as checkpoints are concerned.
type checkpointStore interface {
	// readCheckpoints sees every write that has been acknowledged. It leaves out the sources that have no checkpoint.
	readCheckpoints(ctx context.Context, sources []string) (checkpoints, error)
	// discard makes the next Open create a new index.
	discard(ctx context.Context) error
}

// verify discards an index that lacks some checkpoints. The caller must have learnt of them before the call.
func verify(ctx context.Context, store checkpointStore, wanted checkpoints) error {
	if len(wanted) == 0 {
		return nil
	}
	held, err := store.readCheckpoints(ctx, slices.Collect(maps.Keys(wanted)))
	if err != nil {
		return err
	}
	return discardIfBehind(ctx, store, held, wanted)
}

func discardIfBehind(ctx context.Context, store checkpointStore, held, wanted checkpoints) error {
	loss := held.reach(wanted)
	if loss == nil {
		return nil
	}
	if err := store.discard(ctx); err != nil {
		return fmt.Errorf("%w, and cannot be discarded: %w", loss, err)
	}
	return fmt.Errorf("%w, so %w", loss, ErrGone)
}
