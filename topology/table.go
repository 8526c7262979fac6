package topology

import (
	"fmt"
	"iter"
	"strings"
	"time"
)

// Table is keyed state. One processor keeps it with [Persist]; others read it with [Join] or [Lookup], and programs
// through a [View]. A value lives in the partition of the record that wrote it, so its key should be, or begin with,
// that record's key.
type Table[V any] struct {
	def   *tableDef
	codec Codec[V]
}

type tableDef struct {
	name, codec string
	ttl         time.Duration
	spell       func([]byte) string
}

// TableOption changes how a table is kept.
type TableOption func(*tableDef)

// TTL deletes a key once it has not been set for this long, in processing time.
func TTL(ttl time.Duration) TableOption { return func(d *tableDef) { d.ttl = ttl } }

// NewTable declares a table.
func NewTable[V any](name string, codec Codec[V], options ...TableOption) *Table[V] {
	def := &tableDef{name: name, codec: describeCodec(codec), spell: speller(codec)}
	for _, option := range options {
		option(def)
	}
	return &Table[V]{def, codec}
}

// Codec returns the table's codec.
func (t *Table[V]) Codec() Codec[V] { return t.codec }

// Changes returns the table's changelog as a stream that other processors and sinks can read. It holds at least the
// latest value of each key, for ever; values in between may be left out. See [Context.Deleted].
func (t *Table[V]) Changes() *Stream[V] {
	shape := streamShape{name: t.def.name, codec: t.def.codec, compacted: true, deletable: true}
	return &Stream[V]{def: &streamDef{streamShape: shape, table: t.def, lateness: defaultLateness, spell: t.def.spell}, codec: t.codec}
}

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
	value, err := t.decode(key, data)
	ctx.fail(err)
	return value, err == nil
}

// Has reports whether a key has a value, without decoding it.
func (t *Table[V]) Has(ctx *Context, key string) bool { return ctx.get(t.def, key) != nil }

// A stored value that cannot be decoded is no fault of the record in hand, so the error is not permanent.
func (t *Table[V]) decode(key string, data []byte) (V, error) {
	value, err := t.codec.Parse(data)
	if err != nil {
		err = fmt.Errorf("decode key %q of table %s: %w", key, t.def.name, err)
	}
	return value, err
}

// Set stores a value if the handler succeeds.
func (t *Table[V]) Set(ctx *Context, key string, value V) {
	data, err := t.codec.Append(ctx.task.scratch[:0], value)
	if err != nil {
		ctx.fail(Permanent(fmt.Errorf("encode key %q of table %s: %w", key, t.def.name, err)))
		return
	}
	ctx.task.scratch = data
	ctx.set(t.def, key, append([]byte{}, data...))
}

// Delete removes a key if the handler succeeds.
func (t *Table[V]) Delete(ctx *Context, key string) { ctx.set(t.def, key, nil) }

// Scan yields the keys that have a prefix, in byte order, with their values. It covers this partition, or all of a
// table that is looked up. Changes made during the scan may or may not be seen.
func (t *Table[V]) Scan(ctx *Context, prefix string) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		ctx.scan(t.def, prefix, "", func(key string, data []byte) bool {
			value, err := t.decode(key, data)
			ctx.fail(err)
			return err == nil && yield(key, value)
		})
	}
}

// keyspace is a table's part of its processor's one changelog. The table that is named like the processor has bare
// keys, as a goka table does. The others have keys that start with the byte 0xFF, which UTF-8 never holds, then their
// name and a colon; a bare key that starts with 0xFF gets a second one.
type keyspace string

func keyspaceOf(processor, table string) keyspace {
	if processor == table {
		return ""
	}
	return keyspace("\xff" + table + ":")
}

func (k keyspace) raw(key string) string {
	if k == "" && strings.HasPrefix(key, "\xff") {
		return "\xff" + key
	}
	return string(k) + key
}

// key undoes raw, and reports whether a raw key is in this space.
func (k keyspace) key(raw string) (string, bool) {
	if k == "" && strings.HasPrefix(raw, "\xff") {
		return raw[1:], strings.HasPrefix(raw, "\xff\xff")
	}
	return strings.CutPrefix(raw, string(k))
}
