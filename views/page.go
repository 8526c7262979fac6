package views

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/stores/search"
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

// room returns n entries to be filled.
func (q Query) room(n int) []Entry {
	if len(q.Room) < n {
		return make([]Entry, n)
	}
	return q.Room[:n]
}

// size checks a query, and returns how many entries fill its page.
func (q Query) size() (int, error) {
	if q.Limit < 0 || q.Limit > MaxLimit {
		return 0, BadQueryf("limit must be from 1 to %d", MaxLimit)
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

// BadQueryf returns a [BadQuery] with a formatted message.
func BadQueryf(format string, args ...any) error { return BadQuery{fmt.Errorf(format, args...)} }

// CheckID returns a [BadQuery] that names a parameter if its value is not a valid id.
func CheckID(name, id string) error {
	if err := codecs.CheckID(id); err != nil {
		return BadQueryf("%s %w", name, err)
	}
	return nil
}

func checkOptionalID(name, id string) error {
	if id == "" {
		return nil
	}
	return CheckID(name, id)
}

// refSource returns the next refs of a feed after a position, about n of them with none missing in between, and
// whether they are its last. It may leave out what is barred.
type refSource func(ctx context.Context, after codecs.Ref, n int, barred barred) (refs []codecs.Ref, last bool, err error)

// feed says what a page is made of.
type feed struct {
	// name ties cursors to the feed.
	name    string
	source  refSource
	purpose purpose
	// choose, if set, is asked whether to take each visible entry, and whether the feed goes on after it.
	choose func(*Entry) (take, more bool)
}

// maxRound bounds the refs that a page asks its source for at once.
const maxRound = 2000

// page takes refs until it has a full page of visible entries and one more, which shows that the feed goes on.
//
// An account can have any number of entries that the reader may not see, as a suspended spammer does. So whenever a round
// of refs has not filled the page, the source is told what to leave out of the accounts whose entries were refused.
func (v viewer) page(ctx context.Context, feed feed, q Query) (page Page, err error) {
	if q.Limit, err = q.size(); err != nil {
		return page, err
	}
	scope, after := codecs.Pair(feed.name, q.Reader), codecs.Top
	if q.Cursor != "" {
		if after, err = v.feeds.cursors.open(scope, q.Cursor, time.Now()); err != nil {
			return page, err
		}
	}
	entries, taken := q.room(q.Limit+1), 0
	b := v.newBatch(feed.purpose, q.Limit+2) // The spare one saves a second round if a single ref is refused.
	defer b.release()
	var barred barred
	for n := q.Limit + 2; ; n = min(4*n, maxRound) {
		refs, last, err := feed.source(ctx, after, n, barred)
		if err != nil {
			return Page{}, err
		}
		v.feeds.Examined.Add(int64(len(refs)))
		refused := make([]string, 0, 8) // the accounts behind the refs that are refused
		err = b.each(ctx, len(refs), func(i int) *codecs.Ref { return &refs[i] }, func(_ int, c *candidate) (take, more bool) {
			if !c.visible {
				refused = append(refused, c.post.ActorID, c.ref.Sharer)
				return false, true
			}
			entries[taken].fill(c)
			take, more = true, true
			if feed.choose != nil {
				take, more = feed.choose(&entries[taken])
			}
			if take {
				taken++
			}
			more = more && taken <= q.Limit
			last = last || !more
			return take, more
		})
		switch {
		case err != nil:
			return Page{}, err
		case taken > q.Limit:
			return Page{Entries: entries[:q.Limit:q.Limit], Cursor: v.feeds.cursors.sign(scope, entries[q.Limit-1].Ref(), time.Now())}, nil
		case last:
			return Page{Entries: entries[:taken]}, nil
		case len(refs) > 0:
			after = refs[len(refs)-1]
		}
		if err := barred.add(ctx, v, refused); err != nil {
			return Page{}, err
		}
	}
}

// searched is the source of the entries that a query finds in the index.
func (f *Feeds) searched(q search.Query) refSource {
	return func(ctx context.Context, after codecs.Ref, n int, barred barred) ([]codecs.Ref, bool, error) {
		refs, err := f.index.Find(ctx, barred.narrow(q), after, n)
		return refs, len(refs) < n, err
	}
}

// nothing is the source of an empty feed.
func nothing(context.Context, codecs.Ref, int, barred) ([]codecs.Ref, bool, error) {
	return nil, true, nil
}

// Profile returns one account's posts and shares as a reader, who may be empty, sees them.
func (f *Feeds) Profile(ctx context.Context, actor string, q Query) (Page, error) {
	if err := CheckID("actorId", actor); err != nil {
		return Page{}, err
	}
	v, err := f.viewer(ctx, q.Reader, actor)
	if err != nil {
		return Page{}, err
	}
	s, err := v.standings(ctx, actor)
	if err != nil {
		return Page{}, err
	}
	source := refSource(nothing)
	switch allowed := search.AllAudiences &^ s[0].barred(); {
	case allowed == search.Shared && q.Reader != "": // The account is protected.
		source = f.searched(search.Query{Actors: []string{actor}, Allowed: allowed, Terms: []string{search.SharedFrom(q.Reader)}})
	case allowed&^search.Shared != 0:
		source = f.searched(search.Query{Actors: []string{actor}, Allowed: allowed})
	}
	return v.page(ctx, feed{name: codecs.Pair("profile", actor), source: source, purpose: forEntries}, q)
}

// IndexPage returns a page of the entries that a query finds in the search index, newest first, as a reader, who may be empty,
// sees them. It leaves out unlisted posts. The name ties cursors to the query, so different queries need different names.
func (f *Feeds) IndexPage(ctx context.Context, name string, wanted search.Query, q Query) (Page, error) {
	v, err := f.viewer(ctx, q.Reader, "")
	if err != nil {
		return Page{}, err
	}
	v.discovering = true
	source := f.searched(wanted)
	if wanted.Actors != nil && len(wanted.Actors) == 0 {
		source = nothing
	}
	return v.page(ctx, feed{name: name, source: source, purpose: forEntries}, q)
}
