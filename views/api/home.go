package api

import (
	"context"
	"net/http"
	"net/url"

	"github.com/freshetfeed/freshet/views"
)

func (a *API) home(w http.ResponseWriter, r *http.Request) error {
	return servePage(w, r, func(ctx context.Context, _ url.Values, q views.Query) (views.Page, error) {
		return a.Feeds.Home(ctx, q)
	})
}
