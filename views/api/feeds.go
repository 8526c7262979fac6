package api

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/freshetfeed/freshet/views"
)

// readTimeout turns a search index that has gone silent into a 503.
const readTimeout = 30 * time.Second

func (a *API) timeline(w http.ResponseWriter, r *http.Request) error {
	return servePage(w, r, func(ctx context.Context, _ url.Values, q views.Query) (views.Page, error) {
		return a.Feeds.Timeline(ctx, q)
	})
}

func (a *API) profile(w http.ResponseWriter, r *http.Request) error {
	return servePage(w, r, func(ctx context.Context, params url.Values, q views.Query) (views.Page, error) {
		return a.Feeds.Profile(ctx, params.Get("actorId"), q)
	})
}

// parameters is r.URL.Query without the silent dropping of what is malformed.
func parameters(r *http.Request) (url.Values, error) {
	params, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, Problem{Status: http.StatusBadRequest, Detail: "malformed query string: " + err.Error()}
	}
	return params, nil
}

var pageBuffers = sync.Pool{New: func() any { return new([]byte) }}

func servePage(w http.ResponseWriter, r *http.Request, read func(context.Context, url.Values, views.Query) (views.Page, error)) error {
	params, err := parameters(r)
	if err != nil {
		return err
	}
	q := views.Query{Reader: params.Get("userId"), Cursor: params.Get("cursor")}
	if text := params.Get("limit"); text != "" {
		if q.Limit, err = strconv.Atoi(text); err != nil || q.Limit == 0 {
			return Problem{Status: http.StatusBadRequest, Detail: fmt.Sprintf("limit must be from 1 to %d", views.MaxLimit)}
		}
	}
	ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
	defer cancel()
	page, err := read(ctx, params, q)
	if err != nil {
		return err
	}
	buffer := pageBuffers.Get().(*[]byte)
	defer pageBuffers.Put(buffer)
	*buffer = appendPage((*buffer)[:0], page)
	send(w, http.StatusOK, "application/json", *buffer)
	return nil
}

func appendPage(b []byte, page views.Page) []byte {
	b = append(b, `{"entries":[`...)
	for i := range page.Entries {
		if i > 0 {
			b = append(b, ',')
		}
		b = page.Entries[i].AppendJSON(b)
	}
	if page.Cursor == "" {
		return append(b, `],"cursor":null}`...)
	}
	return append(append(append(b, `],"cursor":"`...), page.Cursor...), `"}`...)
}
