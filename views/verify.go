package views

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/graph"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/processors/tiers"
	"github.com/freshetfeed/freshet/stores/search"
)

// maxListed bounds the differences that a verdict spells out.
const maxListed = 100

// Verdict is the outcome of comparing what reads are served from with the plain query.
type Verdict struct {
	// Readers is how many were checked, Cached how many of them had a cached timeline, and Entries how many posts and
	// shares were looked for in the index.
	Readers  int `json:"readers"`
	Cached   int `json:"cached"`
	Entries  int `json:"entries"`
	HotPosts int `json:"hotPosts"`
	// Different counts the differences, of which the first are listed.
	Different   int      `json:"different"`
	Differences []string `json:"differences"`
}

// Differs notes a difference.
func (v *Verdict) Differs(format string, args ...any) {
	if v.Different++; len(v.Differences) < maxListed {
		v.Differences = append(v.Differences, fmt.Sprintf(format, args...))
	}
}

// Verify checks the timelines of a sample of readers, or with 0 of all, and every hot list, beside live traffic. A page
// shows only what stands in the tables, so the index and the caches can be wrong only by lacking entries: it lists the
// tables' entries, syncs, and looks for them. With repair set it mends what it finds.
func (f *Feeds) Verify(ctx context.Context, sample int, repair bool, progress func(string)) (verdict Verdict, _ error) {
	progress("listing posts and shares")
	readers, authors, err := f.sample(sample)
	if err != nil {
		return verdict, err
	}
	entries, err := f.entriesOf(authors)
	if err == nil {
		err = f.Sync(ctx)
	}
	if err != nil {
		return verdict, err
	}
	progress(fmt.Sprintf("checking the index for %d authors", len(entries)))
	unindexed, err := f.verifyIndex(ctx, entries, &verdict)
	if err == nil && repair {
		err = f.reindex(ctx, unindexed)
	}
	if err != nil {
		return verdict, err
	}
	var holed []string
	for i, reader := range readers {
		if i%1000 == 0 {
			progress(fmt.Sprintf("checking timelines: %d of %d", i, len(readers)))
		}
		missing, err := f.verifyCache(ctx, reader, entries, &verdict)
		if err != nil {
			return verdict, err
		}
		for _, ref := range missing {
			verdict.Differs("the cached timeline of %q lacks %q", reader, ref.ActivityID)
		}
		if verdict.Readers++; len(missing) > 0 {
			holed = append(holed, reader)
		}
	}
	if repair && len(holed) > 0 {
		if err := f.cache.Free(ctx, holed); err != nil {
			return verdict, err
		}
	}
	progress("recounting hot lists from the log")
	before := verdict.Different
	if verdict.HotPosts, err = f.ranks.lists.Verify(ctx, verdict.Differs); err == nil && repair && verdict.Different > before {
		_, err = f.recount(ctx)
	}
	return verdict, err
}

// sample picks readers, those who are pushed to first, and returns the authors of their timelines, or nil for all.
func (f *Feeds) sample(n int) (readers []string, authors map[string]bool, _ error) {
	var active, others []string
	err := f.active.Scan("", "", func(reader string, _ tiers.Spell) bool { active = append(active, reader); return true })
	if err != nil || n == 0 {
		return active, nil, err // The others have no cache.
	}
	err = f.accounts.Scan("", "", func(reader string, _ graph.Account) bool {
		if _, isActive := slices.BinarySearch(active, reader); !isActive {
			others = append(others, reader)
		}
		return true
	})
	for _, some := range [][]string{active, others} {
		rand.Shuffle(len(some), func(i, j int) { some[i], some[j] = some[j], some[i] })
		readers = append(readers, some[:min(len(some), n-len(readers))]...)
	}
	if err != nil || len(readers) < n {
		return readers, nil, err
	}
	authors = map[string]bool{}
	for _, reader := range readers {
		followed, err := f.followed(reader, anyTie)
		if err != nil {
			return nil, nil, err
		}
		for _, author := range followed {
			authors[author] = true
		}
	}
	return readers, authors, nil
}

