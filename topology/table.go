package topology

import (
	"fmt"
	"iter"
	"time"

	"github.com/freshetfeed/freshet/topology/internal/graph"
)

// Table is keyed state. One processor keeps it with [Persist]; others read it with [Join] or [Lookup], and programs
// through a [View]. A value lives in the partition of the record that wrote it, so its key should be, or begin with,
// that record's key.
type Table[V any] struct {
	def   *graph.Table
	codec Codec[V]
}

// TableOption changes how a table is kept.
type TableOption func(tableOptions)

type tableOptions struct{ *graph.Table }

// TTL deletes a key once it has not been set for this long, in processing time.
func TTL(ttl time.Duration) TableOption { return func(d tableOptions) { d.TTL = ttl } }

// NewTable declares a table.
func NewTable[V any](name string, codec Codec[V], options ...TableOption) *Table[V] {
	return &Table[V]{declareTable(name, codec, (*V)(nil), options), codec}
}

func declareTable(name string, codec untypedCodec, nilValue any, options []TableOption) *graph.Table {
	def := &graph.Table{Name: name, Codec: describeCodec(codec, nilValue), Format: formatter(codec)}
	for _, option := range options {
		option(tableOptions{def})
	}
	return def
}

// decodeError wraps a codec's error, if there is one, for a table's value. A stored value that cannot be decoded is no fault
// of the record in hand, so the error is not permanent.
func decodeError(table *graph.Table, key string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("decode key %q of table %s: %w", key, table.Name, err)
}

// Codec returns the table's codec.
func (t *Table[V]) Codec() Codec[V] { return t.codec }

// Changes returns the table's changelog as a stream that other processors and sinks can read. It holds at least the
// latest value of each key, for ever; values in between may be left out. See [Context.Deleted].
func (t *Table[V]) Changes() *Stream[V] { return &Stream[V]{def: t.def.Changes(), codec: t.codec} }

// Get returns a key's value, or the zero value. Changing the result changes nothing until it is set.
func (t *Table[V]) Get(ctx *Context, key string) V {
	value, _ := t.Find(ctx, key)
	return value
}

// Find returns a key's value and whether it has one.
func (t *Table[V]) Find(ctx *Context, key string) (value V, found bool) {
	data := ctx.get(t.def, key)
	if data == nil {
		return value, false
	}
	value, err := t.codec.Parse(data)
	return value, ctx.decoded(t.def, key, err)
}

// Has reports whether a key has a value, without decoding it.
func (t *Table[V]) Has(ctx *Context, key string) bool { return ctx.get(t.def, key) != nil }

// Set stores a value if the handler succeeds.
func (t *Table[V]) Set(ctx *Context, key string, value V) {
	data, err := t.codec.Append(ctx.scratch(), value)
	ctx.set(t.def, key, data, err)
}

// Delete removes a key if the handler succeeds.
func (t *Table[V]) Delete(ctx *Context, key string) { ctx.delete(t.def, key) }

// Scan yields the keys that have a prefix, in byte order, with their values. It covers this partition, or all of a
// table that is looked up. Changes made during the scan may or may not be seen.
func (t *Table[V]) Scan(ctx *Context, prefix string) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		ctx.scan(t.def, prefix, "", func(key string, data []byte) bool {
			value, err := t.codec.Parse(data)
			return ctx.decoded(t.def, key, err) && yield(key, value)
		})
	}
}

// Stamp is [View.Stamp] for a table that the processor looks up.
func (t *Table[V]) Stamp(ctx *Context, key string) Stamp { return ctx.stamp(t.def, key) }

// Key returns the key under which a table's topic holds one of its keys, for programs that read the topic directly.
// For the table that is named like its processor that is the key itself.
func (t *Table[V]) Key(host Host, key string) string { return rawKey(host, t.def, key) }

func rawKey(host Host, table *graph.Table, key string) string {
	return hostOf(host).Layout().Space(table).Raw(key)
}

// Peek returns a key's committed value if it lives in a partition that this instance handles. It needs no view.
func (t *Table[V]) Peek(r *Runtime, key string) (value V, found bool, _ error) {
	data, err := r.peek(t.def, key)
	if data == nil {
		return value, false, err
	}
	value, err = t.codec.Parse(data)
	return value, true, decodeError(t.def, key, err)
}
