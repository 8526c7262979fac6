package graph

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
)

// Part is a group, a table that is served, or a stream. Only one of its fields is set.
type Part struct {
	Group  *Group
	Served *Table
	Stream *Stream
}

// Graph is the groups, streams and tables of a topology, checked against each other.
type Graph struct {
	Groups      []*Group // each after those whose outputs it reads
	served      []*Table
	Streams     []*Stream         // without tables' changes
	Keepers     map[string]*Group // by the name of the table
	DeadLetters *Stream

	problems []error
}

// New joins parts and the dead-letter queue into a graph. Its error lists every mistake, each with its fix. The graph is
// returned even then, and [Graph.Bind] repeats the error.
func New(deadLetters *Stream, parts []Part) (*Graph, error) {
	t := &Graph{Keepers: map[string]*Group{}, DeadLetters: deadLetters}
	t.declare(deadLetters)
	for _, part := range parts {
		switch {
		case part.Group != nil:
			t.Groups = append(t.Groups, part.Group)
		case part.Served != nil:
			t.served = append(t.served, part.Served)
		default:
			t.declare(part.Stream)
		}
	}
	if len(t.Groups) > 0 {
		t.declare(SettledLetters)
		t.declare(LedgerPages)
	}
	for i, g := range t.Groups {
		if slices.ContainsFunc(t.Groups[:i], func(other *Group) bool { return other.Name == g.Name }) {
			t.problem("two groups are named %s: rename one", g.Name)
		}
		t.register(g)
	}
	for _, g := range t.Groups {
		t.checkInputs(g)
		t.checkOptions(g)
		for _, table := range slices.Concat(g.Joins, g.Lookups) {
			t.checkKept(g.Name, table)
		}
	}
	for _, table := range t.served {
		t.checkKept("a view", table)
	}
	if len(t.problems) == 0 {
		t.sort()
	}
	return t, errors.Join(t.problems...)
}

func (t *Graph) problem(format string, args ...any) {
	err := fmt.Errorf(format, args...)
	if !slices.ContainsFunc(t.problems, func(old error) bool { return old.Error() == err.Error() }) {
		t.problems = append(t.problems, err)
	}
}

