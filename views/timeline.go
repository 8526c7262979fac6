package views

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/graph"
)

// Timeline returns a page of the posts and shares of a reader and of those whom the reader follows. It comes from the
// cache and the pulled authors as far back as the cache vouches, and from the search index beyond that, for a reader
// with no valid cache, and while Redis is down.
//
// A first page has a refresh token. With q.Since set to one, the page holds only what has reached the reader after that
// token's page was made.
func (f *Feeds) Timeline(ctx context.Context, q Query) (Page, error) {
	if err := checkID("userId", q.Reader); err != nil {
		return Page{}, err
	}
	since, next, err := f.horizons(q)
	if err != nil {
		return Page{}, err
	}
	state, err := f.readerState(q.Reader)
	if err != nil {
		return Page{}, err
	}
	v, t := viewer{feeds: f, reader: q.Reader}, &timeline{Feeds: f, readerState: state, cached: state.token != ""}
	feed, source := "timeline", refSource(t.next)
	if q.Since != "" {
		feed, source = "arrivals", v.arrivals(source, since)
	}
	page, err := v.page(ctx, feed, q, true, source)
	if err != nil {
		return page, err
	}
	if t.vouched {
		f.CacheHits.Add(1)
	} else {
		f.CacheMisses.Add(1)
	}
	if (!t.vouched || state.fading) && !state.pulls {
		f.queue.add(q.Reader, !t.vouched)
	}
	if q.Cursor != "" {
		return page, nil
	}
	if limit, _ := q.size(); q.Since == "" && len(page.Entries) < limit {
		page.Suggested = f.suggest(ctx, q.Reader, page.Entries, limit-len(page.Entries))
	}
	page.Refresh, err = f.refreshToken(q.Reader, next, page.Entries)
	return page, err
}

type readerState struct {
	reader    string
	following int
	// token is what a cached timeline must have been filled for: the reader's present spell of pushes, and every follow
	// so far. It is empty if the reader is not pushed to.
	token string
	// fading is set if the spell needs renewing.
	fading bool
	// pulls is set if the reader is never pushed to.
	pulls bool
}

func (f *Feeds) readerState(reader string) (readerState, error) {
	spell, active, err := f.active.Find(reader)
	if err != nil {
		return readerState{}, err
	}
	account, err := f.accounts.Get(reader)
	settings := f.push.Settings()
	state := readerState{reader: reader, following: account.Following, fading: !spell.Covers(time.Now(), settings.Window), pulls: settings.Pulls(reader)}
	if active && !state.pulls {
		state.token = fmt.Sprintf("%x.%x.%x", f.era, spell.Since, account.Begun)
	}
	return state, err
}

// timeline is the source of one page's refs.
type timeline struct {
	*Feeds
	readerState
	cached  bool // the cache is worth asking
	vouched bool // it had a valid mark
	authors []string
}

func (t *timeline) next(ctx context.Context, after codecs.Ref, n int) ([]codecs.Ref, bool, error) {
	if t.cached {
		pushed, valid, err := t.cache.Read(ctx, t.reader, t.token, after, n)
		if err != nil {
			t.log.Debug("reading a timeline without its cache", "error", err)
		}
		if t.vouched = valid; len(pushed.Refs) > 0 || pushed.Whole {
			return t.withPulled(pushed.Refs, pushed.Whole, after, n)
		}
		t.cached = false
	}
	if t.authors == nil {
		var err error
		if t.authors, err = t.followed(t.reader, func(tie graph.Tie) bool { return !tie.Block.On && !tie.Mute.On }); err != nil {
			return nil, false, err
		}
	}
	return t.searched(ctx, t.authors, after, n)
}

func anyTie(graph.Tie) bool { return true }

// followed returns a reader and those whom the reader follows, as far as their ties pass a test.
func (f *Feeds) followed(reader string, keep func(graph.Tie) bool) ([]string, error) {
	authors, prefix := []string{reader}, codecs.Pair(reader, "")
	err := f.ties.Scan(prefix, "", func(key string, tie graph.Tie) bool {
		if tie.Follow.On && keep(tie) {
			authors = append(authors, key[len(prefix):])
		}
		return true
	})
	return authors, err
}

// withPulled merges the pulled authors' entries into a stretch of pushed ones. The result reaches only as far back as
// the shallowest source, since below that another may have entries still to come.
func (t *timeline) withPulled(refs []codecs.Ref, whole bool, after codecs.Ref, n int) ([]codecs.Ref, bool, error) {
	authors, err := t.followedAndPulled()
	if err != nil {
		return nil, false, err
	}
	for _, author := range authors {
		prefix, known, taken := codecs.Pair(author, ""), len(refs), 0
		err := t.pulled.Scan(prefix, prefix+after.SortKey()+"\x00", func(_ string, ref codecs.Ref) bool {
			if !whole && ref.Compare(refs[known-1]) > 0 {
				return false
			}
			refs, taken = append(refs, ref), taken+1
			return taken <= n
		})
		if err != nil {
			return nil, false, err
		}
		slices.SortFunc(refs, codecs.Ref.Compare)
		if refs = slices.Compact(refs); len(refs) > n { // A fill caches pulled entries too.
			refs, whole = refs[:n], false
		}
	}
	return refs, whole, nil
}

// followedAndPulled intersects two sets, either of which may be large, by walking the smaller.
func (t *timeline) followedAndPulled() ([]string, error) {
	var pulled []string
	err := t.pulledAuthors.Scan("", "", func(author, _ string) bool {
		pulled = append(pulled, author)
		return len(pulled) <= t.following+1
	})
	candidates, qualifies := pulled, func(author string) (bool, error) {
		tie, err := t.ties.Get(codecs.Pair(t.reader, author))
		return tie.Follow.On || author == t.reader, err
	}
	if err == nil && len(pulled) > t.following+1 {
		candidates, err = t.followed(t.reader, anyTie)
		qualifies = func(author string) (bool, error) {
			_, found, err := t.pulledAuthors.Find(author)
			return found, err
		}
	}
	both := slices.DeleteFunc(candidates, func(author string) bool {
		var ok bool
		if err == nil {
			ok, err = qualifies(author)
		}
		return !ok
	})
	return both, err
}
