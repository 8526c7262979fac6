package cli

import (
	"fmt"
	"io"
	"net/http"
)

type exportCommand struct {
	remote `embed:""`
}

func (c *exportCommand) Run(p *program) error {
	from, err := c.client()
	if err != nil {
		return err
	}
	body, err := from.open(p, http.MethodGet, "/admin/export", nil)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	if _, err := io.Copy(p.stdout, body); err != nil {
		return fmt.Errorf("the export is incomplete: %w", err)
	}
	return nil
}
