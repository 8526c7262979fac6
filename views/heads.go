package views

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/posts"
)

// Apps ask for a timeline's first page far more often than it changes, so an instance keeps its refs: its head.
//
// Syncs are numbered as they begin. When a post or a share changes in a view, its actor is marked with the number of the
// next sync, which is sure to cover its push. A head notes the last sync that had ended before it was read from Redis, and
// stands while neither the reader nor anyone followed has a higher mark. What it lacks is then not in the views either, so no
// page could show it. It holds only refs: visibility, edits and totals are read anew for each page.

// news says who has posted or shared since a sync.
type news struct {
	begun, ended atomic.Int64 // syncs
	latest       atomic.Int64 // the highest mark
	everyone     atomic.Int64
	actors       [1 << 19]atomic.Int64 // by a hash. Sharing one costs only a needless read.
}

// raise sets a number unless it is higher already.
func raise(number *atomic.Int64, to int64) {
	for now := number.Load(); now < to && !number.CompareAndSwap(now, to); {
		now = number.Load()
	}
}

func (n *news) of(hash uint64) *atomic.Int64 { return &n.actors[hash>>3%uint64(len(n.actors))] }

func (n *news) mark(who *atomic.Int64) {
	next := n.begun.Load() + 1
	raise(who, next)
	raise(&n.latest, next)
}

// unsynced reports whether some head waits for a sync.
func (n *news) unsynced() bool { return n.latest.Load() > n.ended.Load() }

func (f *Feeds) watchNews() {
	f.posts.Watch(func(_ string, p posts.Post) { f.news.mark(f.news.of(hashOf(p.ActorID))) })
	f.shares.Watch(func(_ string, p posts.Post) { f.news.mark(f.news.of(hashOf(p.ActorID))) })
	f.Reread() // What the views held before is covered by the first sync.
}

// Reread makes this instance forget what it has read of cached timelines, as it must once those have been repaired.
func (f *Feeds) Reread() { f.news.mark(&f.news.everyone) }

// quietSince reports whether a sync has covered all of a reader's timeline.
func (n *news) quietSince(sync int64, reader *readerCard) bool {
	highest := max(n.everyone.Load(), n.of(reader.hash).Load())
	for _, tie := range reader.ties {
		highest = max(highest, n.of(tie).Load())
	}
	return reader.ties != nil && highest <= sync
}

// head is the beginning of a timeline.
type head struct {
	reader *readerCard
	sync   int64
	asked  int
	refs   []codecs.Ref
	last   bool
}

func (h *head) bytes() int { return h.reader.bytes() + refBytes*len(h.refs) }

// first is [timeline.next] from the top, for one page's worth.
func (t *timeline) first(ctx context.Context, n int) ([]codecs.Ref, bool, error) {
	if h, found := t.heads.GetIfPresent(t.reader); found && h.reader == t.card && h.asked >= n && t.news.quietSince(h.sync, t.card) {
		t.vouched = true
		return h.refs, h.last, nil
	}
	sync := t.news.ended.Load()
	refs, last, err := t.fetch(ctx, codecs.Top, n)
	if err == nil && t.cached && t.news.quietSince(sync, t.card) {
		t.heads.Set(strings.Clone(t.reader), &head{t.card, sync, n, refs, last})
	}
	return refs, last, err
}
