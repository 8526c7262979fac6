package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/freshetfeed/freshet/internal/courier"
	"github.com/freshetfeed/freshet/internal/region"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/views/api"
	"github.com/freshetfeed/freshet/views/webhookapi"
)

// RegionOptions are the flags of one of two regions.
type RegionOptions struct {
	Name string `name:"region" placeholder:"NAME" help:"This region's name, as MirrorMaker knows its Kafka (default: there is one region)."`
	Peer string `name:"peer-region" placeholder:"NAME" help:"The other region's name, which its mirrored topics begin with."`
}

var regionName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,31}$`)

func (o Options) checkRegions() error {
	switch r := o.Regions; {
	case r == RegionOptions{}:
		return nil
	case !regionName.MatchString(r.Name) || !regionName.MatchString(r.Peer):
		return errors.New("--region and --peer-region go together, and each takes up to 32 lower-case letters, digits and -")
	case r.Name == r.Peer:
		return errors.New("--region and --peer-region must differ")
	case len(o.Kafka) == 0:
		return errors.New("--region needs --kafka: MirrorMaker cannot reach the embedded one")
	}
	if err := topology.CheckNamespace(region.Namespace(o.Namespace)); err != nil {
		return fmt.Errorf("--region needs a shorter --namespace: %w", err)
	}
	return nil
}

// inRegion adds to webhooks all that a region needs, if there are two.
func (o Options) inRegion(c *courier.Courier, webhooks feature) feature {
	if o.Regions.Name == "" {
		return webhooks
	}
	r := region.New(o.Regions.Name, o.Regions.Peer)
	c.Region, c.Mirror = r.Name, r.CatchUp
	return feature{parts: slices.Concat(webhooks.parts, r.Parts()), open: func(ctx context.Context, s *stack) error {
		if s.runtime == nil {
			return errors.New("a region cannot run in a test driver")
		}
		secure, err := o.secureKafka()
		if err != nil {
			return err
		}
		kafka := topology.Config{
			Brokers: o.Kafka, Sarama: secure, Dir: filepath.Join(o.DataDir, stateDir), Namespace: o.Namespace, Generation: s.generation,
			Partitions: o.Partitions, Logger: s.log, ViewsOnly: !slices.Contains(o.Roles, roleProcessors),
		}
		if err := r.Open(ctx, region.Local{Runtime: s.runtime, Kafka: kafka, Lane: s.config.Lane}); err != nil {
			return err
		}
		s.onClose(r.Close)
		s.run(r.Run)
		addRegionRoutes(s, r)
		webhookapi.AddFailover(s.API, c)
		return webhooks.open(ctx, s)
	}}
}

func addRegionRoutes(s *stack, r *region.Region) {
	status := api.JSONHandler(func(request *http.Request, _ url.Values) (region.Status, error) { return r.Status(request.Context()) })
	s.HandleAlways(http.MethodGet, "/admin/region", status)
	s.Handle(http.MethodPost, "/admin/region/sync", func(w http.ResponseWriter, request *http.Request) error {
		_, _, err := r.CatchUp(request.Context())
		if errors.Is(err, region.ErrDown) {
			return api.Problem{Status: http.StatusServiceUnavailable, Detail: err.Error()}
		}
		if err == nil {
			err = s.Feeds.Sync(request.Context())
		}
		if err != nil {
			return err
		}
		return status(w, request)
	})
}
