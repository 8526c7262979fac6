// Package freshet builds the freshet command, as it ships or with a program's own processors and routes.
package freshet

import (
	"github.com/freshetfeed/freshet/internal/cli"
	"github.com/freshetfeed/freshet/internal/server"
)

// Extension is what a program adds to the standard server: Parts, its processors, sinks and views; and Routes, which
// adds its HTTP routes once the topology runs.
type Extension = server.Extension

// Main runs the freshet command that the process's arguments name, and exits.
func Main(extensions ...Extension) { cli.Main(extensions) }
