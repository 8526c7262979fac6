// Package freshet builds the freshet command, as it ships or with a program's own processors and routes.
package freshet

import (
	"github.com/freshetfeed/freshet/internal/cli"
	"github.com/freshetfeed/freshet/topology/app"
	"github.com/freshetfeed/freshet/views/api"
)

// Extension is what a program adds to the standard server. Most need only Parts, their processors, sinks and views, and
// Routes, which adds their HTTP routes once the topology runs. Hot lists, search, recommendations and webhooks are of this
// type too; [app.FeatureOf] has all its fields.
type Extension = app.FeatureOf[*api.API]

// Main runs the freshet command that the process's arguments name, and exits.
func Main(extensions ...Extension) { app.Main(cli.Job(extensions)) }
