package topology

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/freshetfeed/freshet/topology/internal/broker"
)

// layout is a topology under one configuration: with topic names and partition counts.
type layout struct {
	*Topology
	config Config
	plans  []*plan         // in the order of groups
	viewed map[string]bool // tables that are served

	byName          map[string]*plan
	all, foreground groupSet

	memoUses memoUses
}

// plan is a group in a layout.
type plan struct {
	*groupDef
	layout               *layout
	index                int      // its place among the plans
	waitsFor             groupSet // the groups that its [After] options name, and all others that feed those
	id                   string   // of the consumer group
	changelog            string
	partitions           int32
	sources              []*source
	routes               []*route
	dead, settled, audit *route
	edge                 string             // of its changelog; see source
	slots                []broker.Partition // every partition of every output
	copied               []*tableDef        // its tables that are served or looked up
	timed                bool               // it, or a group downstream, needs its watermark

	member    atomic.Pointer[member] // nil unless this instance runs the group
	run       atomic.Int64           // the one that is wanted
	rerunning sync.Mutex             // orders a new run and the readiness of views
	awaited   atomic.Int32           // how many barriers wait for it
	counters
	spareEpochs sync.Pool // stored ones, whose slices later ones fill
}

// source is a topic that a group reads. Several inputs share one if they are tables of one processor.
type source struct {
	topic   string
	inputs  []boundInput
	writers []*plan // other groups that write it
	origin  bool    // event time enters here
	loop    bool    // its records come back from the group's own, and say nothing of event time
	expires bool
	edge    string // the topic's name in ledgers, if it is audited
}

type boundInput struct {
	*input
	space keyspace
}

// route is a stream that a group writes.
type route struct {
	name       string
	partitions int32
	slot       int // of partition 0
	maxBytes   int
	edge       string // see source
	stamped    bool   // a reader takes event time from its records' headers
}

func (t *Topology) bind(config Config) (*layout, error) {
	l := &layout{Topology: t, config: config.withDefaults(), viewed: map[string]bool{}, byName: map[string]*plan{}}
	problems := slices.Clone(t.problems)
	if err := CheckNamespace(l.config.Namespace); err != nil {
		problems = append(problems, err)
	}
	if l.config.Partitions < 1 || slices.ContainsFunc(t.streams, func(s *streamDef) bool { return s.partitions < 0 }) {
		problems = append(problems, errors.New("a stream needs at least 1 partition"))
	}
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	for i, g := range t.groups {
		p := &plan{groupDef: g, layout: l, index: i, id: l.name(g.name, true), changelog: l.name(g.name, !g.sourceOfTruth) + "-table"}
		p.partitions = l.partitions(g.inputs[0].stream)
		p.run.Store(int64(config.Runs[g.name]))
		l.plans = append(l.plans, p)
		l.byName[g.name] = p
	}
	for _, p := range l.plans {
		p.connect()
		problems = append(problems, p.checkPartitioning()...)
	}
	for _, p := range slices.Backward(l.plans) {
		p.spreadTime()
	}
	l.markEdges()
	l.planWaits()
	for _, table := range t.served {
		l.viewed[table.name] = true
		l.keeper(table).copy(table)
	}
	return l, errors.Join(problems...)
}

func (l *layout) name(name string, derived bool) string {
	if derived {
		return derivedName(l.config.Namespace, l.config.Generation, name)
	}
	return l.config.Namespace + "." + name
}

func derivedName(namespace string, generation int, name string) string {
	return fmt.Sprintf("%s.g%d.%s", namespace, generation, name)
}

func (l *layout) plan(group string) *plan { return l.byName[group] }

func (l *layout) keeper(table *tableDef) *plan { return l.plan(l.keepers[table.name].name) }

func (l *layout) space(table *tableDef) keyspace {
	if table == nil || l.keepers[table.name] == nil {
		return ""
	}
	return keyspaceOf(l.keepers[table.name].name, table.name)
}

