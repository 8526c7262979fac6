package api

import (
	"bufio"
	"context"
	"net/http"
	"net/url"

	"github.com/freshetfeed/freshet/topology/app/web"
	"github.com/freshetfeed/freshet/views"
)

// An id in these paths may hold slashes, escaped or not, so the longer patterns come first.
func (a *API) addPostRoutes() {
	a.HandleRead("/posts/{id:.+}/comments", func(w http.ResponseWriter, r *http.Request) error {
		return servePage(w, r, (*views.Entry).AppendAsRead, func(_ context.Context, _ url.Values, q views.Query) (views.Page, error) {
			return a.Feeds.Comments(PathValue(r, "id"), q)
		})
	}, PageParameters()...)
	a.HandleRead("/posts/{id:.+}", func(w http.ResponseWriter, r *http.Request) error {
		params, err := web.Parameters(r)
		if err != nil {
			return err
		}
		entry, err := a.Feeds.Post(PathValue(r, "id"), params.Get("userId"))
		if err != nil {
			return err
		}
		web.SendJSON(w, entry.AppendJSON(nil))
		return nil
	})
	a.HandleRead("/users/{id:.+}/followers", accountList(a.Feeds.Followers), PageParameters()...)
	a.HandleRead("/users/{id:.+}/following", accountList(a.Feeds.Following), PageParameters()...)
}

// accountList gives an end user only their own lists: the list of any account can name protected ones.
func accountList(read func(account string, q views.Query) (views.AccountPage, error)) Handler {
	type account struct {
		UserID string `json:"userId"`
	}
	return func(w http.ResponseWriter, r *http.Request) error {
		params, err := web.Parameters(r)
		if err != nil {
			return err
		}
		id := PathValue(r, "id")
		if err := requireSelf(r, id); err != nil {
			return err
		}
		q := views.Query{Reader: params.Get("userId"), Cursor: params.Get("cursor")}
		if q.Limit, err = web.CountParameter(params, "limit", views.MaxLimit); err != nil {
			return err
		}
		page, err := read(id, q)
		if err != nil {
			return err
		}
		body := struct {
			Entries []account `json:"entries"`
			Count   int       `json:"count"`
			Cursor  *string   `json:"cursor"`
		}{Count: page.Count}
		for _, id := range page.Accounts {
			body.Entries = append(body.Entries, account{id})
		}
		if page.Cursor != "" {
			body.Cursor = &page.Cursor
		}
		return WriteJSON(w, http.StatusOK, body)
	}
}

func (a *API) export(w http.ResponseWriter, r *http.Request) error {
	params := r.URL.Query()
	if params.Has("actorId") && params.Get("actorId") == "" {
		return web.BadRequest("actorId is empty: name an account, or leave the parameter out to export everyone's events")
	}
	w.Header().Set("Content-Type", "application/jsonl")
	out, begun := bufio.NewWriterSize(w, 64<<10), false
	for e, err := range a.Feeds.Export(r.Context(), params.Get("actorId")) {
		if err != nil && !begun {
			return err
		} else if err != nil {
			a.Log.Warn("export cut short", "error", err)
			panic(http.ErrAbortHandler) // It breaks the connection, so that the client cannot take a part for the whole.
		}
		begun = true
		_, _ = out.Write(append(e.AppendJSON(out.AvailableBuffer()), '\n')) // If the client has gone, the context ends.
	}
	_ = out.Flush()
	return nil
}
