package views

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/posts"
)

// Apps ask for a timeline's first page far more often than it changes. So an instance keeps the refs of that page, the timeline's
// head, and saves a round trip to Redis. A head holds only refs: visibility, edits and totals are read anew for each page.
//
// The problem is to know when a head is out of date. This instance sees a new post in its views, but not the moment at which the
// post's push reaches Redis, which may be later. Dropping the head when the post is seen would not do: the next read could get the
// old refs from Redis again, and keep them for good. Only a sync that begins after the post is seen proves that the push is done.
//
// For example, Ann follows Bob, and syncs are numbered as they begin:
//
//  1. Sync 7 has ended. Ann reads, and her head is kept with the number 7.
//  2. Sync 8 begins. Then Bob's post reaches the views. Sync 8 may miss its push, so Bob is noted as needing sync 9.
//  3. Ann reads. Bob needs 9 and her head has 7, so she reads Redis. What she gets is not kept, since sync 9 has not ended.
//  4. Sync 9 ends. Ann reads Redis again, which now has the push, and her head is kept with the number 9.
//
// In general, a head has the number of the last sync that had ended before it was read from Redis. It is used while neither the
// reader nor anyone followed needs a later one. Then every post of theirs that is in the views was pushed before the head was read.
// A post that is not in the views yet cannot be shown on any page, so the head lacks nothing that a page could show.

// unsyncedPosts knows, for each account, which sync is needed to cover its latest post or share.
type unsyncedPosts struct {
	// begun is the number of the last sync that has begun, and ended the highest among those that have succeeded. They count only
	// syncs of every lane, those in the background too. [Feeds.Syncs] counts another set: those that a caller has asked for.
	begun, ended atomic.Int64
	// The rest are the numbers of syncs that are needed: by any account, by all, and by each.
	highest  atomic.Int64
	everyone atomic.Int64
	accounts [1 << 19]atomic.Int64 // by a hash. Two accounts that share a slot cost only a needless read.
}

// raise sets a number unless it is higher already.
func raise(number *atomic.Int64, to int64) {
	for now := number.Load(); now < to && !number.CompareAndSwap(now, to); {
		now = number.Load()
	}
}

func (u *unsyncedPosts) slot(hash uint64) *atomic.Int64 {
	return &u.accounts[hash>>3%uint64(len(u.accounts))]
}

// needNextSync notes that a slot is covered only by a sync that has yet to begin.
func (u *unsyncedPosts) needNextSync(slot *atomic.Int64) {
	next := u.begun.Load() + 1
	raise(slot, next)
	raise(&u.highest, next)
}

// pending reports whether any account needs a sync that has not ended.
func (u *unsyncedPosts) pending() bool { return u.highest.Load() > u.ended.Load() }

// coveredBy reports whether a sync has covered all of a reader's timeline.
func (u *unsyncedPosts) coveredBy(sync int64, reader *readerCard) bool {
	needed := max(u.everyone.Load(), u.slot(reader.hash).Load())
	for _, tie := range reader.ties {
		needed = max(needed, u.slot(tie).Load())
	}
	return reader.ties != nil && needed <= sync
}

func (f *Feeds) watchPosts() {
	note := func(_ string, p posts.Post) { f.unsynced.needNextSync(f.unsynced.slot(hashOf(p.ActorID))) }
	f.posts.Watch(note)
	f.shares.Watch(note)
	f.Reread() // What the views held before is covered by the first sync.
}

// Reread makes this instance forget what it has read of cached timelines, as it must once those have been repaired.
func (f *Feeds) Reread() { f.unsynced.needNextSync(&f.unsynced.everyone) }

// head is the beginning of a timeline.
type head struct {
	reader *readerCard // a change of the reader's ties makes a new card, and so outdates the head
	sync   int64
	asked  int // how many refs were asked for
	refs   []codecs.Ref
	last   bool // the timeline has no more
}

func (h *head) bytes() int { return h.reader.bytes() + refBytes*len(h.refs) }

// head is [timeline.read] from the top, through the kept head.
func (t *timeline) head(ctx context.Context, n int) ([]codecs.Ref, bool, error) {
	if h, found := t.heads.GetIfPresent(t.reader); found && h.reader == t.card && h.asked >= n && t.unsynced.coveredBy(h.sync, t.card) {
		t.hit = true
		return h.refs, h.last, nil
	}
	sync := t.unsynced.ended.Load()
	refs, last, err := t.read(ctx, codecs.Top, n)
	if err == nil && t.cached && t.unsynced.coveredBy(sync, t.card) {
		t.heads.Set(strings.Clone(t.reader), &head{t.card, sync, n, refs, last})
	}
	return refs, last, err
}
