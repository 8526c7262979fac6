package recommend

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json"

	"github.com/freshetfeed/freshet/processors/reco"
	"github.com/freshetfeed/freshet/topology/app"
	"github.com/freshetfeed/freshet/views"
	"github.com/freshetfeed/freshet/views/api"
)

//go:embed console
var files embed.FS

//go:embed openapi.yaml
var openAPI string

// Flags are the flags of recommendations.
type Flags struct {
	RecoWeights  map[string]float64 `mapsep:"," placeholder:"NAME=WEIGHT,..." help:"Weights of the terms and sources of recommendations, such as freshness=0.5,hot=0."`
	RecoVariants string             `placeholder:"JSON" help:"Variants of an experiment, such as [{\"name\":\"a\",\"share\":9},{\"name\":\"b\",\"share\":1,\"weights\":{\"freshness\":1}}]."`
}

func (o *Flags) settings() (Settings, error) {
	s := Settings{Weights: o.RecoWeights}
	if err := s.Check(); err != nil {
		return s, fmt.Errorf("--reco-weights: %w", err)
	} else if o.RecoVariants == "" {
		return s, nil
	}
	err := json.Unmarshal([]byte(o.RecoVariants), &s.Variants, json.RejectUnknownMembers(true))
	if err == nil {
		err = s.Check()
	}
	if err != nil {
		return s, fmt.Errorf("--reco-variants: %w", err)
	}
	return s, nil
}

// Check implements [app.Flags].
func (o *Flags) Check() error {
	_, err := o.settings()
	return err
}

var slot app.Slot[*Engine]

// Feature returns recommendations, with their experiments.
func Feature(flags *Flags) api.Feature {
	panel, _ := fs.Sub(files, "console") // The name is valid.
	return api.Feature{
		Name: "recommendations", Essential: true, Flags: flags, OpenAPI: openAPI,
		Panel: app.Panel{Name: "experiments", Title: "Experiments", Files: panel},
		Prepare: func(a *api.API) (app.Prepared, error) {
			settings, err := flags.settings()
			return app.Prepared{Parts: reco.Parts(), Open: func(ctx context.Context) error { return openFeature(ctx, a, settings) }}, err
		},
	}
}

func openFeature(ctx context.Context, a *api.API, settings Settings) error {
	engine, err := Open(ctx, a.Host, a.Feeds, settings, a.Log)
	if err != nil {
		return err
	}
	a.OnClose(engine.Close)
	slot.Set(a.Generation, engine)
	a.HandleRead("/feed/reco", api.UnchangedPageHandler(func(ctx context.Context, _ url.Values, q views.Query) (views.Page, error) {
		if q.Reader == "" {
			return views.Page{}, api.Problem{Status: http.StatusBadRequest, Detail: "userId is required"}
		}
		return engine.Page(ctx, q)
	}), api.PageParameters()...)
	a.Handle(http.MethodGet, "/admin/experiments", func(w http.ResponseWriter, r *http.Request) error {
		ctx, cancel := context.WithTimeout(r.Context(), api.ReadTimeout)
		defer cancel()
		results, err := engine.Experiments(ctx)
		if err != nil {
			return err
		}
		return api.WriteJSON(w, http.StatusOK, map[string][]Result{"variants": results})
	})
	return nil
}

// AddTo implements [api.RecallSource]. It does nothing if recommendations are left out.
func (s Source) AddTo(a *api.API) error {
	engine := slot.Get(a.Generation)
	if engine == nil {
		return nil
	}
	return engine.Add(s)
}
