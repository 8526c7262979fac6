package api

import (
	"cmp"
	"context"
	"net/http"
	"net/url"

	"github.com/freshetfeed/freshet/processors/hot"
	"github.com/freshetfeed/freshet/stores/search"
	"github.com/freshetfeed/freshet/views"
	"github.com/freshetfeed/freshet/views/rank"
	"github.com/freshetfeed/freshet/views/textsearch"
)

// HandleHot adds the routes of hot lists and search.
func (a *API) HandleHot(lists *rank.Lists) {
	a.HandleRead("/feed/rank", asRead(func(ctx context.Context, params url.Values, q views.Query) (views.Page, error) {
		perAuthor, err := countParameter(params, "perAuthor", rank.Places)
		if err != nil {
			return views.Page{}, err
		}
		return lists.Page(ctx, params.Get("scope"), perAuthor, q)
	}), PageParameters("scope", "perAuthor")...)
	a.HandleRead("/search", asRead(func(ctx context.Context, params url.Values, q views.Query) (views.Page, error) {
		return textsearch.Page(ctx, a.Feeds, params.Get("q"), q)
	}), PageParameters("q")...)
	a.Handle(http.MethodGet, "/admin/reviews", listing("reviews", func(_ context.Context, params url.Values, limit int) ([]rank.Case, int, error) {
		return lists.Cases(params.Get("state"), limit)
	}), "state", "limit")
	a.Handle(http.MethodPost, "/admin/reviews/{id:.+}/approve", a.decide(lists, hot.Approved))
	a.Handle(http.MethodPost, "/admin/reviews/{id:.+}/reject", a.decide(lists, hot.Rejected))
	a.Handle(http.MethodGet, "/admin/stats", listing("buckets", func(ctx context.Context, params url.Values, _ int) ([]*rank.Bucket, int, error) {
		buckets, err := lists.Stats(ctx, cmp.Or(params.Get("by"), "scope"), params.Get("period"))
		return buckets, len(buckets), err
	}), "by", "period", "limit")
	a.Handle(http.MethodGet, "/admin/scores", listing("scores", func(ctx context.Context, params url.Values, _ int) ([]search.Score, int, error) {
		scores, err := lists.Scores(ctx, params.Get("period"))
		return scores, len(scores), err
	}), "period", "limit")
	a.Handle(http.MethodPost, "/admin/reconcile", func(w http.ResponseWriter, r *http.Request) error {
		if err := a.Feeds.Sync(r.Context()); err != nil { // It fails soon if a store is down.
			return err
		}
		outcome, err := lists.Reconcile(r.Context())
		if err != nil {
			return err
		}
		return WriteJSON(w, http.StatusOK, outcome)
	})
}

func (a *API) decide(lists *rank.Lists, decision hot.Decision) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
		defer cancel()
		id := PathValue(r, "id")
		if exists, err := lists.Decide(ctx, id, decision); err != nil {
			return err
		} else if !exists {
			return Problem{Status: http.StatusNotFound, Detail: "there is no such post"}
		}
		if err := a.instance.Sync(ctx, true); err != nil { // for the other instances
			return err
		}
		return WriteJSON(w, http.StatusOK, map[string]string{"objectId": id, "state": string(decision)})
	}
}

// The lengths of an operator's listings.
const (
	defaultListing = 100
	maxListing     = search.MaxRows
)

// listing answers with the first items of a list, under a name, and how many there are in all.
func listing[T any](name string, read func(ctx context.Context, params url.Values, limit int) (items []T, total int, err error)) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		params, err := parameters(r)
		if err != nil {
			return err
		}
		limit, err := countParameter(params, "limit", maxListing)
		if err != nil {
			return err
		}
		limit = cmp.Or(limit, defaultListing)
		ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
		defer cancel()
		items, total, err := read(ctx, params, limit)
		if err != nil {
			return err
		}
		return WriteJSON(w, http.StatusOK, map[string]any{name: items[:min(len(items), limit)], "total": total})
	}
}
