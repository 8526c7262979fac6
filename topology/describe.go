package topology

import "slices"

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
	for _, g := range t.graph.Groups {
		node := Node{Name: g.Name, Kind: g.Kind(), Background: g.Background}
		for _, e := range g.Edges() {
			node.Links = append(node.Links, Link{e.Verb, e.Kind(), e.Name})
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
		switch part := part.part(); {
		case part.Group != nil:
			names = append(names, part.Group.Name)
		case part.Served != nil:
			names = append(names, t.graph.Keepers[part.Served.Name].Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// String lists the groups, each after those that feed it, and then the views.
func (t *Topology) String() string { return t.graph.String() }

// Mermaid draws the topology as a Mermaid flowchart.
func (t *Topology) Mermaid() string { return t.graph.Mermaid() }
