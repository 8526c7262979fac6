package api

import (
	"context"
	"net/http"
	"net/url"

	"github.com/freshetfeed/freshet/views"
	"github.com/freshetfeed/freshet/views/recommend"
)

// HandleReco adds the routes of recommendations.
func (a *API) HandleReco(engine *recommend.Engine) {
	a.reco = engine
	a.HandleRead("/feed/reco", asRead(func(ctx context.Context, _ url.Values, q views.Query) (views.Page, error) {
		if q.Reader == "" {
			return views.Page{}, Problem{Status: http.StatusBadRequest, Detail: "userId is required"}
		}
		return engine.Page(ctx, q)
	}), PageParameters()...)
	a.Handle(http.MethodGet, "/admin/experiments", func(w http.ResponseWriter, r *http.Request) error {
		ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
		defer cancel()
		results, err := engine.Experiments(ctx)
		if err != nil {
			return err
		}
		return WriteJSON(w, http.StatusOK, map[string][]recommend.Result{"variants": results})
	})
}

// AddRecallSource gives recommendations one more way of finding posts. Call it from an extension's Routes.
func (a *API) AddRecallSource(source recommend.Source) error {
	return a.reco.Add(source)
}
