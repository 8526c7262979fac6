package topology

import "github.com/freshetfeed/freshet/topology/internal/graph"

// Part is something that a topology is made of: a [Group], the result of [Serve], or a [Stream] that no group touches.
type Part interface{ part() graph.Part }

func (g Group) part() graph.Part { return graph.Part{Group: g.def} }

func (s served) part() graph.Part { return graph.Part{Served: s.table} }

func (s *Stream[V]) part() graph.Part { return graph.Part{Stream: s.def} }

// Topology is a checked graph of groups, streams and tables. Topics, drawings and the order of the sync barrier all
// derive from it.
type Topology struct{ graph *graph.Graph }

// New joins parts into a topology. Its error lists every mistake, each with its fix.
func New(parts ...Part) (*Topology, error) {
	var all []graph.Part
	for _, part := range parts {
		all = append(all, part.part())
	}
	g, err := graph.New(DeadLetters.def, all)
	return &Topology{g}, err
}

// CheckNamespace says why a name cannot be a namespace.
func CheckNamespace(name string) error { return graph.CheckNamespace(name) }
