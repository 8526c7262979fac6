package app

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/freshetfeed/freshet/topology/app/command"
)

type commands struct {
	LogFormat string           `default:"text" enum:"text,json" help:"How the log on standard error is written: text or json."`
	LogLevel  slog.Level       `default:"info" help:"The least that is logged: debug, info, warn or error."`
	Version   kong.VersionFlag `env:"-" help:"Print the version and exit."`

	Serve    serveCommand    `cmd:"" help:"Run the topology and the HTTP API."`
	Topology topologyCommand `cmd:"" help:"Print the graph of processors, streams and tables."`
	Status   statusCommand   `cmd:"" help:"Show lag, state and health, for each instance and processor."`
	DLQ      dlqCommands     `cmd:"" name:"dlq" help:"List, show, replay or drop dead letters."`
	Rebuild  rebuildCommand  `cmd:"" help:"Derive everything, or one processor's state, again from its sources."`
}

func (c *commands) logger(to io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: c.LogLevel}
	if c.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(to, options))
	}
	return slog.New(slog.NewTextHandler(to, options))
}

// variables are what the tags of flags can name.
func (j Job) variables() kong.Vars {
	build, _ := debug.ReadBuildInfo()
	return kong.Vars{"name": j.Name, "features": j.listFeatures(), "server": command.DefaultServer, "version": version(build)}
}

// Main runs the command that the process's arguments name, and exits. Each flag has a twin in the environment: for a job
// named orders, --data-dir is ORDERS_DATA_DIR.
func Main(job Job) {
	if err := job.checkNames(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	var flags commands
	for _, f := range job.Features {
		if f.Flags != nil {
			flags.Serve.Plugins = append(flags.Serve.Plugins, f.Flags)
		}
	}
	options := []kong.Option{
		job.variables(), kong.ShortUsageOnError(),
		kong.DefaultEnvars(strings.ToUpper(strings.ReplaceAll(job.Name, "-", "_"))),
		kong.Description(strings.TrimSpace(job.Description + " Every flag can also be set in the environment.")),
	}
	for _, c := range job.Commands {
		options = append(options, kong.DynamicCommand(c.Name, c.Help, "", c.Runner))
	}
	parsed := kong.Parse(&flags, options...)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	log := flags.logger(os.Stderr)
	slog.SetDefault(log)
	parsed.FatalIfErrorf(parsed.Run(&command.Program{Context: ctx, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Log: log}, job))
}

type serveCommand struct {
	Options `embed:""`
	kong.Plugins
}

func (c *serveCommand) Run(p *command.Program, job Job) error {
	c.LimitMemory()
	in, err := Start(p, job, c.Options, p.Log)
	if err != nil {
		return err
	}
	about := []any{"url", in.URL, "data", c.DataDir}
	if c.APIKey == "" {
		about = append(about, "key-file", command.KeyFile(c.DataDir))
	}
	p.Log.Info("listening", about...)
	select {
	case <-in.Ready:
		p.Log.Info("ready")
	case <-p.Done():
	}
	<-p.Done()
	return in.Close()
}

type topologyCommand struct {
	command.Remote `embed:""`
	Format         string `enum:"text,mermaid" default:"text" help:"text or mermaid."`
}

func (*topologyCommand) Help() string {
	return "With --server it prints that server's graph, and otherwise this binary's."
}

func (c *topologyCommand) Run(p *command.Program, job Job) error {
	if c.Server != "" {
		from, err := c.Client()
		if err != nil {
			return err
		}
		text, err := from.Call(p, http.MethodGet, "/admin/topology?format="+c.Format, nil)
		p.Printf("%s", text)
		return err
	}
	graph, err := job.Graph()
	if err != nil {
		return err
	}
	if c.Format == "mermaid" {
		p.Printf("%s", graph.Mermaid())
	} else {
		p.Printf("%s", graph)
	}
	return nil
}
