package cli

import (
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/freshetfeed/freshet/topology/app/command"
)

type exportCommand struct {
	command.Remote `embed:""`
	Actor          *string `placeholder:"ID" help:"Write only this account's events."`
}

func (c *exportCommand) Run(p *command.Program) error {
	from, err := c.Client()
	if err != nil {
		return err
	}
	path := "/admin/export"
	if c.Actor != nil {
		path += "?actorId=" + url.QueryEscape(*c.Actor)
	}
	body, err := from.Open(p, http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	if _, err := io.Copy(p.Stdout, body); err != nil {
		return fmt.Errorf("the export is incomplete: %w", err)
	}
	return nil
}
