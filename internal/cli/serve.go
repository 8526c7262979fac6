package cli

import (
	"os"
	"runtime/debug"

	"github.com/freshetfeed/freshet/internal/server"
)

type serveCommand struct {
	server.Options `embed:""`
}

// TuneCollector holds the process to a server's budget, unless the environment says otherwise.
func TuneCollector(o server.Options) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(o.HeapBytes())
	}
}

func (c *serveCommand) Run(p *program) error {
	TuneCollector(c.Options)
	s, err := server.Start(p, c.Options, p.log, p.extensions...)
	if err != nil {
		return err
	}
	about := []any{"url", s.URL, "data", c.DataDir}
	if c.APIKey == "" {
		about = append(about, "key-file", server.KeyFile(c.DataDir))
	}
	p.log.Info("listening", about...)
	select {
	case <-s.Ready:
		p.log.Info("ready")
	case <-p.Done():
	}
	<-p.Done()
	return s.Close()
}
