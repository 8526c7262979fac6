package graph

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/freshetfeed/freshet/topology/internal/broker"
)

// Layout is a graph in one namespace and generation, with the names and partition counts of its topics.
type Layout struct {
	*Graph
	Namespace         string
	Generation        int
	defaultPartitions int32

	Plans  []*Plan         // in the order of groups
	Viewed map[string]bool // tables that are served

	byName          map[string]*Plan
	All, Foreground Set
}

// Plan is a group in a layout, with its inputs and outputs resolved to topics.
type Plan struct {
	*Group
	Layout               *Layout
	Index                int    // its place among the plans
	WaitsFor             Set    // the groups that its topology.After options name, and all others that feed those
	ID                   string // of the consumer group
	Changelog            string
	Partitions           int32
	Sources              []*Source
	Routes               []*Route
	Dead, Settled, Audit *Route
	AuditName            string             // its changelog's name in ledgers
	Slots                []broker.Partition // every partition of every output
	Copied               []*Table           // its tables that are served or looked up
	Timed                bool               // it, or a group downstream, needs its watermark
}

// Source is a topic that a group reads. Several inputs share one if they are tables of one processor.
type Source struct {
	Topic     string
	Inputs    []BoundInput
	Writers   []*Plan // other groups that write it
	Origin    bool    // event time enters here
	Loop      bool    // its records come back from the group's own, and say nothing of event time
	Expires   bool    // its records are deleted by age
	AuditName string  // the topic's name in ledgers, if it is audited
}

// BoundInput is an input with the keyspace of its table, if it reads one's changes.
type BoundInput struct {
	*Input
	Space Keyspace
}

// Route is a stream that a group writes.
type Route struct {
	Name       string
	Partitions int32
	Slot       int // the index in the plan's Slots of its partition 0
	MaxBytes   int
	AuditName  string // the topic's name in ledgers, if it is audited
	Stamped    bool   // a reader takes event time from its records' headers
}

// Bind names the graph's topics and consumer groups, and plans each group. partitions is for streams that give no number.
func (t *Graph) Bind(namespace string, generation int, partitions int32) (*Layout, error) {
	l := &Layout{Graph: t, Namespace: namespace, Generation: generation, defaultPartitions: partitions, Viewed: map[string]bool{}, byName: map[string]*Plan{}}
	problems := slices.Clone(t.problems)
	if err := CheckNamespace(l.Namespace); err != nil {
		problems = append(problems, err)
	}
	if l.defaultPartitions < 1 || slices.ContainsFunc(t.Streams, func(s *Stream) bool { return s.Partitions < 0 }) {
		problems = append(problems, errors.New("a stream needs at least 1 partition"))
	}
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	for i, g := range t.Groups {
		p := &Plan{Group: g, Layout: l, Index: i, ID: l.Name(g.Name, true), Changelog: l.Name(g.Name, !g.SourceOfTruth) + "-table"}
		p.Partitions = l.partitions(g.Inputs[0].Stream)
		l.Plans = append(l.Plans, p)
		l.byName[g.Name] = p
	}
	for _, p := range l.Plans {
		p.connect()
		problems = append(problems, p.checkPartitioning()...)
	}
	for _, p := range slices.Backward(l.Plans) {
		p.propagateEventTime()
	}
	l.nameAuditedTopics()
	l.planWaits()
	for _, table := range t.served {
		l.Viewed[table.Name] = true
		l.Keeper(table).addCopied(table)
	}
	return l, errors.Join(problems...)
}

// Name returns the name in Kafka of a topic or group. That of a derived one includes the generation.
func (l *Layout) Name(name string, derived bool) string {
	if derived {
		return DerivedName(l.Namespace, l.Generation, name)
	}
	return l.Namespace + "." + name
}

// DerivedName returns the name in Kafka of a topic or group that belongs to a generation.
func DerivedName(namespace string, generation int, name string) string {
	return fmt.Sprintf("%s.g%d.%s", namespace, generation, name)
}

// Plan returns a group's plan, or nil.
func (l *Layout) Plan(group string) *Plan { return l.byName[group] }

// Keeper returns the processor that keeps a table.
func (l *Layout) Keeper(table *Table) *Plan { return l.Plan(l.Keepers[table.Name].Name) }

// Space returns a table's part of its processor's changelog.
func (l *Layout) Space(table *Table) Keyspace {
	if table == nil || l.Keepers[table.Name] == nil {
		return ""
	}
	return KeyspaceOf(l.Keepers[table.Name].Name, table.Name)
}

// KeyFilter returns a test for whether a raw key belongs to one of some tables.
func (l *Layout) KeyFilter(tables []*Table) func(raw string) bool {
	var spaces []Keyspace
	for _, table := range tables {
		spaces = append(spaces, l.Space(table))
	}
	return func(raw string) bool {
		return slices.ContainsFunc(spaces, func(s Keyspace) bool {
			_, ours := s.Key(raw)
			return ours
		})
	}
}

