package topology

import (
	"context"
	"fmt"
	"time"
)

// Group is a processor or a sink: one Kafka consumer group, with one task for each partition of its inputs.
type Group struct{ *groupDef }

type groupDef struct {
	name    string
	sink    bool
	inputs  []*input
	outputs []*streamDef
	tables  []*tableDef
	joins   []*tableDef
	lookups []*tableDef
	timers  []timerHandler
	once    []Timer
	after   []string // see [After]

	delivery      Semantics
	start         StartAt
	firstOffset   func(partition int32) int64
	sourceOfTruth bool
	liveOnly      bool
	background    bool
	relaxed       bool
	target        func(ctx context.Context, lineage string) (string, error)
	reportWritten map[string]func(partition int32, offset int64) // by stream
	beforeLetter  func(ctx context.Context) error
	timeout       time.Duration
	idleAfter     time.Duration
	maxRecords    int
	maxBytes      int

	mistakes []string // found while the options were applied
}

// input is a stream with what to do about it: handle in a processor, write in a sink.
type input struct {
	stream   *streamDef
	feedback bool
	handle   func(ctx *Context, data []byte) error
	write    func(ctx context.Context, space keyspace, batch []*message) error
}

// Option adds an edge or a setting to a group.
type Option func(*groupDef)

// Processor declares a group that handles one record at a time. By default each record takes effect on its tables and
// outputs exactly once.
func Processor(name string, options ...Option) Group {
	return newGroup(&groupDef{name: name}, options)
}

func newGroup(g *groupDef, options []Option) Group {
	g.timeout, g.idleAfter = 30*time.Second, 5*time.Second
	g.maxRecords, g.maxBytes = 100_000, 32<<20
	Options(options...)(g)
	return Group{g}
}

// Options bundles several options as one.
func Options(options ...Option) Option {
	return func(g *groupDef) {
		for _, option := range options {
			option(g)
		}
	}
}

// Handler handles one record. What it does through ctx counts only if it returns nil. A plain error holds the
// partition and is retried, with backoff, until it passes. A [Permanent] error or a panic sends the record to the
// dead-letter queue.
type Handler[V any] func(ctx *Context, key string, value V) error

// Input has a processor read a stream.
func Input[V any](stream *Stream[V], handler Handler[V]) Option {
	handle := func(ctx *Context, data []byte) error {
		var value V
		if !ctx.deleted {
			var err error
			if value, err = stream.codec.Parse(data); err != nil {
				return undecodable(stream.def, err)
			}
			if stream.time != nil {
				ctx.time = stream.time(value).UnixMicro()
			}
		}
		return handler(ctx, ctx.key, value)
	}
	return func(g *groupDef) { g.inputs = append(g.inputs, &input{stream: stream.def, handle: handle}) }
}

func undecodable(stream *streamDef, err error) error {
	return Permanent(fmt.Errorf("decode a record of %s: %w", stream.name, err))
}

// Output lets a processor emit to a stream.
func Output[V any](stream *Stream[V]) Option {
	return func(g *groupDef) { g.outputs = append(g.outputs, stream.def) }
}

// Loop has a processor read a stream that it writes itself, which takes a record to the partition of another key.
func Loop[V any](stream *Stream[V], handler Handler[V]) Option {
	return Options(Output(stream), Input(stream, handler))
}

// Feedback is [Input] for a stream that a processor further downstream writes, which would otherwise be refused as a
// circle. What is sent back during one [Host.Sync] is covered by the next.
func Feedback[V any](stream *Stream[V], handler Handler[V]) Option {
	return Options(Input(stream, handler), func(g *groupDef) { g.inputs[len(g.inputs)-1].feedback = true })
}

// Persist makes a processor the keeper of a table. A processor may keep several; they commit together.
func Persist[V any](table *Table[V]) Option {
	return func(g *groupDef) {
		g.persist(table.def)
		if table.def.ttl > 0 {
			expire(table.def)(g)
		}
	}
}