// keeps returns a test for whether a raw key belongs to one of some tables.
func (l *layout) keeps(tables []*tableDef) func(raw string) bool {
	var spaces []keyspace
	for _, table := range tables {
		spaces = append(spaces, l.space(table))
	}
	return func(raw string) bool {
		return slices.ContainsFunc(spaces, func(s keyspace) bool { _, ours := s.key(raw); return ours })
	}
}

func (l *layout) topic(s *streamDef) string {
	if s.table != nil {
		return l.keeper(s.table).changelog
	}
	return cmp.Or(s.topic, l.name(s.name, !s.external))
}

func (l *layout) partitions(s *streamDef) int32 {
	if s.table != nil {
		return l.keeper(s.table).partitions
	}
	return cmp.Or(s.partitions, l.config.Partitions)
}

// locate finds a stream that a program outside the topology names.
func (l *layout) locate(s *streamDef) (topic string, partitions int32, err error) {
	if s.table != nil && l.keepers[s.name] == nil || s.table == nil && l.stream(s.name) == nil {
		return "", 0, fmt.Errorf("%s is not part of the topology: give it, or a group that uses it, to topology.New", s.name)
	}
	return l.topic(s), l.partitions(s), nil
}

// Topic returns the name of a stream's topic; for a table, pass its [Table.Changes]. It panics if the stream is not
// part of the host's topology.
func (s *Stream[V]) Topic(host Host) string {
	topic, _, err := host.bound().locate(s.def)
	if err != nil {
		panic(err)
	}
	return topic
}

// Key returns the key under which a table's topic holds one of its keys, for programs that read the topic directly.
// For the table that is named like its processor that is the key itself.
func (t *Table[V]) Key(host Host, key string) string { return host.bound().space(t.def).raw(key) }

func (l *layout) topics() (topics []broker.Topic) {
	for _, s := range l.streams {
		topics = append(topics, broker.Topic{
			Name: l.topic(s), Partitions: l.partitions(s), Compacted: s.compacted, Retention: s.retention, MaxBytes: s.maxBytes, Borrowed: s.topic != "",
			Enforced: s.enforced,
		})
	}
	for _, p := range l.plans {
		if len(p.tables) > 0 {
			topics = append(topics, broker.Topic{Name: p.changelog, Partitions: p.partitions, Compacted: true})
		}
	}
	return topics
}

func (p *plan) connect() {
	l := p.layout
	for _, in := range p.inputs {
		s := in.stream
		_, from := p.source(l.topic(s))
		if from == nil {
			from = &source{topic: l.topic(s), expires: !s.compacted}
			for _, writer := range l.writers(s) {
				if writer != p.groupDef {
					from.writers = append(from.writers, l.plan(writer.name))
				}
			}
			from.loop = in.feedback || !s.external && len(from.writers) == 0 && len(l.writers(s)) > 0
			from.origin = !from.loop && (s.timed || s.external || s.table != nil || len(from.writers) == 0)
			p.sources = append(p.sources, from)
		}
		from.inputs = append(from.inputs, boundInput{l.screened(in), l.space(s.table)})
	}
	write := func(s *streamDef) *route {
		to := &route{name: s.name, partitions: l.partitions(s), slot: len(p.slots), maxBytes: cmp.Or(s.maxBytes, MaxRecordBytes)}
		p.routes, p.slots = append(p.routes, to), append(p.slots, broker.Partitions(l.topic(s), to.partitions)...)
		return to
	}
	for _, s := range p.outputs {
		write(s)
	}
	p.dead, p.settled, p.audit = write(DeadLetters.def), write(settled.def), write(pages.def)
	for _, table := range p.lookups {
		l.keeper(table).copy(table)
	}
}

func (p *plan) copy(table *tableDef) {
	if !slices.ContainsFunc(p.copied, func(other *tableDef) bool { return other.name == table.name }) {
		p.copied = append(p.copied, table)
		slices.SortFunc(p.copied, func(a, b *tableDef) int { return strings.Compare(a.name, b.name) })
	}
}

