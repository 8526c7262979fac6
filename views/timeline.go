package views

import (
	"context"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/graph"
	"github.com/freshetfeed/freshet/stores/search"
)

// Timeline returns a page of the posts and shares of a reader and of those whom the reader follows. It comes from the
// cache and the pulled authors as far back as the cache reaches, and from the search index beyond that, for a reader
// with no valid cache, and while Redis is down.
//
// A first page has a refresh token. With q.Since set to one, the page holds only what has reached the reader after that
// token's page was made.
func (f *Feeds) Timeline(ctx context.Context, q Query) (Page, error) {
	if err := CheckID("userId", q.Reader); err != nil {
		return Page{}, err
	}
	refresh, err := f.beginRefresh(ctx, &q)
	if err != nil {
		return Page{}, err
	}
	state, err := f.readerState(ctx, q.Reader)
	if err != nil {
		return Page{}, err
	}
	v, t := state.viewer, &timeline{Feeds: f, readerState: state, cached: state.token != "" && !f.pushes.Held()}
	wanted := feed{name: "timeline", source: t.next, purpose: forTimeline}
	if q.Since != "" {
		wanted.name, wanted.choose = refresh.name(), refresh.isNew
	}
	page, err := v.page(ctx, wanted, q)
	page.Cursor = refresh.cursor(page.Cursor)
	if err != nil {
		return page, err
	}
	if t.hit {
		f.CacheHits.Add(1)
	} else {
		f.CacheMisses.Add(1)
	}
	if (!t.hit || state.needsRenewal) && !state.neverPushed {
		f.queue.add(q.Reader, !t.hit)
	}
	if q.Cursor != "" {
		return page, nil
	}
	if limit, _ := q.size(); q.Since == "" && len(page.Entries) < limit {
		page.Suggested = v.suggest(ctx, page.Entries, limit-len(page.Entries))
	}
	page.Refresh, err = refresh.token(f.cursors, q.Reader, page.Entries)
	return page, err
}

type readerState struct {
	viewer
	// token is what a cached timeline must have been filled for: the reader's present active period, and every follow
	// so far. It is empty if the reader is not pushed to.
	token string
	// needsRenewal is set if the active period would end less than a window from now.
	needsRenewal bool
	// neverPushed is set if the reader is never pushed to.
	neverPushed bool
}

func (f *Feeds) readerState(ctx context.Context, reader string) (readerState, error) {
	v, err := f.viewer(ctx, reader, "")
	if err != nil {
		return readerState{}, err
	}
	settings := f.push.Settings()
	state := readerState{viewer: v, needsRenewal: !v.card.period.Covers(time.Now(), settings.Window), neverPushed: settings.Pulls(reader)}
	if !state.neverPushed {
		state.token = v.card.token
	}
	return state, nil
}

// CacheToken returns the token that a reader's cached timeline must have been filled for, or "" if the reader is not pushed to.
func (f *Feeds) CacheToken(ctx context.Context, reader string) (string, error) {
	state, err := f.readerState(ctx, reader)
	return state.token, err
}

// InTimeline reports whether a reader's timeline shows an entry, provided that the cache or the index offers its ref.
func (f *Feeds) InTimeline(ctx context.Context, reader string, ref codecs.Ref) (bool, error) {
	v, err := f.viewer(ctx, reader, "")
	if err != nil {
		return false, err
	}
	c, err := v.decideOne(ctx, forTimeline, candidate{ref: ref})
	return c.visible, err
}

// timeline is the source of one page's refs.
type timeline struct {
	*Feeds
	readerState
	cached  bool // the cache is worth asking
	hit     bool // the cache had a valid mark
	barred  barred
	authors []string
}

// next is the timeline's [refSource].
func (t *timeline) next(ctx context.Context, after codecs.Ref, n int, barred barred) ([]codecs.Ref, bool, error) {
	t.barred = barred
	if t.cached && after == codecs.Top && n <= pulledDepth {
		return t.head(ctx, n)
	}
	return t.read(ctx, after, n)
}

// read takes refs from the cache and the pulled authors, or from the index once the cache has no more.
func (t *timeline) read(ctx context.Context, after codecs.Ref, n int) ([]codecs.Ref, bool, error) {
	if t.cached {
		pushed, valid, err := t.cache.Read(ctx, t.reader, t.token, after, n)
		if err != nil {
			t.log.Debug("reading a timeline without its cache", "error", err)
		}
		t.hit = valid
		if len(pushed.Refs) > 0 || pushed.Whole {
			refs, last, err := t.withPulled(pushed.Refs, pushed.Whole, after, n)
			if len(refs) > 0 || last || err != nil {
				return refs, last, err
			}
		}
		t.cached = false
	}
	if t.authors == nil {
		var err error
		if t.authors, err = graph.Followed(t.ties, t.reader, func(tie graph.Tie) bool { return !tie.Block.On && !tie.Mute.On }); err != nil {
			return nil, false, err
		}
	}
	return t.searched(search.Query{Actors: t.authors})(ctx, after, n, t.barred)
}
