package views

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/fanout"
	"github.com/freshetfeed/freshet/processors/graph"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/processors/searchsink"
	"github.com/freshetfeed/freshet/processors/tiers"
	"github.com/freshetfeed/freshet/stores/cache"
	"github.com/freshetfeed/freshet/stores/search"
	"github.com/freshetfeed/freshet/topology"
)

const (
	// maxWaiting bounds the readers that wait for a fill. One that is turned away asks again with its next read.
	maxWaiting = 10_000
	// warmGap spaces rounds of fills, each of which refreshes the search index.
	warmGap = 100 * time.Millisecond
)

// warmQueue holds the readers whose active period needs renewing, and whether each needs a fill too.
type warmQueue struct {
	mu      sync.Mutex
	readers map[string]bool
	waiting chan struct{}
}

func (q *warmQueue) add(reader string, fill bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.readers == nil {
		q.readers = map[string]bool{}
	}
	if len(q.readers) < maxWaiting {
		q.readers[reader] = q.readers[reader] || fill
	}
	topology.Notify(q.waiting)
}

func (q *warmQueue) take() (all, cold []string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for reader, fill := range q.readers {
		all = append(all, reader)
		if fill {
			cold = append(cold, reader)
		}
	}
	q.readers = nil
	return all, cold
}

// warmer makes readers active and fills their cached timelines.
type warmer struct{ *Feeds }

// run serves the queue until ctx ends.
func (w warmer) run(ctx context.Context) {
	retries := backoff.ExponentialBackOff{InitialInterval: 2 * warmGap, Multiplier: 2, MaxInterval: 10 * time.Second}
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.queue.waiting:
		}
		all, cold := w.queue.take()
		err := w.touch(ctx, all)
		if err == nil && len(cold) > 0 {
			err = w.fill(ctx, cold)
		}
		gap := warmGap
		if err == nil {
			retries.Reset()
		} else if ctx.Err() == nil {
			w.log.Warn("could not refill cached timelines; reads use the search index", "error", err)
			gap = retries.NextBackOff()
		}
		topology.Sleep(ctx, gap)
	}
}

// Warm makes readers active and fills their cached timelines, as their first reads do in the background.
func (f *Feeds) Warm(ctx context.Context, readers ...string) error {
	w := warmer{f}
	if err := w.touch(ctx, readers); err != nil {
		return err
	}
	return w.fill(ctx, readers)
}

func (w warmer) touch(ctx context.Context, readers []string) error {
	records := make([]topology.Record[ingest.Seen], len(readers))
	for i, reader := range readers {
		records[i] = topology.Record[ingest.Seen]{Key: reader, Value: ingest.Seen{At: codecs.TimeOf(time.Now())}}
	}
	return ingest.Presence.Publish(ctx, w.host, records...)
}

// fill caches readers' timelines so that every entry is either in the fill or pushed after its mark was placed.
//
//  1. The token is read first. It names an active period and follows that are committed, so fan-out's lookups see the reader
//     as active for every entry that is written from now on, and the follows are in its input.
//  2. The mark is placed. From here on, losing a push means losing the mark, or its tenure.
//  3. Fan-out catches up, so it has the follows for every entry that it handles from now on.
//  4. The search index catches up, so it has every entry that fan-out has handled so far.
//  5. The index is queried, and the mark is validated if it is still there.
func (w warmer) fill(ctx context.Context, readers []string) error {
	if err := w.host.CatchUp(ctx, tiers.Name); err != nil {
		return err
	}
	tokens, err := w.coldTokens(ctx, readers)
	if len(tokens) == 0 {
		return err
	}
	// One node of a cluster may be down or full, and the readers on the others still get their fills.
	fills, beginErr := w.cache.Begin(ctx, tokens)
	if len(fills) == 0 {
		return beginErr
	}
	return cmp.Or(w.finish(ctx, fills), beginErr, err)
}

// coldTokens returns the tokens of those readers who are pushed to but have no valid cache. Reads that came while the last round
// was running have asked for a fill again. The error is for the readers whom it could not judge.
func (w warmer) coldTokens(ctx context.Context, readers []string) (tokens map[string]string, failure error) {
	tokens = map[string]string{}
	for _, reader := range readers {
		state, err := w.readerState(ctx, reader)
		if err != nil {
			return nil, err
		}
		if state.token == "" {
			continue
		}
		_, valid, err := w.cache.Read(ctx, reader, state.token, codecs.Top, 1)
		if err == nil && !valid {
			tokens[reader] = state.token
		}
		failure = cmp.Or(failure, err)
	}
	return tokens, failure
}

// finish takes steps 3 to 5 of a fill.
func (w warmer) finish(ctx context.Context, fills map[string]cache.Fill) error {
	for _, group := range []string{graph.Name, fanout.Name, searchsink.Name} {
		if err := w.host.CatchUp(ctx, group); err != nil {
			return err
		}
	}
	if err := w.index.Refresh(ctx); err != nil {
		return err
	}
	for reader, fill := range fills {
		authors, err := graph.Followed(w.ties, reader, nil)
		if err != nil {
			return err
		}
		newest, err := w.index.Find(ctx, search.Query{Actors: authors}, codecs.Top, w.cache.Cap())
		if err != nil {
			return err
		}
		if err := w.cache.Finish(ctx, fill, newest); err != nil {
			return err
		}
	}
	return nil
}
