package topology

import (
	"time"

	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/task"
)

// Group is a processor or a sink: one Kafka consumer group, with one task for each partition of its inputs.
type Group struct{ def *graph.Group }

// Option adds an edge or a setting to a group.
type Option func(groupOptions)

type groupOptions struct{ *graph.Group }

// Processor declares a group that handles one record at a time. By default each record takes effect on its tables and
// outputs exactly once.
func Processor(name string, options ...Option) Group {
	return newGroup(&graph.Group{Name: name}, options)
}

func newGroup(g *graph.Group, options []Option) Group {
	g.Timeout, g.IdleAfter = 30*time.Second, 5*time.Second
	g.MaxRecords, g.MaxBytes = 100_000, 32<<20
	Options(options...)(groupOptions{g})
	return Group{g}
}

// Options bundles several options as one.
func Options(options ...Option) Option {
	return func(g groupOptions) {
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
	return inputOption(stream.def, func(ctx *Context, key string, data []byte, deleted bool) error {
		var value V
		if !deleted {
			var err error
			if value, err = stream.codec.Parse(data); err != nil {
				return task.Undecodable(stream.def, err)
			}
			if stream.time != nil {
				ctx.setTime(stream.time(value))
			}
		}
		return handler(ctx, key, value)
	})
}

//go:noinline
func inputOption(stream *graph.Stream, handler func(ctx *Context, key string, data []byte, deleted bool) error) Option {
	handle := func(call graph.Call, data []byte) error {
		c := call.(*task.Call)
		return handler(contextOf(call), c.Key, data, c.IsDeletion())
	}
	return func(g groupOptions) { g.Inputs = append(g.Inputs, &graph.Input{Stream: stream, Handle: handle}) }
}

// Output lets a processor emit to a stream.
func Output[V any](stream *Stream[V]) Option { return outputOption(stream.def) }

func outputOption(stream *graph.Stream) Option {
	return func(g groupOptions) { g.Outputs = append(g.Outputs, stream) }
}

// Loop has a processor read a stream that it writes itself, which takes a record to the partition of another key.
func Loop[V any](stream *Stream[V], handler Handler[V]) Option {
	return Options(Output(stream), Input(stream, handler))
}

// Feedback is [Input] for a stream that a processor further downstream writes, which would otherwise be refused as a
// circle. What is sent back during one [Host.Sync] is covered by the next.
func Feedback[V any](stream *Stream[V], handler Handler[V]) Option {
	return Options(Input(stream, handler), func(g groupOptions) { g.Inputs[len(g.Inputs)-1].Feedback = true })
}

// Persist makes a processor the keeper of a table. A processor may keep several; they commit together.
func Persist[V any](table *Table[V]) Option { return persistOption(table.def) }

func persistOption(table *graph.Table) Option {
	return func(g groupOptions) {
		g.Persist(table)
		if table.TTL > 0 {
			expire(table)(g)
		}
	}
}

// Join lets a processor read the same partition of another processor's table. A handler sees at least every change
// that was committed before its record was.
func Join[V any](table *Table[V]) Option { return joinOption(table.def) }

func joinOption(table *graph.Table) Option {
	return func(g groupOptions) { g.Joins = append(g.Joins, table) }
}

// Lookup is like [Join] for any key of the table, at the price of a whole copy on every instance.
func Lookup[V any](table *Table[V]) Option { return lookupOption(table.def) }

func lookupOption(table *graph.Table) Option {
	return func(g groupOptions) { g.Lookups = append(g.Lookups, table) }
}

// After has a processor wait, before each batch of records, as [Host.Await] does for another group. That group may be
// further downstream. What the processor then emits to it comes after everything that had entered the topology earlier.
// If that group sends a record back through [Feedback], a [Host.Sync] follows it once round.
func After(group string) Option { return func(g groupOptions) { g.After = append(g.After, group) } }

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

func (s Semantics) String() string { return graph.Semantics(s).String() }

// Delivery chooses a processor's semantics.
func Delivery(semantics Semantics) Option {
	return func(g groupOptions) { g.Delivery = graph.Semantics(semantics) }
}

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
func From(start StartAt) Option { return func(g groupOptions) { g.Start = graph.StartAt(start) } }

// FromOffset is From([Oldest]) for a group that need not read its first input below some offset.
func FromOffset(first func(partition int32) int64) Option {
	return func(g groupOptions) { g.Start, g.FirstOffset = graph.Oldest, first }
}

// Relaxed lets a group's effects wait a quarter of a second for their commit, unless a sync waits for them. At a trickle of
// records that saves most of its transactions, which are dear to a broker.
func Relaxed() Option { return func(g groupOptions) { g.Relaxed = true } }

// Background marks a group that [Host.SyncForeground] does not wait for.
func Background() Option { return func(g groupOptions) { g.Background = true } }

// SourceOfTruth keeps a processor's tables across generations, for state that cannot be derived again. A new generation
// reads the inputs anew against the old state, so the handlers must be idempotent.
func SourceOfTruth() Option { return func(g groupOptions) { g.SourceOfTruth = true } }

// Timeout bounds one call of a handler. The default is 30 seconds. When it is up, the handler's context ends. A handler
// that then still does not return is abandoned and tried again; a processor's record that hangs twice goes to the
// dead-letter queue.
func Timeout(limit time.Duration) Option { return func(g groupOptions) { g.Timeout = limit } }

// IdleAfter is how long an input partition must be silent before it stops holding back the watermark. The default is
// 5 seconds.
func IdleAfter(silence time.Duration) Option { return func(g groupOptions) { g.IdleAfter = silence } }

// MaxPending bounds, for one instance of a group, the records that wait to be handled, and again the effects that wait
// to be committed. Intake stops at either limit. It also bounds a sink's batches. The default is 100,000 and 32 MiB.
func MaxPending(records, bytes int) Option {
	return func(g groupOptions) { g.MaxRecords, g.MaxBytes = records, bytes }
}

// LiveOnly keeps a group out of a generation on standby, for effects that must not happen in two generations at once.
// It is implied by [SourceOfTruth] and by From([Now]).
func LiveOnly() Option { return func(g groupOptions) { g.LiveOnly = true } }
