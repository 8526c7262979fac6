package repair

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
	"github.com/freshetfeed/freshet/views"
)

// maxListed bounds the differences that a verdict lists.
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
	v.Different++
	if len(v.Differences) < maxListed {
		v.Differences = append(v.Differences, fmt.Sprintf(format, args...))
	}
}

// Verify checks the timelines of a sample of readers, or with 0 of all, and what features serve, beside live traffic. A page
// shows only what stands in the tables, so the index and the caches can be wrong only by lacking entries: it lists the
// tables' entries, syncs, and looks for them. With repair set it mends what it finds.
func (t *Tools) Verify(ctx context.Context, sample int, repair bool, progress func(string)) (verdict Verdict, _ error) {
	progress("listing posts and shares")
	readers, authors, err := t.sample(sample)
	if err != nil {
		return verdict, err
	}
	entries, err := t.entriesOf(authors)
	if err == nil {
		err = t.feeds.Sync(ctx)
	}
	if err != nil {
		return verdict, err
	}
	progress(fmt.Sprintf("checking the index for %d authors", len(entries)))
	unindexed, err := t.verifyIndex(ctx, entries, &verdict)
	if err == nil && repair {
		err = t.reindex(ctx, unindexed)
	}
	if err != nil {
		return verdict, err
	}
	var holed []string
	for i, reader := range readers {
		if i%1000 == 0 {
			progress(fmt.Sprintf("checking timelines: %d of %d", i, len(readers)))
		}
		missing, err := t.verifyCache(ctx, reader, entries, &verdict)
		if err != nil {
			return verdict, err
		}
		for _, ref := range missing {
			verdict.Differs("the cached timeline of %q lacks %q", reader, ref.ActivityID)
		}
		verdict.Readers++
		if len(missing) > 0 {
			holed = append(holed, reader)
		}
	}
	if repair && len(holed) > 0 {
		if err := t.cache.Free(ctx, holed); err != nil {
			return verdict, err
		}
	}
	check := views.Verification{Repair: repair, Progress: progress, Differs: func(sentence string) { verdict.Differs("%s", sentence) }}
	for _, hooks := range t.feeds.RepairHooks() {
		if hooks.Verify == nil {
			continue
		}
		recounted, err := hooks.Verify(ctx, check)
		verdict.HotPosts += recounted
		if err != nil {
			return verdict, err
		}
	}
	return verdict, nil
}

// sample picks readers, those who are pushed to first, and returns the authors of their timelines, or nil for all.
func (t *Tools) sample(n int) (readers []string, authors map[string]bool, _ error) {
	var active, others []string
	err := t.active.Scan("", "", func(reader string, _ tiers.ActivePeriod) bool { active = append(active, reader); return true })
	if err != nil || n == 0 {
		return active, nil, err // The others have no cache.
	}
	err = t.accounts.Scan("", "", func(reader string, _ graph.Account) bool {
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
		followed, err := graph.Followed(t.ties, reader, nil)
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
func (t *Tools) entriesOf(authors map[string]bool) (map[string][]codecs.Ref, error) {
	entries := map[string][]codecs.Ref{}
	add := func(e *codecs.Event, stands bool) bool {
		if stands && (authors == nil || authors[e.ActorID]) { // Through Member, the ref lets go of the text.
			entries[e.ActorID] = append(entries[e.ActorID], codecs.RefOf(e.PublishAt, string([]byte(e.Ref().Member()))))
		}
		return true
	}
	err := t.posts.Scan("", "", func(_ string, p posts.Post) bool { return add(&p.Event, !p.Deleted) })
	if err == nil {
		err = t.shares.Scan("", "", func(_ string, p posts.Post) bool { return add(&p.Event, p.Exists()) })
	}
	for _, refs := range entries {
		slices.SortFunc(refs, codecs.Ref.Compare)
	}
	return entries, err
}

// stands reports whether the tables still have an entry, whoever may see it.
func (t *Tools) stands(ref codecs.Ref) (bool, error) {
	if ref.Sharer != "" {
		share, err := t.shares.Get(codecs.Pair(ref.PostID, ref.Sharer))
		return share.Exists() && share.Ref() == ref, err
	}
	post, err := t.posts.Get(ref.PostID)
	return !post.Deleted && post.Ref() == ref, err
}

func (t *Tools) verifyIndex(ctx context.Context, entries map[string][]codecs.Ref, verdict *Verdict) (missing []codecs.Ref, _ error) {
	const step = 5000
	for authors := range slices.Chunk(slices.Sorted(maps.Keys(entries)), 200) {
		found := map[codecs.Ref]bool{}
		for after, last := codecs.Top, false; !last; {
			refs, err := t.index.Find(ctx, search.Query{Actors: authors}, after, step)
			if err != nil {
				return nil, err
			}
			for _, after = range refs {
				found[after] = true
			}
			last = len(refs) < step
		}
		for _, author := range authors {
			for _, ref := range entries[author] {
				verdict.Entries++
				if !found[ref] {
					missing = append(missing, ref)
				}
			}
		}
	}
	// The index may have heard of a delete before this instance's views.
	err := t.feeds.Sync(ctx)
	missing = slices.DeleteFunc(missing, func(ref codecs.Ref) bool {
		var stands bool
		if err == nil {
			stands, err = t.stands(ref)
		}
		return !stands
	})
	for _, ref := range missing {
		verdict.Differs("the index lacks %q", ref.ActivityID)
	}
	return missing, err
}

// verifyCache returns the entries that a reader's cache and the pulled authors lack, as far back as the cache reaches.
func (t *Tools) verifyCache(ctx context.Context, reader string, entries map[string][]codecs.Ref, verdict *Verdict) (missing []codecs.Ref, _ error) {
	token, err := t.feeds.CacheToken(ctx, reader)
	if err != nil || token == "" {
		return nil, err
	}
	authors, err := graph.Followed(t.ties, reader, nil)
	if err != nil {
		return nil, err
	}
	cached, valid, err := t.cache.Read(ctx, reader, token, codecs.Top, t.cache.Cap())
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
			pulled, err := t.isPulled(author, ref)
			if err != nil {
				return nil, err
			}
			if visible, err := t.feeds.InTimeline(ctx, reader, ref); err != nil {
				return nil, err
			} else if visible && !pulled {
				missing = append(missing, ref)
			}
		}
	}
	if now, err := t.feeds.CacheToken(ctx, reader); err != nil || now != token { // A new follow has outdated the cache.
		return nil, err
	}
	return missing, nil
}
