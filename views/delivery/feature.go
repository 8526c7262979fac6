package delivery

import (
	"context"
	"embed"
	"errors"
	"io/fs"
	"net/netip"
	"time"

	"github.com/freshetfeed/freshet/topology/app"
	"github.com/freshetfeed/freshet/views/api"
)

//go:embed console
var files embed.FS

//go:embed openapi.yaml
var openAPI string

// Config is the flags of webhooks.
type Config struct {
	Allow       []netip.Prefix `name:"webhook-allow" placeholder:"CIDR" help:"Ranges that webhooks may reach although they are not public."`
	Retention   time.Duration  `name:"webhook-retention" default:"120h" help:"How long the delivery log is kept, and so how far back a replay reaches."`
	Timeout     time.Duration  `name:"webhook-timeout" default:"15s" help:"How long a receiver may take to answer."`
	GiveUp      time.Duration  `name:"webhook-give-up" default:"72h" help:"How long an event is retried, and an endpoint may fail before it is disabled."`
	Concurrency int            `name:"webhook-concurrency" default:"8" help:"Live requests at a time to one endpoint."`
	ReplayRate  int            `name:"webhook-replay-rate" default:"2500" help:"Events a second that one replay sends at most."`
}

// Check implements [app.Flags].
func (o *Config) Check() error {
	switch {
	case o.Retention < time.Minute:
		return errors.New("--webhook-retention must be at least 1m")
	case o.Timeout <= 0 || o.GiveUp <= 0:
		return errors.New("--webhook-timeout and --webhook-give-up must be above 0")
	case o.Concurrency < 1 || o.ReplayRate < 1:
		return errors.New("--webhook-concurrency and --webhook-replay-rate must be at least 1")
	}
	return nil
}

// Name is the feature's name.
const Name = "webhooks"

// Feature returns webhooks. No read needs them, so an instance is ready without them.
func Feature(flags *Config) api.Feature {
	panel, _ := fs.Sub(files, "console") // The name is valid.
	return api.Feature{
		Name: Name, Flags: flags, OpenAPI: openAPI,
		Panel: app.Panel{Name: "webhooks", Title: "Webhooks", Files: panel},
		Prepare: func(a *api.API) (app.Prepared, error) {
			c := New(*flags)
			if a.Region != nil {
				c.Region, c.Mirror = a.Region.Name, a.Region.CatchUp
			}
			return app.Prepared{Parts: c.Parts(), Open: func(context.Context) error { return openFeature(a, c) }}, nil
		},
	}
}

func openFeature(a *api.API, c *Courier) error {
	a.OnClose(c.Close)
	a.OnRetire(c.Close)
	addRoutes(a, c)
	if a.Region != nil {
		addFailover(a, c)
	}
	return c.Open(a.Host, a.Feeds, a.Log)
}
