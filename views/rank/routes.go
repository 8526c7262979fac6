package rank

import (
	"cmp"
	"context"
	"net/http"
	"net/url"

	"github.com/freshetfeed/freshet/processors/hot"
	"github.com/freshetfeed/freshet/stores/search"
	"github.com/freshetfeed/freshet/topology/app"
	"github.com/freshetfeed/freshet/topology/app/web"
	"github.com/freshetfeed/freshet/views"
	"github.com/freshetfeed/freshet/views/api"
)

func addRoutes(a *api.API, lists *Lists) {
	a.HandleRead("/feed/rank", api.UnchangedPageHandler(func(ctx context.Context, params url.Values, q views.Query) (views.Page, error) {
		perAuthor, err := web.CountParameter(params, "perAuthor", Places)
		if err != nil {
			return views.Page{}, err
		}
		return lists.Page(ctx, params.Get("scope"), perAuthor, q)
	}), api.PageParameters("scope", "perAuthor")...)
	a.Handle(http.MethodGet, "/admin/reviews", listing("reviews", func(_ context.Context, params url.Values, limit int) ([]Case, int, error) {
		return lists.Cases(params.Get("state"), limit)
	}), "state", "limit")
	a.Handle(http.MethodPost, "/admin/reviews/{id:.+}/approve", decide(a, lists, hot.Approved))
	a.Handle(http.MethodPost, "/admin/reviews/{id:.+}/reject", decide(a, lists, hot.Rejected))
	a.Handle(http.MethodGet, "/admin/stats", listing("buckets", func(ctx context.Context, params url.Values, _ int) ([]*Bucket, int, error) {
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
		return api.WriteJSON(w, http.StatusOK, outcome)
	})
}

func decide(a *api.API, lists *Lists, decision hot.Decision) api.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		ctx, cancel := context.WithTimeout(r.Context(), api.ReadTimeout)
		defer cancel()
		id := api.PathValue(r, "id")
		if exists, err := lists.Decide(ctx, id, decision); err != nil {
			return err
		} else if !exists {
			return api.Problem{Status: http.StatusNotFound, Detail: "there is no such post"}
		}
		if err := a.Instance.Sync(ctx, app.Foreground); err != nil { // for the other instances
			return err
		}
		return api.WriteJSON(w, http.StatusOK, map[string]string{"objectId": id, "state": string(decision)})
	}
}

// The lengths of an operator's listings.
const (
	defaultListing = 100
	maxListing     = search.MaxRows
)

// listing answers with the first items of a list, under a name, and how many there are in all.
func listing[T any](name string, read func(ctx context.Context, params url.Values, limit int) (items []T, total int, err error)) api.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		params, err := web.Parameters(r)
		if err != nil {
			return err
		}
		limit, err := web.CountParameter(params, "limit", maxListing)
		if err != nil {
			return err
		}
		limit = cmp.Or(limit, defaultListing)
		ctx, cancel := context.WithTimeout(r.Context(), api.ReadTimeout)
		defer cancel()
		items, total, err := read(ctx, params, limit)
		if err != nil {
			return err
		}
		return api.WriteJSON(w, http.StatusOK, map[string]any{name: items[:min(len(items), limit)], "total": total})
	}
}
