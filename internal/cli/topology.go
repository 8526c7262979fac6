package cli

import (
	"net/http"

	"github.com/freshetfeed/freshet/internal/server"
)

type topologyCommand struct {
	remote `embed:""`
	Format string `enum:"text,mermaid" default:"text" help:"text or mermaid."`
}

func (*topologyCommand) Help() string {
	return "With --server it prints that server's graph, and otherwise this binary's."
}

func (c *topologyCommand) Run(p *program) error {
	if c.Server != "" {
		from, err := c.client()
		if err != nil {
			return err
		}
		text, err := from.call(p, http.MethodGet, "/admin/topology?format="+c.Format, nil)
		p.printf("%s", text)
		return err
	}
	graph, err := server.Graph(p.extensions)
	if err != nil {
		return err
	}
	if c.Format == "mermaid" {
		p.printf("%s", graph.Mermaid())
	} else {
		p.printf("%s", graph)
	}
	return nil
}
