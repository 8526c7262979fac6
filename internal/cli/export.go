package cli

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
)

type exportCommand struct {
	remote `embed:""`
	Actor  *string `placeholder:"ID" help:"Write only this account's events."`
}

func (c *exportCommand) Run(p *program) error {
	from, err := c.client()
	if err != nil {
		return err
	}
	path := "/admin/export"
	if c.Actor != nil {
		path += "?actorId=" + url.QueryEscape(*c.Actor)
	}
	body, err := from.open(p, http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	if _, err := io.Copy(p.stdout, body); err != nil {
		return fmt.Errorf("the export is incomplete: %w", err)
	}
	return nil
}
