package repair

import (
	"context"
	"iter"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/cachesink"
	"github.com/freshetfeed/freshet/processors/fanout"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/processors/searchsink"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/views"
)

// Replay asks for the sinks' writes of a stretch of time to be made again.
type Replay struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Into names the sinks: redis and search. The default is both.
	Into []string `json:"into,omitempty"`
	// Rate is the documents, or cached entries, to write in a second.
	Rate int `json:"rate,omitempty"`
}

// DefaultReplayRate is a small part of what the stores can take.
const DefaultReplayRate = 10_000

// Replayed counts what a replay has written.
type Replayed struct {
	Documents int `json:"documents"`
	Entries   int `json:"entries"`
}

// Check says what is wrong with a replay.
func (r Replay) Check() error {
	for _, sink := range r.Into {
		if sink != cachesink.Name && sink != searchsink.Name {
			return views.BadQueryf("a replay goes into redis or search, not %q", sink)
		}
	}
	if !r.From.Before(r.To) || r.Rate < 0 {
		return views.BadQueryf("from must be before to, and the rate must not be negative")
	}
	return nil
}

// Replay writes to the stores beside the pipeline, so no processor or webhook sees anything again. The index gets the
// present state of each post that changed in the window. A cache gets ids, which reads check against the tables.
func (t *Tools) Replay(ctx context.Context, r Replay, progress func(Replayed)) (done Replayed, err error) {
	if r.Rate == 0 {
		r.Rate = DefaultReplayRate
	}
	limiter := rate.NewLimiter(rate.Limit(r.Rate), max(r.Rate/10, 1))
	spend := func(count *int, n int) (err error) {
		for *count += n; n > 0 && err == nil; n -= limiter.Burst() {
			err = limiter.WaitN(ctx, min(n, limiter.Burst()))
		}
		progress(done)
		return err
	}
	if len(r.Into) == 0 || slices.Contains(r.Into, searchsink.Name) {
		written := func(n int) error { return spend(&done.Documents, n) }
		if err := t.indexAgain(ctx, posts.Posts.Changes().Between(ctx, t.host, r.From, r.To), posts.Shares.Changes().Between(ctx, t.host, r.From, r.To), written); err != nil {
			return done, err
		}
	}
	if len(r.Into) > 0 && !slices.Contains(r.Into, cachesink.Name) {
		return done, nil
	}
	err = inBatches(fanout.Deliveries.Between(ctx, t.host, r.From, r.To), 10, func(batch []topology.Record[fanout.Delivery]) error {
		entries := 0
		for i := range batch { // Nothing would ever free the key of a reader who has lapsed.
			d := &batch[i].Value
			d.Readers = slices.DeleteFunc(d.Readers, func(reader string) bool { _, active, _ := t.active.Find(reader); return !active })
			entries += len(d.Readers)
		}
		if err := cachesink.Write(t.cache)(ctx, batch); err != nil {
			return err
		}
		return spend(&done.Entries, entries)
	})
	for _, hooks := range t.feeds.RepairHooks() {
		if hooks.Replay != nil && err == nil {
			err = hooks.Replay(ctx)
		}
	}
	return done, err
}

func (t *Tools) indexAgain(ctx context.Context, somePosts, someShares iter.Seq2[topology.Record[posts.Post], error], written func(int) error) error {
	if err := writeAll(ctx, somePosts, searchsink.Write(t.index), written); err != nil {
		return err
	}
	if err := writeAll(ctx, someShares, searchsink.Write(t.index), written); err != nil {
		return err
	}
	return t.index.Refresh(ctx)
}

func writeAll[V any](ctx context.Context, records iter.Seq2[topology.Record[V], error], write func(context.Context, []topology.Record[V]) error, written func(int) error) error {
	return inBatches(records, 500, func(batch []topology.Record[V]) error {
		if err := write(ctx, batch); err != nil {
			return err
		}
		return written(len(batch))
	})
}

func inBatches[T any](items iter.Seq2[T, error], size int, visit func([]T) error) error {
	var batch []T
	for item, err := range items {
		batch = append(batch, item)
		if err == nil && len(batch) == size {
			err, batch = visit(batch), nil
		}
		if err != nil {
			return err
		}
	}
	if len(batch) == 0 {
		return nil
	}
	return visit(batch)
}

// reindex writes the present state of some entries to the index.
func (t *Tools) reindex(ctx context.Context, refs []codecs.Ref) error {
	if len(refs) == 0 {
		return nil
	}
	keys := map[string]bool{}
	for _, ref := range refs {
		if ref.Sharer == "" {
			keys[ref.PostID] = true
		} else {
			keys[codecs.Pair(ref.PostID, ref.Sharer)] = true
		}
	}
	return t.indexAgain(ctx, latestOf(ctx, t.host, posts.Posts, keys), latestOf(ctx, t.host, posts.Shares, keys), func(int) error { return nil })
}

func latestOf[V any](ctx context.Context, host topology.Host, table *topology.Table[V], keys map[string]bool) iter.Seq2[topology.Record[V], error] {
	return func(yield func(topology.Record[V], error) bool) {
		for r, err := range table.Changes().Between(ctx, host, time.Unix(0, 0), time.Now().Add(time.Hour)) {
			if (err != nil || keys[r.Key]) && !yield(r, err) {
				return
			}
		}
	}
}
