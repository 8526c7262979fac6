package graph

import (
	"strings"
	"time"
)

// Table declares a table.
type Table struct {
	Name, Codec string
	TTL         time.Duration
	Format      func([]byte) string // formats a value for people
}

// Changes returns the table's changelog as a stream.
func (t *Table) Changes() *Stream {
	shape := Shape{Name: t.Name, Codec: t.Codec, Compacted: true, Deletable: true}
	return &Stream{Shape: shape, Table: t, Lateness: DefaultLateness, Format: t.Format}
}

// Keyspace is a table's part of its processor's one changelog. The table that is named like the processor has bare
// keys, as a goka table does. The others have keys that start with the byte 0xFF, which UTF-8 never holds, then their
// name and a colon; a bare key that starts with 0xFF gets a second one.
type Keyspace string

// KeyspaceOf returns the keyspace of one of a processor's tables.
func KeyspaceOf(processor, table string) Keyspace {
	if processor == table {
		return ""
	}
	return Keyspace("\xff" + table + ":")
}

// Raw returns the key under which the changelog holds a key of the table.
func (k Keyspace) Raw(key string) string {
	if k == "" && strings.HasPrefix(key, "\xff") {
		return "\xff" + key
	}
	return string(k) + key
}

// Key undoes raw, and reports whether a raw key is in this space.
func (k Keyspace) Key(raw string) (string, bool) {
	if k == "" && strings.HasPrefix(raw, "\xff") {
		return raw[1:], strings.HasPrefix(raw, "\xff\xff")
	}
	return strings.CutPrefix(raw, string(k))
}

// TimerTables hold the timers of each domain, keyed by time, name and key. No user's table can have such a name.
var TimerTables = [2]*Table{{Name: "~timers"}, {Name: "~event-timers"}}

// DoneOnce has a key for each call of topology.Once that a partition has scheduled.
var DoneOnce = &Table{Name: "~once"}
