package views

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/search"
)

// Page sizes.
const (
	DefaultLimit = 20
	MaxLimit     = 100
)

// Query asks for one page.
type Query struct {
	Reader string
	Cursor string // empty for the first page
	Limit  int    // 0 for the default
	Since  string // a timeline's refresh token
	// Room, if it is long enough, is overwritten to hold the page's entries.
	Room []Entry
}

// room returns n zero entries.
func (q Query) room(n int) []Entry {
	if len(q.Room) < n {
		return make([]Entry, n)
	}
	clear(q.Room[:n])
	return q.Room[:n]
}

// size checks a query, and returns how many entries fill its page.
func (q Query) size() (int, error) {
	if q.Limit < 0 || q.Limit > MaxLimit {
		return 0, badQuery("limit must be from 1 to %d", MaxLimit)
	}
	return cmp.Or(q.Limit, DefaultLimit), checkOptionalID("userId", q.Reader)
}

// Page is a part of a feed. Cursor is empty on the last.
type Page struct {
	Entries []Entry
	Cursor  string
	// Refresh, on a timeline's first page, asks for what has arrived since.
	Refresh string
	// Suggested fills a timeline's first page if it is short.
	Suggested []Entry
	// Members are further members of the page's JSON object, and EntryMembers, unless nil, of each entry's.
	Members      string
	EntryMembers []string
}

// BadQuery is a read that was asked for wrongly.
type BadQuery struct{ error }

func badQuery(format string, args ...any) error { return BadQuery{fmt.Errorf(format, args...)} }

func checkID(name, id string) error {
	if err := codecs.CheckID(id); err != nil {
		return badQuery("%s %w", name, err)
	}
	return nil
}

func checkOptionalID(name, id string) error {
	if id == "" {
		return nil
	}
	return checkID(name, id)
}

// refSource returns the next refs of a feed after a position, about n of them with none missing in between, and
// whether they are its last.
type refSource func(ctx context.Context, after codecs.Ref, n int) (refs []codecs.Ref, last bool, err error)

// page takes refs until it has a full page of visible entries and one more, which shows that the feed goes on.
func (v viewer) page(ctx context.Context, feed string, q Query, followed bool, source refSource) (page Page, err error) {
	if q.Limit, err = q.size(); err != nil {
		return page, err
	}
	scope, after := codecs.Pair(feed, q.Reader), codecs.Top
	if q.Cursor != "" {
		if after, err = v.feeds.cursors.open(scope, q.Cursor, time.Now()); err != nil {
			return page, err
		}
	}
	entries, taken := q.room(q.Limit+1), 0
	for n := q.Limit + 2; ; n = min(4*n, 2000) {
		refs, last, err := source(ctx, after, n)
		if err != nil {
			return Page{}, err
		}
		for _, after = range refs {
			if visible, err := v.read(&entries[taken], after, followed); err != nil {
				return Page{}, err
			} else if visible && taken == q.Limit {
				return Page{Entries: entries[:taken:taken], Cursor: v.feeds.cursors.sign(scope, entries[taken-1].Ref(), time.Now())}, nil
			} else if visible {
				taken++
			}
		}
		if last {
			return Page{Entries: entries[:taken]}, nil
		}
	}
}

func (f *Feeds) searched(ctx context.Context, actors []string, after codecs.Ref, n int) ([]codecs.Ref, bool, error) {
	refs, err := f.index.Find(ctx, search.Query{Actors: actors}, after, n)
	return refs, len(refs) < n, err
}

// Profile returns one account's posts and shares as a reader, who may be empty, sees them.
func (f *Feeds) Profile(ctx context.Context, actor string, q Query) (Page, error) {
	if err := checkID("actorId", actor); err != nil {
		return Page{}, err
	}
	v, err := f.viewer(q.Reader, actor)
	if err != nil {
		return Page{}, err
	}
	return v.page(ctx, codecs.Pair("profile", actor), q, false, func(ctx context.Context, after codecs.Ref, n int) ([]codecs.Ref, bool, error) {
		if s, err := v.standing(actor); err != nil || s.hidden() {
			return nil, true, err
		}
		return f.searched(ctx, []string{actor}, after, n)
	})
}
