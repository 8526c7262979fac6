// Command bench measures Freshet beside its alternatives. See docs/benchmarks.md.
package main

import (
	"context"
	"os"
	"os/signal"

	"github.com/alecthomas/kong"

	"github.com/freshetfeed/freshet/bench/internal/aggregation"
	"github.com/freshetfeed/freshet/bench/internal/feed"
	"github.com/freshetfeed/freshet/bench/internal/reco"
	"github.com/freshetfeed/freshet/bench/internal/webhooks"
)

func main() {
	var commands struct {
		Topology   aggregation.Command `cmd:"" help:"One keyed aggregation on the topology package, stock goka and Kafka Streams."`
		Worker     aggregation.Worker  `cmd:"" hidden:""`
		Feed       feed.Command        `cmd:"" help:"Fan-out, reads, freshness and memory, beside hand-tuned feeds."`
		Lanes      feed.Lanes          `cmd:"" help:"A post under a burst, with lanes and without; and a rebuild beside the import."`
		Wide       feed.Wide           `cmd:"" help:"Every route and command, at one size and at ten times it."`
		FeedWorker feed.Worker         `cmd:"" hidden:""`
		Reco       reco.Command        `cmd:"" help:"Recommendations through a server, beside batch models."`
		Webhooks   webhooks.Command    `cmd:"" help:"The delivery of webhooks."`
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	parsed := kong.Parse(&commands, kong.DefaultEnvars("FRESHET"), kong.BindTo(ctx, (*context.Context)(nil)))
	parsed.FatalIfErrorf(parsed.Run())
}
