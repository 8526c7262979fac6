// Package server is the feed as a job of package app: its core, which has events, timelines and the stores, and the list of its
// other features.
package server

import (
	"context"
	"log/slog"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/freshetfeed/freshet/internal/region"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app"
	"github.com/freshetfeed/freshet/views/api"
	"github.com/freshetfeed/freshet/views/delivery"
	"github.com/freshetfeed/freshet/views/rank"
	"github.com/freshetfeed/freshet/views/recommend"
	"github.com/freshetfeed/freshet/views/textsearch"
)

// Extension is what a program adds to the standard server.
type Extension = api.Feature

const name = "freshet"

// format is the version of what a generation derives.
const format = "2"

// Options are the flags of freshet serve.
type Options struct {
	app.Options `embed:""`
	Flags       `embed:""`

	Hot      rank.Flags      `embed:""`
	Reco     recommend.Flags `embed:""`
	Regions  region.Flags    `embed:""`
	Webhooks delivery.Config `embed:""`
}

// Job returns the feed with some extensions. Its features keep their flags in o. One job serves for one start.
func Job(o *Options, extensions ...Extension) app.Job {
	standard := []api.Feature{
		rank.Feature(&o.Hot),
		textsearch.Feature(),
		recommend.Feature(&o.Reco),
		region.Feature(&o.Regions),
		delivery.Feature(&o.Webhooks),
	}
	job := app.Job{Name: name, Description: "An activity-feed engine.", Format: format, Folders: []string{searchDir}}
	job.Features = append(job.Features, coreFeature(&o.Flags))
	for _, feature := range slices.Concat(standard, extensions) {
		job.Features = append(job.Features, api.Adapt(feature))
	}
	return job
}

// ApplyDefaults gives each of some flags its default, unless it has a value.
func ApplyDefaults(flags app.Flags) error {
	return kong.ApplyDefaults(flags, kong.Vars{"name": name, "features": ""})
}

// Defaults returns the options that the flags' defaults give.
func Defaults() (o Options) {
	if err := ApplyDefaults(&o); err != nil {
		panic(err) // A flag's tag is malformed.
	}
	return o
}

// Server is a running instance of the feed.
type Server struct{ *app.Instance }

// Start starts an instance and returns once it answers HTTP. ctx bounds only the start.
func Start(ctx context.Context, o Options, log *slog.Logger, extensions ...Extension) (*Server, error) {
	in, err := app.Start(ctx, Job(&o, extensions...), o.Options, log)
	if err != nil {
		return nil, err
	}
	return &Server{in}, nil
}

// Drive is [Start] with the topology in a test driver, no listener, and none of an operator's routes.
func Drive(ctx context.Context, o Options, log *slog.Logger, extensions ...Extension) (*Server, *topology.Driver, error) {
	o.OneLane = true
	in, driver, err := app.Drive(ctx, Job(&o, extensions...), o.Options, log)
	if err != nil {
		return nil, nil, err
	}
	return &Server{in}, driver, nil
}

// API returns the routes, the views and the topology of the generation that is live now.
func (s *Server) API() *api.API { return api.Of(s.Live()) }
