package api

import (
	"context"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshetfeed/freshet/topology/app/web"
	"github.com/freshetfeed/freshet/views"
)

// ReadTimeout turns a service that has gone silent into a 503.
const ReadTimeout = 30 * time.Second

func (a *API) timeline(w http.ResponseWriter, r *http.Request) error {
	return servePage(w, r, (*views.Entry).AppendAsRead, func(ctx context.Context, _ url.Values, q views.Query) (views.Page, error) {
		return a.Feeds.Timeline(ctx, q)
	})
}

func (a *API) profile(w http.ResponseWriter, r *http.Request) error {
	return servePage(w, r, (*views.Entry).AppendAsRead, func(ctx context.Context, params url.Values, q views.Query) (views.Page, error) {
		return a.Feeds.Profile(ctx, params.Get("actorId"), q)
	})
}

// scratch is the memory of one page.
type scratch struct {
	entries [views.DefaultLimit + 1]views.Entry
	text    []byte
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// spelling adds the members of an entry.
type spelling func(*views.Entry, []byte) []byte

func servePage(w http.ResponseWriter, r *http.Request, spell spelling, read func(context.Context, url.Values, views.Query) (views.Page, error)) error {
	params, err := web.Parameters(r)
	if err != nil {
		return err
	}
	q := views.Query{Reader: params.Get("userId"), Cursor: params.Get("cursor"), Since: params.Get("since")}
	if q.Limit, err = web.CountParameter(params, "limit", views.MaxLimit); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), ReadTimeout)
	defer cancel()
	room := scratches.Get().(*scratch)
	defer scratches.Put(room)
	q.Room = room.entries[:]
	page, err := read(ctx, params, q)
	if err != nil {
		return err
	}
	room.text = appendPage(room.text[:0], page, spell)
	web.SendJSON(w, room.text)
	return nil
}

// PageHandler returns the handler of a feed. It reads the [PageParameters], and writes the page, whose
// entries read must not keep.
func PageHandler(read func(ctx context.Context, params url.Values, q views.Query) (views.Page, error)) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		return servePage(w, r, (*views.Entry).AppendFields, read)
	}
}

// UnchangedPageHandler is a quicker [PageHandler], for a feed that does not change its entries.
func UnchangedPageHandler(read func(ctx context.Context, params url.Values, q views.Query) (views.Page, error)) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		return servePage(w, r, (*views.Entry).AppendAsRead, read)
	}
}

func appendPage(b []byte, page views.Page, spell spelling) []byte {
	b = appendEntries(append(b, `{"entries":`...), page.Entries, page.EntryMembers, spell)
	if page.Cursor == "" {
		b = append(b, `,"cursor":null`...)
	} else {
		b = append(append(append(b, `,"cursor":"`...), page.Cursor...), '"')
	}
	if page.Refresh != "" {
		b, _ = jsontext.AppendQuote(append(b, `,"refresh":`...), page.Refresh)
	}
	if len(page.Suggested) > 0 {
		b = appendEntries(append(b, `,"suggested":`...), page.Suggested, nil, spell)
	}
	return closeObject(b, page.Members)
}

func appendEntries(b []byte, entries []views.Entry, members []string, spell spelling) []byte {
	b = append(b, '[')
	for i := range entries {
		if i > 0 {
			b = append(b, ',')
		}
		if b = spell(&entries[i], append(b, '{')); members == nil {
			b = append(b, '}')
		} else {
			b = closeObject(b, members[i])
		}
	}
	return append(b, ']')
}

func closeObject(b []byte, members string) []byte {
	if members != "" {
		b = append(append(b, ','), members...)
	}
	return append(b, '}')
}
