package graph

import (
	"fmt"
	"slices"
	"strings"
)

// Edge is one of a group's links to a stream or table.
type Edge struct {
	Verb, Name string
	table, out bool
}

// Edges lists the group's links, without those to the framework's own tables.
func (g *Group) Edges() (edges []Edge) {
	for _, in := range g.Inputs {
		edges = append(edges, Edge{"reads", in.Stream.Name, in.Stream.Table != nil, false})
	}
	for i, tables := range [][]*Table{g.Joins, g.Lookups, g.Tables} {
		for _, table := range tables {
			if !internal(table.Name) {
				edges = append(edges, Edge{[]string{"joins", "looks up", "keeps"}[i], table.Name, true, i == 2})
			}
		}
	}
	for _, out := range g.Outputs {
		edges = append(edges, Edge{"writes", out.Name, false, true})
	}
	return edges
}

// Kind is table or stream.
func (e Edge) Kind() string {
	if e.table {
		return "table"
	}
	return "stream"
}

// Kind is processor or sink.
func (g *Group) Kind() string {
	if g.Sink {
		return "sink"
	}
	return "processor"
}

// String lists the groups, each after those that feed it, and then the views.
func (t *Graph) String() string {
	var b strings.Builder
	for _, g := range t.Groups {
		fmt.Fprintf(&b, "%s %s (%s)\n", g.Kind(), g.Name, g.Delivery)
		for _, e := range g.Edges() {
			fmt.Fprintf(&b, "  %-8s %-6s %s\n", e.Verb, e.Kind(), e.Name)
		}
	}
	for _, table := range t.served {
		fmt.Fprintf(&b, "view of table %s\n", table.Name)
	}
	return b.String()
}

// Mermaid draws the topology as a Mermaid flowchart.
func (t *Graph) Mermaid() string {
	var b strings.Builder
	var nodes []string
	shapes := map[string]string{"processor": `["%s"]`, "sink": `[["%s"]]`, "stream": `(["%s"])`, "table": `[("%s")]`, "views": `{{"%s"}}`}
	node := func(kind, name string) string {
		i := slices.Index(nodes, kind+name)
		if i < 0 {
			i = len(nodes)
			nodes = append(nodes, kind+name)
			fmt.Fprintf(&b, "  n%d%s\n", i, fmt.Sprintf(shapes[kind], name))
		}
		return fmt.Sprint("n", i)
	}
	b.WriteString("flowchart LR\n")
	for _, g := range t.Groups {
		for _, e := range g.Edges() {
			from, arrow, to := node(e.Kind(), e.Name), "-->", node(g.Kind(), g.Name)
			if e.out {
				from, to = to, from
			} else if e.Verb != "reads" {
				arrow = "-. " + e.Verb + " .->"
			}
			fmt.Fprintf(&b, "  %s %s %s\n", from, arrow, to)
		}
	}
	for _, table := range t.served {
		from, to := node("table", table.Name), node("views", "views")
		fmt.Fprintf(&b, "  %s -.-> %s\n", from, to)
	}
	return b.String()
}