// Topic returns the name of a stream's topic.
func (l *Layout) Topic(s *Stream) string {
	if s.Table != nil {
		return l.Keeper(s.Table).Changelog
	}
	return cmp.Or(s.Topic, l.Name(s.Name, !s.External))
}

func (l *Layout) partitions(s *Stream) int32 {
	if s.Table != nil {
		return l.Keeper(s.Table).Partitions
	}
	return cmp.Or(s.Partitions, l.defaultPartitions)
}

// Locate finds a stream that a program outside the topology names.
func (l *Layout) Locate(s *Stream) (topic string, partitions int32, err error) {
	if s.Table != nil && l.Keepers[s.Name] == nil || s.Table == nil && l.stream(s.Name) == nil {
		return "", 0, fmt.Errorf("%s is not part of the topology: give it, or a group that uses it, to topology.New", s.Name)
	}
	return l.Topic(s), l.partitions(s), nil
}

// Topics lists every topic that the layout needs.
func (l *Layout) Topics() (topics []broker.Topic) {
	for _, s := range l.Streams {
		topics = append(topics, broker.Topic{
			Name: l.Topic(s), Partitions: l.partitions(s), Compacted: s.Compacted, Retention: s.Retention, MaxBytes: s.MaxBytes, Borrowed: s.Topic != "",
			Enforced: s.Enforced,
		})
	}
	for _, p := range l.Plans {
		if len(p.Tables) > 0 {
			topics = append(topics, broker.Topic{Name: p.Changelog, Partitions: p.Partitions, Compacted: true})
		}
	}
	return topics
}

func (p *Plan) connect() {
	l := p.Layout
	for _, in := range p.Inputs {
		s := in.Stream
		_, from := p.Source(l.Topic(s))
		if from == nil {
			from = &Source{Topic: l.Topic(s), Expires: !s.Compacted}
			for _, writer := range l.Writers(s) {
				if writer != p.Group {
					from.Writers = append(from.Writers, l.Plan(writer.Name))
				}
			}
			from.Loop = in.Feedback || !s.External && len(from.Writers) == 0 && len(l.Writers(s)) > 0
			from.Origin = !from.Loop && (s.Timed || s.External || s.Table != nil || len(from.Writers) == 0)
			p.Sources = append(p.Sources, from)
		}
		from.Inputs = append(from.Inputs, BoundInput{l.screened(in), l.Space(s.Table)})
	}
	write := func(s *Stream) *Route {
		to := &Route{Name: s.Name, Partitions: l.partitions(s), Slot: len(p.Slots), MaxBytes: cmp.Or(s.MaxBytes, MaxRecordBytes)}
		p.Routes = append(p.Routes, to)
		p.Slots = append(p.Slots, broker.Partitions(l.Topic(s), to.Partitions)...)
		return to
	}
	for _, s := range p.Outputs {
		write(s)
	}
	p.Dead, p.Settled, p.Audit = write(l.DeadLetters), write(SettledLetters), write(LedgerPages)
	for _, table := range p.Lookups {
		l.Keeper(table).addCopied(table)
	}
}

func (p *Plan) addCopied(table *Table) {
	if !slices.ContainsFunc(p.Copied, func(other *Table) bool { return other.Name == table.Name }) {
		p.Copied = append(p.Copied, table)
		slices.SortFunc(p.Copied, func(a, b *Table) int { return strings.Compare(a.Name, b.Name) })
	}
}

// propagateEventTime asks the writers of a timed group's inputs for event times and watermarks.
func (p *Plan) propagateEventTime() {
	p.Timed = p.Timed || slices.Contains(p.Tables, TimerTables[EventTime])
	if !p.Timed {
		return
	}
	for _, from := range p.Sources {
		if from.Origin || from.Inputs[0].Feedback {
			continue
		}
		for _, writer := range append(slices.Clone(from.Writers), p) {
			writer.Timed = true
			for _, to := range writer.Routes {
				to.Stamped = to.Stamped || to.Name == from.Inputs[0].Stream.Name
			}
		}
	}
}

// placement names what decides the partition of a stream's keys: "" for our own hash, or else a foreign stream.
func (l *Layout) placement(s *Stream) string {
	if s.Table != nil {
		return l.placement(l.Keepers[s.Name].Inputs[0].Stream)
	}
	if s.Foreign {
		return s.Name
	}
	return ""
}

