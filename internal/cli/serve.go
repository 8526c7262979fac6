package cli

import (
	"github.com/freshetfeed/freshet/internal/server"
)

type serveCommand struct {
	server.Options `embed:""`
}

func (c *serveCommand) Run(p *program) error {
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
