package server

import (
	"context"

	"github.com/freshetfeed/freshet/processors"
	"github.com/freshetfeed/freshet/topology"
)

// feature is a part of the product that stands on the timelines' groups.
type feature struct {
	parts []topology.Part
	// open adds its routes and starts its own work, once the topology runs. ctx bounds only the start.
	open func(ctx context.Context, s *stack) error
}

func features(o Options, c processors.Config) []feature {
	return []feature{hotFeature(o, c), recoFeature(o, c), webhookFeature(o, c), consoleFeature()}
}
