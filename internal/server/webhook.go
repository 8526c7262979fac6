package server

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/freshetfeed/freshet/internal/courier"
	"github.com/freshetfeed/freshet/processors"
	"github.com/freshetfeed/freshet/views/webhookapi"
)

// WebhookOptions are the flags of webhooks.
type WebhookOptions struct {
	Allow       []netip.Prefix `name:"webhook-allow" placeholder:"CIDR" help:"Ranges that webhooks may reach although they are not public."`
	Retention   time.Duration  `name:"webhook-retention" default:"120h" help:"How long the delivery log is kept, and so how far back a replay reaches."`
	Timeout     time.Duration  `name:"webhook-timeout" default:"15s" help:"How long a receiver may take to answer."`
	GiveUp      time.Duration  `name:"webhook-give-up" default:"72h" help:"How long an event is retried, and an endpoint may fail before it is disabled."`
	Concurrency int            `name:"webhook-concurrency" default:"8" help:"Live requests at a time to one endpoint."`
	ReplayRate  int            `name:"webhook-replay-rate" default:"2500" help:"Events a second that one replay sends at most."`
}

func (o WebhookOptions) check() error {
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

func webhookFeature(o Options, _ processors.Config) feature {
	c := courier.New(courier.Config(o.Webhooks))
	return o.inRegion(c, feature{parts: c.Parts(), open: func(_ context.Context, s *stack) error {
		s.onClose(c.Close)
		s.onRetire = append(s.onRetire, c.Close)
		webhookapi.Add(s.API, c)
		return c.Open(s.Host, s.Feeds, s.log)
	}})
}
