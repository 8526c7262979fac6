// Package cli holds the commands that the feed adds to those of every job.
package cli

import (
	"context"
	"net/http"

	"github.com/freshetfeed/freshet/internal/server"
	"github.com/freshetfeed/freshet/topology/app"
	"github.com/freshetfeed/freshet/topology/app/command"
	"github.com/freshetfeed/freshet/views/api"
)

// Job returns the feed with its commands.
func Job(extensions []api.Feature) app.Job {
	job := server.Job(new(server.Options), extensions...)
	job.Commands = []command.Command{
		{Name: "demo", Runner: &demoCommand{extensions: extensions}, Help: "Serve a generated, lively community from a scratch folder."},
		{Name: "import", Runner: new(importCommand), Help: "Send CSV, JSON, ActivityStreams or edge lists to a server."},
		{Name: "export", Runner: new(exportCommand), Help: "Write a server's log to standard output, as JSON Lines that import reads."},
		{Name: "trace", Runner: new(traceCommand), Help: "Show how far an event has got."},
		{Name: "explain", Runner: new(explainCommand), Help: "Say why a post is or is not in a reader's timeline."},
		{Name: "verify", Runner: new(verifyCommand), Help: "Compare feeds and hot lists with the plain query, and audit the pipeline."},
		{Name: "replay", Runner: new(replayCommand), Help: "Repair Redis and the index for a window of time."},
		{Name: "set", Runner: new(setCommand), Help: "Show or change the settings of fan-out on every instance."},
	}
	return job
}

// send posts events, in the lane that live ones may overtake.
func send(ctx context.Context, to *command.Client, events []byte) error {
	_, err := to.Call(ctx, http.MethodPost, "/events?lane=bulk", events)
	return err
}
