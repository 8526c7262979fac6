// Package cli holds the freshet command's flags and subcommands.
package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/freshetfeed/freshet/internal/server"
)

type commands struct {
	LogFormat string           `default:"text" enum:"text,json" help:"How the log on standard error is written: text or json."`
	LogLevel  slog.Level       `default:"info" help:"The least that is logged: debug, info, warn or error."`
	Version   kong.VersionFlag `env:"-" help:"Print the version and exit."`

	Demo     demoCommand     `cmd:"" help:"Serve a generated, lively community from a scratch folder."`
	Serve    serveCommand    `cmd:"" help:"Run the topology and the HTTP API."`
	Import   importCommand   `cmd:"" help:"Send CSV, JSON, ActivityStreams or edge lists to a server."`
	Export   exportCommand   `cmd:"" help:"Write a server's log to standard output, as JSON Lines that import reads."`
	Topology topologyCommand `cmd:"" help:"Print the graph of processors, streams and tables."`
	Status   statusCommand   `cmd:"" help:"Show lag, state and health, for each instance and processor."`
	Trace    traceCommand    `cmd:"" help:"Show how far an event has got."`
	Explain  explainCommand  `cmd:"" help:"Say why a post is or is not in a reader's timeline."`
	Verify   verifyCommand   `cmd:"" help:"Compare feeds and hot lists with the plain query, and audit the pipeline."`
	DLQ      dlqCommands     `cmd:"" name:"dlq" help:"List, show, replay or drop dead letters."`
	Replay   replayCommand   `cmd:"" help:"Repair Redis and the index for a window of time."`
	Rebuild  rebuildCommand  `cmd:"" help:"Derive everything, or one processor's state, again from the log."`
	Set      setCommand      `cmd:"" help:"Show or change the settings of fan-out on every instance."`
}

// program is what commands work with.
type program struct {
	context.Context
	stdin          io.Reader
	stdout, stderr io.Writer
	log            *slog.Logger
	extensions     []server.Extension
}

func (p *program) printf(format string, args ...any) { _, _ = fmt.Fprintf(p.stdout, format, args...) }

func (c *commands) logger(to io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: c.LogLevel}
	if c.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(to, options))
	}
	return slog.New(slog.NewTextHandler(to, options))
}

// Main runs the command that the process's arguments name, and exits.
func Main(extensions []server.Extension) {
	var flags commands
	build, _ := debug.ReadBuildInfo()
	parsed := kong.Parse(&flags, kong.DefaultEnvars("FRESHET"), kong.ShortUsageOnError(), kong.Vars{"server": defaultServer, "version": version(build)},
		kong.Description("An activity-feed engine. Every flag can also be set in the environment."))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	log := flags.logger(os.Stderr)
	slog.SetDefault(log)
	parsed.FatalIfErrorf(parsed.Run(&program{ctx, os.Stdin, os.Stdout, os.Stderr, log, extensions}))
}
