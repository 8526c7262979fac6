package topology

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
)

// Part is something that a topology is made of: a [Group], the result of [Serve], or a [Stream] that no group touches.
type Part interface{ addTo(t *Topology) }

func (g Group) addTo(t *Topology) { t.groups = append(t.groups, g.groupDef) }

func (s served) addTo(t *Topology) { t.served = append(t.served, s.table) }

func (s *Stream[V]) addTo(t *Topology) { t.declare(s.def) }

// Topology is a checked graph of groups, streams and tables. Topics, drawings and the order of the sync barrier all
// derive from it.
type Topology struct {
	groups  []*groupDef // each after those whose outputs it reads
	served  []*tableDef
	streams []*streamDef // without tables' changes
	keepers map[string]*groupDef

	problems []error
}

// New joins parts into a topology. Its error lists every mistake, each with its fix.
func New(parts ...Part) (*Topology, error) {
	t := &Topology{keepers: map[string]*groupDef{}}
	t.declare(DeadLetters.def)
	for _, part := range parts {
		part.addTo(t)
	}
	if len(t.groups) > 0 {
		t.declare(settled.def)
		t.declare(pages.def)
	}
	for i, g := range t.groups {
		if slices.ContainsFunc(t.groups[:i], func(other *groupDef) bool { return other.name == g.name }) {
			t.problem("two groups are named %s: rename one", g.name)
		}
		t.register(g)
	}
	for _, g := range t.groups {
		t.checkInputs(g)
		t.checkOptions(g)
		for _, table := range slices.Concat(g.joins, g.lookups) {
			t.checkKept(g.name, table)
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

func (t *Topology) problem(format string, args ...any) {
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

func (t *Topology) checkName(kind, name string) {
	if !validName.MatchString(name) {
		t.problem("%q cannot name a %s: %s", name, kind, nameRule)
	}
}

// internal reports whether a table or timer is the framework's own.
func internal(name string) bool { return len(name) > 0 && name[0] == '~' }

func (t *Topology) stream(name string) *streamDef {
	if i := slices.IndexFunc(t.streams, func(s *streamDef) bool { return s.name == name }); i >= 0 {
		return t.streams[i]
	}
	return nil
}

func (t *Topology) declare(s *streamDef) {
	switch old := t.stream(s.name); {
	case s.table != nil:
	case old == nil:
		t.checkName("stream", s.name)
		t.streams = append(t.streams, s)
	case old.codec != s.codec:
		t.problem("stream %s is declared with codec %s and with %s: share one declaration, or rename one", s.name, old.codec, s.codec)
	case old.streamShape != s.streamShape:
		t.problem("stream %s is declared twice with different options: share one declaration", s.name)
	}
}

func (t *Topology) register(g *groupDef) {
	t.checkName("group", g.name)
	for _, in := range g.inputs {
		t.declare(in.stream)
	}
	for _, out := range g.outputs {
		if t.declare(out); out.table != nil {
			t.problem("%s emits to the changes of table %s: only its keeper writes those, with Set", g.name, out.name)
		}
	}
	for _, table := range g.tables {
		if internal(table.name) {
			continue
		}
		if t.checkName("table", table.name); t.keepers[table.name] != nil {
			t.problem("table %s is kept by %s and by %s: let one Persist it and the other Join it, or rename one", table.name, t.keepers[table.name].name, g.name)
		}
		t.keepers[table.name] = g
	}
}

func (t *Topology) checkKept(reader string, table *tableDef) {
	keeper := t.keepers[table.name]
	if keeper == nil {
		t.problem("%s reads table %s, which no processor keeps: add the processor that has topology.Persist of it", reader, table.name)
		return
	}
	for _, kept := range keeper.tables {
		if kept.name == table.name && kept.codec != table.codec {
			t.problem("%s reads table %s with codec %s, but %s keeps it with %s: share one declaration", reader, table.name, table.codec, keeper.name, kept.codec)
		}
	}
}

// writers returns the groups that write a stream.
func (t *Topology) writers(s *streamDef) (writers []*groupDef) {
	if s.table != nil {
		return []*groupDef{t.keepers[s.name]}
	}
	for _, g := range t.groups {
		if slices.ContainsFunc(g.outputs, func(out *streamDef) bool { return out.name == s.name }) {
			writers = append(writers, g)
		}
	}
	return writers
}

func (t *Topology) checkInputs(g *groupDef) {
	if len(g.inputs) == 0 && len(g.mistakes) == 0 {
		t.problem("%s reads nothing: add topology.Input, or topology.Batch to a sink", g.name)
	}
	for i, in := range g.inputs {
		s := in.stream
		switch {
		case g.sink != (in.write != nil):
			t.problem("%s reads %s in the wrong way: a processor takes topology.Input and a sink topology.Batch", g.name, s.name)
		case s.table != nil && t.keepers[s.name] == g:
			t.problem("%s reads the changes of its own table %s: use topology.Loop", g.name, s.name)
		case s.table != nil:
			t.checkKept(g.name, s.table)
		case !s.external && len(t.writers(s)) == 0:
			t.problem("%s reads stream %s, which nothing writes: add the processor that has topology.Output of it, or declare it topology.External", g.name, s.name)
		}
		if slices.ContainsFunc(g.inputs[:i], func(other *input) bool {
			return other.stream.name == s.name && (other.stream.table == nil) == (s.table == nil)
		}) {
			t.problem("%s reads %s twice: do both things in one handler", g.name, s.name)
		}
	}
}

func (t *Topology) checkOptions(g *groupDef) {
	for _, mistake := range g.mistakes {
		t.problem("%s: %s", g.name, mistake)
	}
	if g.sink && (len(g.outputs)+len(g.tables)+len(g.joins)+len(g.lookups) > 0 || g.delivery != AtLeastOnce) {
		t.problem("sink %s cannot have tables, timers, outputs or other semantics: put a processor in front of it", g.name)
	}
	for _, name := range g.after {
		if !slices.ContainsFunc(t.groups, func(other *groupDef) bool { return other.name == name }) {
			t.problem("%s waits for the group %s, which is not in the topology: add it", g.name, name)
		}
	}
	if g.timeout <= 0 || g.maxRecords <= 0 || g.maxBytes <= 0 {
		t.problem("%s: Timeout and MaxPending must be above 0", g.name)
	}
	for i, timer := range g.timers {
		if !internal(timer.name) {
			t.checkName("timer", timer.name)
		}
		if slices.ContainsFunc(g.timers[:i], func(other timerHandler) bool { return other.Timer == timer.Timer }) {
			t.problem("%s handles timer %s twice: rename one", g.name, timer.name)
		}
	}
}

// sort puts each group after those that feed it.
func (t *Topology) sort() {
	var sorted []*groupDef
	for rest := slices.Clone(t.groups); len(rest) > 0; {
		next := slices.IndexFunc(rest, func(g *groupDef) bool {
			return !slices.ContainsFunc(g.inputs, func(in *input) bool {
				return !in.feedback && slices.ContainsFunc(t.writers(in.stream), func(w *groupDef) bool { return w != g && slices.Contains(rest, w) })
			})
		})
		if next < 0 {
			var names []string
			for _, g := range rest {
				names = append(names, g.name)
			}
			t.problem("some of %v feed each other in a circle: merge them into one processor with topology.Loop, or read one stream with topology.Feedback", names)
			return
		}
		sorted = append(sorted, rest[next])
		rest = slices.Delete(rest, next, next+1)
	}
	t.groups = sorted
}