// spreadTime asks the writers of a timed group's inputs for event times and watermarks.
func (p *plan) spreadTime() {
	if p.timed = p.timed || slices.Contains(p.tables, timerTables[EventTime]); !p.timed {
		return
	}
	for _, from := range p.sources {
		if from.origin || from.inputs[0].feedback {
			continue
		}
		for _, writer := range append(slices.Clone(from.writers), p) {
			writer.timed = true
			for _, to := range writer.routes {
				to.stamped = to.stamped || to.name == from.inputs[0].stream.name
			}
		}
	}
}

// placement names what decides the partition of a stream's keys: "" for our own hash, or else a foreign stream.
func (l *layout) placement(s *streamDef) string {
	if s.table != nil {
		return l.placement(l.keepers[s.name].inputs[0].stream)
	}
	if s.foreign {
		return s.name
	}
	return ""
}

func (p *plan) checkPartitioning() (problems []error) {
	l, first := p.layout, p.inputs[0].stream
	var others []*streamDef
	for _, in := range p.inputs[1:] {
		others = append(others, in.stream)
	}
	for _, table := range p.joins {
		others = append(others, &streamDef{streamShape: streamShape{name: table.name}, table: table})
		if l.keeper(table) == p {
			problems = append(problems, fmt.Errorf("%s joins its own table %s: Persist is enough to read it", p.name, table.name))
		}
	}
	for _, s := range others {
		if n := l.partitions(s); n != p.partitions {
			problems = append(problems, fmt.Errorf("%s needs %s (%d partitions) and %s (%d) copartitioned: give them one count, re-key one through a processor, or use Lookup for a table",
				p.name, first.name, p.partitions, s.name, n))
		} else if n > 1 && l.placement(s) != l.placement(first) && len(p.tables)+len(p.joins) > 0 {
			problems = append(problems, fmt.Errorf("%s needs %s and %s copartitioned, but a foreign partitioner places the keys of %s: re-key it through a processor that emits each record to a new stream",
				p.name, first.name, s.name, cmp.Or(l.placement(s), l.placement(first))))
		}
	}
	if !slices.ContainsFunc(p.sources, func(from *source) bool { return !from.loop }) {
		problems = append(problems, fmt.Errorf("%s reads only its own loop: add topology.Input", p.name))
	}
	if len(p.tables) > 0 && slices.ContainsFunc(l.streams, func(s *streamDef) bool { return l.topic(s) == p.changelog }) {
		problems = append(problems, fmt.Errorf("stream %s-table has the name of the changelog of %[1]s: rename the stream", p.name))
	}
	return problems
}

func (p *plan) source(topic string) (int, *source) {
	for i, from := range p.sources {
		if from.topic == topic {
			return i, from
		}
	}
	return -1, nil
}

// inputPartitions lists every partition of every source.
func (p *plan) inputPartitions() (all []broker.Partition) {
	for _, from := range p.sources {
		all = append(all, broker.Partitions(from.topic, p.partitions)...)
	}
	return all
}

func (p *plan) timer(timer Timer) *timerHandler {
	if i := slices.IndexFunc(p.timers, func(h timerHandler) bool { return h.Timer == timer }); i >= 0 {
		return &p.timers[i]
	}
	return nil
}

// joined returns the tables that a group joins, by changelog.
func (p *plan) joined() map[string][]*tableDef {
	topics := map[string][]*tableDef{}
	for _, table := range p.joins {
		topic := p.layout.keeper(table).changelog
		topics[topic] = append(topics[topic], table)
	}
	return topics
}

func (in boundInput) owns(m *message) bool {
	if in.stream.table == nil {
		return true
	}
	_, ours := in.space.key(string(m.Key))
	return ours
}

// match returns the input that a record belongs to, with its key. A table that the group does not read has none.
func (s *source) match(m *message) (*input, string) {
	raw := string(m.Key)
	for _, in := range s.inputs {
		if in.stream.table == nil {
			return in.input, raw
		}
		if key, ours := in.space.key(raw); ours {
			return in.input, key
		}
	}
	return nil, ""
}