var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,63}$`)

const nameRule = "use up to 64 lower-case letters, digits, - and _"

// CheckNamespace says why a name cannot be a namespace.
func CheckNamespace(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%q cannot name a namespace: %s", name, nameRule)
	}
	return nil
}

func (t *Graph) checkName(kind, name string) {
	if !validName.MatchString(name) {
		t.problem("%q cannot name a %s: %s", name, kind, nameRule)
	}
}

// internal reports whether a table or timer is the framework's own.
func internal(name string) bool { return len(name) > 0 && name[0] == '~' }

func (t *Graph) stream(name string) *Stream {
	if i := slices.IndexFunc(t.Streams, func(s *Stream) bool { return s.Name == name }); i >= 0 {
		return t.Streams[i]
	}
	return nil
}

func (t *Graph) declare(s *Stream) {
	switch old := t.stream(s.Name); {
	case s.Table != nil:
	case old == nil:
		t.checkName("stream", s.Name)
		t.Streams = append(t.Streams, s)
	case old.Codec != s.Codec:
		t.problem("stream %s is declared with codec %s and with %s: share one declaration, or rename one", s.Name, old.Codec, s.Codec)
	case old.Shape != s.Shape:
		t.problem("stream %s is declared twice with different options: share one declaration", s.Name)
	}
}

func (t *Graph) register(g *Group) {
	t.checkName("group", g.Name)
	for _, in := range g.Inputs {
		t.declare(in.Stream)
	}
	for _, out := range g.Outputs {
		t.declare(out)
		if out.Table != nil {
			t.problem("%s emits to the changes of table %s: only its keeper writes those, with Set", g.Name, out.Name)
		}
	}
	for _, table := range g.Tables {
		if internal(table.Name) {
			continue
		}
		t.checkName("table", table.Name)
		if t.Keepers[table.Name] != nil {
			t.problem("table %s is kept by %s and by %s: let one Persist it and the other Join it, or rename one", table.Name, t.Keepers[table.Name].Name, g.Name)
		}
		t.Keepers[table.Name] = g
	}
}

func (t *Graph) checkKept(reader string, table *Table) {
	keeper := t.Keepers[table.Name]
	if keeper == nil {
		t.problem("%s reads table %s, which no processor keeps: add the processor that has topology.Persist of it", reader, table.Name)
		return
	}
	for _, kept := range keeper.Tables {
		if kept.Name == table.Name && kept.Codec != table.Codec {
			t.problem("%s reads table %s with codec %s, but %s keeps it with %s: share one declaration", reader, table.Name, table.Codec, keeper.Name, kept.Codec)
		}
	}
}

// Writers returns the groups that write a stream.
func (t *Graph) Writers(s *Stream) (writers []*Group) {
	if s.Table != nil {
		return []*Group{t.Keepers[s.Name]}
	}
	for _, g := range t.Groups {
		if slices.ContainsFunc(g.Outputs, func(out *Stream) bool { return out.Name == s.Name }) {
			writers = append(writers, g)
		}
	}
	return writers
}

func (t *Graph) checkInputs(g *Group) {
	if len(g.Inputs) == 0 && len(g.Mistakes) == 0 {
		t.problem("%s reads nothing: add topology.Input, or topology.Batch to a sink", g.Name)
	}
	for i, in := range g.Inputs {
		s := in.Stream
		switch {
		case g.Sink != (in.Write != nil):
			t.problem("%s reads %s in the wrong way: a processor takes topology.Input and a sink topology.Batch", g.Name, s.Name)
		case s.Table != nil && t.Keepers[s.Name] == g:
			t.problem("%s reads the changes of its own table %s: use topology.Loop", g.Name, s.Name)
		case s.Table != nil:
			t.checkKept(g.Name, s.Table)
		case !s.External && len(t.Writers(s)) == 0:
			t.problem("%s reads stream %s, which nothing writes: add the processor that has topology.Output of it, or declare it topology.External", g.Name, s.Name)
		}
		if slices.ContainsFunc(g.Inputs[:i], func(other *Input) bool {
			return other.Stream.Name == s.Name && (other.Stream.Table == nil) == (s.Table == nil)
		}) {
			t.problem("%s reads %s twice: do both things in one handler", g.Name, s.Name)
		}
	}
}

func (t *Graph) checkOptions(g *Group) {
	for _, mistake := range g.Mistakes {
		t.problem("%s: %s", g.Name, mistake)
	}
	if g.Sink && (len(g.Outputs)+len(g.Tables)+len(g.Joins)+len(g.Lookups) > 0 || g.Delivery != AtLeastOnce) {
		t.problem("sink %s cannot have tables, timers, outputs or other semantics: put a processor in front of it", g.Name)
	}
	for _, name := range g.After {
		if !slices.ContainsFunc(t.Groups, func(other *Group) bool { return other.Name == name }) {
			t.problem("%s waits for the group %s, which is not in the topology: add it", g.Name, name)
		}
	}
	if g.Timeout <= 0 || g.MaxRecords <= 0 || g.MaxBytes <= 0 {
		t.problem("%s: Timeout and MaxPending must be above 0", g.Name)
	}
	for i, timer := range g.Timers {
		if !internal(timer.Name) {
			t.checkName("timer", timer.Name)
		}
		if slices.ContainsFunc(g.Timers[:i], func(other TimerHandler) bool { return other.TimerID == timer.TimerID }) {
			t.problem("%s handles timer %s twice: rename one", g.Name, timer.Name)
		}
	}
}

// sort puts each group after those that feed it.
func (t *Graph) sort() {
	var sorted []*Group
	for rest := slices.Clone(t.Groups); len(rest) > 0; {
		next := slices.IndexFunc(rest, func(g *Group) bool {
			return !slices.ContainsFunc(g.Inputs, func(in *Input) bool {
				return !in.Feedback && slices.ContainsFunc(t.Writers(in.Stream), func(w *Group) bool { return w != g && slices.Contains(rest, w) })
			})
		})
		if next < 0 {
			var names []string
			for _, g := range rest {
				names = append(names, g.Name)
			}
			t.problem("some of %v feed each other in a circle: merge them into one processor with topology.Loop, or read one stream with topology.Feedback", names)
			return
		}
		sorted = append(sorted, rest[next])
		rest = slices.Delete(rest, next, next+1)
	}
	t.Groups = sorted
}