// entriesOf returns some authors' undeleted posts and standing shares, in feed order.
func (f *Feeds) entriesOf(authors map[string]bool) (map[string][]codecs.Ref, error) {
	entries := map[string][]codecs.Ref{}
	add := func(e *codecs.Event, stands bool) bool {
		if stands && (authors == nil || authors[e.ActorID]) { // Through Member, the ref lets go of the text.
			entries[e.ActorID] = append(entries[e.ActorID], codecs.RefOf(e.PublishAt, string([]byte(e.Ref().Member()))))
		}
		return true
	}
	err := f.posts.Scan("", "", func(_ string, p posts.Post) bool { return add(&p.Event, !p.Deleted) })
	if err == nil {
		err = f.shares.Scan("", "", func(_ string, p posts.Post) bool { return add(&p.Event, p.Exists()) })
	}
	for _, refs := range entries {
		slices.SortFunc(refs, codecs.Ref.Compare)
	}
	return entries, err
}

// stands reports whether the tables still have an entry, whoever may see it.
func (f *Feeds) stands(ref codecs.Ref) (bool, error) {
	if ref.Sharer != "" {
		share, err := f.shares.Get(codecs.Pair(ref.PostID, ref.Sharer))
		return share.Exists() && share.Ref() == ref, err
	}
	post, err := f.posts.Get(ref.PostID)
	return !post.Deleted && post.Ref() == ref, err
}

func (f *Feeds) verifyIndex(ctx context.Context, entries map[string][]codecs.Ref, verdict *Verdict) (missing []codecs.Ref, _ error) {
	const step = 5000
	for authors := range slices.Chunk(slices.Sorted(maps.Keys(entries)), 200) {
		found := map[codecs.Ref]bool{}
		for after, last := codecs.Top, false; !last; {
			refs, end, err := f.searched(search.Query{Actors: authors})(ctx, after, step, barred{})
			if err != nil {
				return nil, err
			}
			for _, after = range refs {
				found[after] = true
			}
			last = end
		}
		for _, author := range authors {
			for _, ref := range entries[author] {
				if verdict.Entries++; !found[ref] {
					missing = append(missing, ref)
				}
			}
		}
	}
	// The index may have heard of a delete before this instance's views.
	err := f.Sync(ctx)
	missing = slices.DeleteFunc(missing, func(ref codecs.Ref) bool {
		var stands bool
		if err == nil {
			stands, err = f.stands(ref)
		}
		return !stands
	})
	for _, ref := range missing {
		verdict.Differs("the index lacks %q", ref.ActivityID)
	}
	return missing, err
}

// verifyCache returns the entries that a reader's cache and the pulled authors lack, as far back as they vouch.
func (f *Feeds) verifyCache(ctx context.Context, reader string, entries map[string][]codecs.Ref, verdict *Verdict) (missing []codecs.Ref, _ error) {
	state, err := f.readerState(reader)
	if err != nil || state.token == "" {
		return nil, err
	}
	authors, err := f.followed(reader, anyTie)
	if err != nil {
		return nil, err
	}
	cached, valid, err := f.cache.Read(ctx, reader, state.token, codecs.Top, f.cache.Cap())
	if !valid {
		return nil, err
	}
	verdict.Cached++
	for _, author := range authors {
		for _, ref := range entries[author] {
			at, found := slices.BinarySearchFunc(cached.Refs, ref, codecs.Ref.Compare)
			if at == len(cached.Refs) && !cached.Whole {
				break
			} else if found {
				continue
			}
			pulled, err := f.isPulled(author, ref)
			if err != nil {
				return nil, err
			}
			if _, visible, err := state.entry(ref, true); err != nil {
				return nil, err
			} else if visible && !pulled {
				missing = append(missing, ref)
			}
		}
	}
	if now, err := f.readerState(reader); err != nil || now.token != state.token { // A new follow has outdated the cache.
		return nil, err
	}
	return missing, nil
}