func (p *Plan) checkPartitioning() (problems []error) {
	l, first := p.Layout, p.Inputs[0].Stream
	var others []*Stream
	for _, in := range p.Inputs[1:] {
		others = append(others, in.Stream)
	}
	for _, table := range p.Joins {
		others = append(others, &Stream{Shape: Shape{Name: table.Name}, Table: table})
		if l.Keeper(table) == p {
			problems = append(problems, fmt.Errorf("%s joins its own table %s: Persist is enough to read it", p.Name, table.Name))
		}
	}
	for _, s := range others {
		if n := l.partitions(s); n != p.Partitions {
			problems = append(problems, fmt.Errorf("%s needs %s (%d partitions) and %s (%d) copartitioned: give them one count, re-key one through a processor, or use Lookup for a table",
				p.Name, first.Name, p.Partitions, s.Name, n))
		} else if n > 1 && l.placement(s) != l.placement(first) && len(p.Tables)+len(p.Joins) > 0 {
			problems = append(problems, fmt.Errorf("%s needs %s and %s copartitioned, but a foreign partitioner places the keys of %s: re-key it through a processor that emits each record to a new stream",
				p.Name, first.Name, s.Name, cmp.Or(l.placement(s), l.placement(first))))
		}
	}
	if !slices.ContainsFunc(p.Sources, func(from *Source) bool { return !from.Loop }) {
		problems = append(problems, fmt.Errorf("%s reads only its own loop: add topology.Input", p.Name))
	}
	if len(p.Tables) > 0 && slices.ContainsFunc(l.Streams, func(s *Stream) bool { return l.Topic(s) == p.Changelog }) {
		problems = append(problems, fmt.Errorf("stream %s-table has the name of the changelog of %[1]s: rename the stream", p.Name))
	}
	return problems
}

// Source returns the group's source for a topic and its index, or -1 and nil.
func (p *Plan) Source(topic string) (int, *Source) {
	for i, from := range p.Sources {
		if from.Topic == topic {
			return i, from
		}
	}
	return -1, nil
}

// InputPartitions lists every partition of every source.
func (p *Plan) InputPartitions() (all []broker.Partition) {
	for _, from := range p.Sources {
		all = append(all, broker.Partitions(from.Topic, p.Partitions)...)
	}
	return all
}

// Timer returns the processor's handler for a kind of timer, or nil.
func (p *Plan) Timer(timer TimerID) *TimerHandler {
	if i := slices.IndexFunc(p.Timers, func(h TimerHandler) bool { return h.TimerID == timer }); i >= 0 {
		return &p.Timers[i]
	}
	return nil
}

// Joined returns the tables that a group joins, by changelog.
func (p *Plan) Joined() map[string][]*Table {
	topics := map[string][]*Table{}
	for _, table := range p.Joins {
		topic := p.Layout.Keeper(table).Changelog
		topics[topic] = append(topics[topic], table)
	}
	return topics
}

// Owns reports whether a record of the input's topic belongs to it, and not to another table of the same changelog.
func (in BoundInput) Owns(m *Message) bool {
	if in.Stream.Table == nil {
		return true
	}
	_, ours := in.Space.Key(string(m.Key))
	return ours
}

// Match returns the input that a record belongs to, with its key. A table that the group does not read has none.
func (s *Source) Match(m *Message) (*Input, string) {
	raw := string(m.Key)
	for _, in := range s.Inputs {
		if in.Stream.Table == nil {
			return in.Input, raw
		}
		if key, ours := in.Space.Key(raw); ours {
			return in.Input, key
		}
	}
	return nil, ""
}

// PartitionFor returns the one partition that holds a key's records.
func (l *Layout) PartitionFor(s *Stream, key string) (broker.Partition, error) {
	topic, partitions, err := l.Locate(s)
	if err != nil {
		return broker.Partition{}, err
	}
	if s.Table != nil || s.Foreign {
		return broker.Partition{}, fmt.Errorf("a key does not tell its partition in %s, which is foreign or a table: use Read", s.Name)
	}
	return broker.Partition{Topic: topic, Index: PartitionOf(key, partitions)}, nil
}

// nameAuditedTopics names the topics that go in ledgers. A writer notes a topic even while nobody reads it, as a later group may.
func (l *Layout) nameAuditedTopics() {
	for _, p := range l.Plans {
		p.AuditName = p.Name + "-table"
		for i, s := range p.Outputs {
			if !s.External {
				p.Routes[i].AuditName = s.Name
			}
		}
		for _, from := range p.Sources {
			s := from.Inputs[0].Stream
			if s.External || p.Delivery == AtMostOnce || slices.ContainsFunc(l.Writers(s), func(g *Group) bool { return g.Delivery != ExactlyOnce }) {
				continue
			}
			from.AuditName = s.Name
			if s.Table != nil {
				from.AuditName = l.Keeper(s.Table).Name + "-table"
			}
		}
	}
}

// OwnLoop reports whether only the group itself writes the source.
func (s *Source) OwnLoop() bool { return s.Loop && len(s.Writers) == 0 }
