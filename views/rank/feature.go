package rank

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/freshetfeed/freshet/processors/hot"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app"
	"github.com/freshetfeed/freshet/views/api"
)

//go:embed console
var files embed.FS

//go:embed openapi.yaml
var openAPI string

// Flags are the flags of hot lists.
type Flags struct {
	Anticheat   string        `default:"on" enum:"on,off" help:"off gives every account weight 1 and freezes nothing."`
	HotWeights  []float64     `default:"1,2,3,0.1" help:"What a like, a comment, a share and a viewer add to a hot score."`
	HotHalfLife time.Duration `default:"6h" help:"The age at which a hot score has halved."`
	HotWindow   time.Duration `default:"168h" help:"How long a post stays in the hot lists."`
}

// Check implements [app.Flags].
func (o *Flags) Check() error {
	switch {
	case len(o.HotWeights) != 4 || slices.ContainsFunc(o.HotWeights, func(w float64) bool { return !(w >= 0 && w <= 1e6) }):
		return errors.New("--hot-weights must be four numbers from 0 to 1000000: like,comment,share,viewer")
	case o.HotHalfLife < time.Minute:
		return errors.New("--hot-half-life must be at least 1m")
	case o.HotWindow <= 0:
		return errors.New("--hot-window must be above 0")
	}
	return nil
}

func (o *Flags) settings() hot.Settings {
	return hot.Settings{Weights: [4]float64(o.HotWeights), HalfLife: o.HotHalfLife, Window: o.HotWindow, AntiCheat: o.Anticheat != "off"}
}

// Feature returns hot lists, with anti-cheat and its reviews.
func Feature(flags *Flags) api.Feature {
	panel, _ := fs.Sub(files, "console") // The name is valid.
	return api.Feature{
		Name: "hot", Essential: true, Flags: flags, OpenAPI: openAPI,
		Panel: app.Panel{Name: "reviews", Title: "Reviews", Files: panel},
		Start: func(_ context.Context, in *app.Instance) error {
			in.Require(app.Same("settings of hot lists are", fmt.Sprint(*flags)))
			return nil
		},
		Prepare: func(a *api.API) (app.Prepared, error) {
			return app.Prepared{
				Parts: hot.Parts(flags.settings(), a.Instance.Options.Partitions, a.Stores.Cache),
				Open:  func(ctx context.Context) error { return openFeature(ctx, a, flags.settings()) },
			}, nil
		},
	}
}

func openFeature(ctx context.Context, a *api.API, settings hot.Settings) error {
	lists, err := Open(ctx, a.Host, a.Feeds, settings, a.Stores.Cache, a.Stores.Index, a.Log)
	if err != nil {
		return err
	}
	a.OnClose(lists.Close)
	addRoutes(a, lists)
	a.Go(func(ctx context.Context) { reconcileHourly(ctx, a, lists) })
	return nil
}

func reconcileHourly(ctx context.Context, a *api.API, lists *Lists) {
	for {
		end := time.Now().Truncate(time.Hour).Add(time.Hour)
		if !topology.Sleep(ctx, time.Until(end)) {
			return
		}
		if !a.Restored() {
			continue
		}
		if err := lists.ReconcileHour(ctx, end); err != nil && ctx.Err() == nil {
			a.Log.Warn("could not reconcile the hot lists; the next try is in an hour", "error", err)
		}
	}
}