func (g *groupDef) persist(table *tableDef) {
	for _, kept := range g.tables {
		if kept == table {
			return
		}
	}
	g.tables = append(g.tables, table)
}

// Join lets a processor read the same partition of another processor's table. A handler sees at least every change
// that was committed before its record was.
func Join[V any](table *Table[V]) Option {
	return func(g *groupDef) { g.joins = append(g.joins, table.def) }
}

// Lookup is like [Join] for any key of the table, at the price of a whole copy on every instance.
func Lookup[V any](table *Table[V]) Option {
	return func(g *groupDef) { g.lookups = append(g.lookups, table.def) }
}

// After has a processor wait, before each batch of records, as [Host.Await] does for another group. That group may be
// further downstream. What the processor then emits to it comes after everything that had entered the topology earlier.
// If that group sends a record back through [Feedback], a [Host.Sync] follows it once round.
func After(group string) Option { return func(g *groupDef) { g.after = append(g.after, group) } }

// Semantics says how often a record takes effect when something fails.
type Semantics int

const (
	// ExactlyOnce commits state, outputs and input offsets in one Kafka transaction.
	ExactlyOnce Semantics = iota
	// AtLeastOnce writes outputs, then state, then offsets, without a transaction. A crash may repeat records.
	AtLeastOnce
	// AtMostOnce commits offsets before it handles records. A crash may lose records, and an error is not retried: its
	// record goes to the dead-letter queue.
	AtMostOnce
)

func (s Semantics) String() string {
	return [...]string{"exactly once", "at least once", "at most once"}[s]
}

// Delivery chooses a processor's semantics.
func Delivery(semantics Semantics) Option { return func(g *groupDef) { g.delivery = semantics } }

// StartAt says where a group begins in an input that it has not read before.
type StartAt int

const (
	// Beginning reads the whole history, and is refused if part of it has expired.
	Beginning StartAt = iota
	// Oldest reads whatever history is left.
	Oldest
	// Now reads only what comes after the group's first start. In a new generation it goes on from the last one's
	// offsets in topics that both share.
	Now
)

// From chooses where a group begins. The default is [Beginning].
func From(start StartAt) Option { return func(g *groupDef) { g.start = start } }

// FromOffset is From([Oldest]) for a group that need not read its first input below some offset.
func FromOffset(first func(partition int32) int64) Option {
	return func(g *groupDef) { g.start, g.firstOffset = Oldest, first }
}

// Relaxed lets a group's effects wait a quarter of a second for their commit, unless a sync waits for them. At a trickle of
// records that saves most of its transactions, which are dear to a broker.
func Relaxed() Option { return func(g *groupDef) { g.relaxed = true } }

// Background marks a group that [Host.SyncForeground] does not wait for.
func Background() Option { return func(g *groupDef) { g.background = true } }

// SourceOfTruth keeps a processor's tables across generations, for state that cannot be derived again. A new generation
// reads the inputs anew against the old state, so the handlers must be idempotent.
func SourceOfTruth() Option { return func(g *groupDef) { g.sourceOfTruth = true } }

// Timeout bounds one call of a handler. The default is 30 seconds. When it is up, the handler's context ends. A handler
// that then still does not return is abandoned and tried again; a processor's record that hangs twice goes to the
// dead-letter queue.
func Timeout(limit time.Duration) Option { return func(g *groupDef) { g.timeout = limit } }

// IdleAfter is how long an input partition must be silent before it stops holding back the watermark. The default is
// 5 seconds.
func IdleAfter(silence time.Duration) Option { return func(g *groupDef) { g.idleAfter = silence } }

// MaxPending bounds, for one instance of a group, the records that wait to be handled, and again the effects that wait
// to be committed. Intake stops at either limit. It also bounds a sink's batches. The default is 100,000 and 32 MiB.
func MaxPending(records, bytes int) Option {
	return func(g *groupDef) { g.maxRecords, g.maxBytes = records, bytes }
}
