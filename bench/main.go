// Command bench measures Freshet beside its alternatives. See docs/benchmarks.md.
package main

import (
	"context"
	"os"
	"os/signal"

	"github.com/alecthomas/kong"

	"github.com/freshetfeed/freshet/bench/internal/aggregation"
	"github.com/freshetfeed/freshet/bench/internal/reco"
	"github.com/freshetfeed/freshet/bench/internal/webhooks"
)

func main() {
	var commands struct {
		Topology aggregation.Command `cmd:"" help:"One keyed aggregation on the topology package, stock goka and Kafka Streams."`
		Worker   aggregation.Worker  `cmd:"" hidden:""`
		Reco     reco.Command        `cmd:"" help:"Recommendations through a server, beside batch models."`
		Webhooks webhooks.Command    `cmd:"" help:"The delivery of webhooks."`
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	parsed := kong.Parse(&commands, kong.DefaultEnvars("FRESHET"), kong.BindTo(ctx, (*context.Context)(nil)))
	parsed.FatalIfErrorf(parsed.Run())
}
