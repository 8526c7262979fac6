package textsearch

import (
	"context"
	_ "embed"
	"net/url"

	"github.com/freshetfeed/freshet/views"
	"github.com/freshetfeed/freshet/views/api"
)

//go:embed openapi.yaml
var openAPI string

// Name is the feature's name. Without the feature, the index stores no words.
const Name = "search"

// Feature returns the search for posts by their words.
func Feature() api.Feature {
	return api.Feature{Name: Name, Essential: true, OpenAPI: openAPI, Routes: func(a *api.API) error {
		a.HandleRead("/search", api.UnchangedPageHandler(func(ctx context.Context, params url.Values, q views.Query) (views.Page, error) {
			return Page(ctx, a.Feeds, params.Get("q"), q)
		}), api.PageParameters("q")...)
		return nil
	}}
}
