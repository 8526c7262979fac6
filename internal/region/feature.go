package region

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"

	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app"
	"github.com/freshetfeed/freshet/topology/app/web"
	"github.com/freshetfeed/freshet/views/api"
	"github.com/freshetfeed/freshet/views/delivery"
)

//go:embed openapi.yaml
var openAPI string

// Flags are the flags of one of two regions.
type Flags struct {
	Name string `name:"region" placeholder:"NAME" help:"This region's name, as MirrorMaker knows its Kafka (default: there is one region)."`
	Peer string `name:"peer-region" placeholder:"NAME" help:"The other region's name, which its mirrored topics begin with."`
}

var regionName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,31}$`)

// Check implements [app.Flags].
func (f *Flags) Check() error {
	switch {
	case *f == Flags{}:
		return nil
	case !regionName.MatchString(f.Name) || !regionName.MatchString(f.Peer):
		return errors.New("--region and --peer-region go together, and each takes up to 32 lower-case letters, digits and -")
	case f.Name == f.Peer:
		return errors.New("--region and --peer-region must differ")
	}
	return nil
}

// checkInstance says why an instance cannot be one of a region.
func (f *Flags) checkInstance(_ context.Context, in *app.Instance) error {
	switch {
	case f.Name == "":
		return nil
	case len(in.Options.Kafka) == 0:
		return errors.New("--region needs --kafka: MirrorMaker cannot reach the embedded one")
	case !in.Has(delivery.Name):
		return errors.New("--region needs webhooks, whose topics the regions mirror: take them out of --without")
	}
	if err := topology.CheckNamespace(Namespace(in.Options.Namespace)); err != nil {
		return fmt.Errorf("--region needs a shorter --namespace: %w", err)
	}
	return nil
}

// Feature returns one region's side of a pair. Without its flags it does nothing. It must come before webhooks.
func Feature(flags *Flags) api.Feature {
	return api.Feature{Essential: true, Flags: flags, OpenAPI: openAPI, Start: flags.checkInstance, Prepare: func(a *api.API) (app.Prepared, error) {
		if flags.Name == "" {
			return app.Prepared{}, nil
		}
		r := New(flags.Name, flags.Peer)
		a.Region = &api.Region{Name: r.Name, CatchUp: r.CatchUp}
		return app.Prepared{Parts: r.Parts(), Open: func(ctx context.Context) error { return openFeature(ctx, a, r) }}, nil
	}}
}

func openFeature(ctx context.Context, a *api.API, r *Region) error {
	if a.Runtime() == nil {
		return errors.New("a region cannot run in a test driver")
	}
	kafka := a.Instance.KafkaConfig()
	kafka.Generation = a.Number
	if err := r.Open(ctx, Local{Runtime: a.Runtime(), Kafka: kafka, Lane: a.Stores.Lane}, a.Instance.Board.Format); err != nil {
		return err
	}
	a.OnClose(r.Close)
	a.Go(r.Run)
	addRoutes(a, r)
	return nil
}

func addRoutes(a *api.API, r *Region) {
	status := web.JSONHandler(func(request *http.Request, _ url.Values) (Status, error) { return r.Status(request.Context()) })
	a.HandleAlways(http.MethodGet, "/admin/region", status)
	a.Handle(http.MethodPost, "/admin/region/sync", func(w http.ResponseWriter, request *http.Request) error {
		_, _, err := r.CatchUp(request.Context())
		if errors.Is(err, ErrDown) {
			return api.Problem{Status: http.StatusServiceUnavailable, Detail: err.Error()}
		}
		if err == nil {
			err = a.Feeds.Sync(request.Context())
		}
		if err != nil {
			return err
		}
		return status(w, request)
	})
}
