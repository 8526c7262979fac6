package topology

import (
	"fmt"
	"slices"
	"strings"
)

// edge is one of a group's links to a stream or table.
type edge struct {
	verb, name string
	table, out bool
}

func (g *groupDef) edges() (edges []edge) {
	for _, in := range g.inputs {
		edges = append(edges, edge{"reads", in.stream.name, in.stream.table != nil, false})
	}
	for i, tables := range [][]*tableDef{g.joins, g.lookups, g.tables} {
		for _, table := range tables {
			if !internal(table.name) {
				edges = append(edges, edge{[]string{"joins", "looks up", "keeps"}[i], table.name, true, i == 2})
			}
		}
	}
	for _, out := range g.outputs {
		edges = append(edges, edge{"writes", out.name, false, true})
	}
	return edges
}

func (e edge) kind() string {
	if e.table {
		return "table"
	}
	return "stream"
}

func (g *groupDef) kind() string {
	if g.sink {
		return "sink"
	}
	return "processor"
}

// Node is a group with its links, for programs that draw the graph.
type Node struct {
	Name string `json:"name"`
	// Kind is processor or sink.
	Kind  string `json:"kind"`
	Links []Link `json:"links"`
	// Background is set if the group has the option [Background].
	Background bool `json:"-"`
}

// Link says that a group reads, joins, looks up, keeps or writes a stream or a table.
type Link struct {
	Verb string `json:"verb"`
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// Nodes returns the groups, each after those that feed it.
func (t *Topology) Nodes() (nodes []Node) {
	for _, g := range t.groups {
		node := Node{Name: g.name, Kind: g.kind(), Background: g.background}
		for _, e := range g.edges() {
			node.Links = append(node.Links, Link{e.verb, e.kind(), e.name})
		}
		nodes = append(nodes, node)
	}
	return nodes
}

// GroupsOf returns the names of the groups among some of the topology's parts, and of those that keep the tables which the
// parts serve. A program that reads what the parts make passes them to [Host.Await].
func (t *Topology) GroupsOf(parts ...Part) []string {
	var names []string
	for _, part := range parts {
		switch part := part.(type) {
		case Group:
			names = append(names, part.name)
		case served:
			names = append(names, t.keepers[part.table.name].name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// String lists the groups, each after those that feed it, and then the views.
func (t *Topology) String() string {
	var b strings.Builder
	for _, g := range t.groups {
		fmt.Fprintf(&b, "%s %s (%s)\n", g.kind(), g.name, g.delivery)
		for _, e := range g.edges() {
			fmt.Fprintf(&b, "  %-8s %-6s %s\n", e.verb, e.kind(), e.name)
		}
	}
	for _, table := range t.served {
		fmt.Fprintf(&b, "view of table %s\n", table.name)
	}
	return b.String()
}

// Mermaid draws the topology as a Mermaid flowchart.
func (t *Topology) Mermaid() string {
	var b strings.Builder
	var nodes []string
	shapes := map[string]string{"processor": `["%s"]`, "sink": `[["%s"]]`, "stream": `(["%s"])`, "table": `[("%s")]`, "views": `{{"%s"}}`}
	node := func(kind, name string) string {
		i := slices.Index(nodes, kind+name)
		if i < 0 {
			i, nodes = len(nodes), append(nodes, kind+name)
			fmt.Fprintf(&b, "  n%d%s\n", i, fmt.Sprintf(shapes[kind], name))
		}
		return fmt.Sprint("n", i)
	}
	b.WriteString("flowchart LR\n")
	for _, g := range t.groups {
		for _, e := range g.edges() {
			from, arrow, to := node(e.kind(), e.name), "-->", node(g.kind(), g.name)
			if e.out {
				from, to = to, from
			} else if e.verb != "reads" {
				arrow = "-. " + e.verb + " .->"
			}
			fmt.Fprintf(&b, "  %s %s %s\n", from, arrow, to)
		}
	}
	for _, table := range t.served {
		from, to := node("table", table.name), node("views", "views")
		fmt.Fprintf(&b, "  %s -.-> %s\n", from, to)
	}
	return b.String()
}
