package task

import (
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/IBM/sarama"
	"github.com/tidwall/btree"

	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/store"
)

// state is a task's own tables. Its store holds only what Kafka has committed, so newer values wait here until their
// epoch has been stored; backpressure bounds them. Only the task's goroutine uses it, apart from stored.
type state struct {
	db     *store.DB
	spaces []*space
	staged []undo // the running handler's writes
	buffer []byte

	stored  atomic.Uint64 // the last epoch in db
	dropped uint64        // the value of stored at the last dropStored
}

type space struct {
	table *graph.Table
	graph.Keyspace
	entries map[string]*entry
	// ordered holds the same entries by raw key. Most tables are never scanned, so the first scan builds it.
	ordered *btree.Map[string, *entry]
}

type entry struct {
	raw    string
	value  []byte // nil if the key was deleted
	epoch  uint64 // the last that changed it, or 0 while only the running handler has
	change int32  // its place among that epoch's changes
}

type undo struct {
	space   *space
	entry   *entry
	old     []byte
	headers []*sarama.RecordHeader
}

func (s *state) space(table *graph.Table) *space {
	for _, sp := range s.spaces {
		if sp.table.Name == table.Name {
			return sp
		}
	}
	return nil
}

// get returns bytes that are valid until the next get.
func (s *state) get(sp *space, key string) ([]byte, error) {
	if e := sp.entries[key]; e != nil {
		return e.value, nil
	}
	return s.db.Get(s.buffer, sp.Raw(key))
}

func (s *state) set(sp *space, key string, value []byte, headers []*sarama.RecordHeader) {
	e := sp.entries[key]
	if e == nil {
		e = &entry{raw: sp.Raw(key)}
		sp.entries[key] = e
		if sp.ordered != nil {
			sp.ordered.Set(e.raw, e)
		}
	}
	s.staged = append(s.staged, undo{sp, e, e.value, headers})
	e.value = value
}

// rollBack undoes the running handler's writes.
func (s *state) rollBack() {
	for _, u := range slices.Backward(s.staged) {
		u.entry.value = u.old
		if u.entry.epoch == 0 {
			key, _ := u.space.Key(u.entry.raw)
			delete(u.space.entries, key)
			if u.space.ordered != nil {
				u.space.ordered.Delete(u.entry.raw)
			}
		}
	}
	s.staged = s.staged[:0]
}

// scan merges the store with the entries that it lacks.
func (s *state) scan(sp *space, prefix, from string, visit func(key string, value []byte) bool) error {
	if sp.ordered == nil {
		sp.ordered = new(btree.Map[string, *entry])
		for _, e := range sp.entries {
			sp.ordered.Set(e.raw, e)
		}
	}
	prefix, from = sp.Raw(prefix), sp.Raw(max(prefix, from))
	// The visitor may change the tree, so each step seeks anew.
	seek := func(from string) (found *entry) {
		sp.ordered.Ascend(from, func(raw string, e *entry) bool {
			if strings.HasPrefix(raw, prefix) {
				found = e
			}
			return false
		})
		return found
	}
	give := func(raw string, value []byte) bool {
		key, ours := sp.Key(raw)
		return !ours || value == nil || visit(key, value)
	}
	cursor, fresh := s.db.Scan(prefix, from), seek(from)
	for more, going := cursor.Next(), true; going && (more || fresh != nil); {
		if fresh == nil || more && string(cursor.Key()) < fresh.raw {
			going = give(string(cursor.Key()), present(cursor.Value()))
			more = cursor.Next()
			continue
		}
		if more && string(cursor.Key()) == fresh.raw {
			more = cursor.Next()
		}
		going = give(fresh.raw, fresh.value)
		fresh = seek(fresh.raw + "\x00")
	}
	return cursor.Close()
}

func present(value []byte) []byte {
	if value == nil {
		return []byte{}
	}
	return value
}

// dropStored runs between handlers, and drops the entries that the store has by now.
func (s *state) dropStored() {
	stored := s.stored.Load()
	if stored == s.dropped {
		return
	}
	s.dropped = stored
	for _, sp := range s.spaces {
		before := len(sp.entries)
		maps.DeleteFunc(sp.entries, func(_ string, e *entry) bool { return e.epoch <= stored })
		if len(sp.entries) == 0 && before > 0 { // A map keeps its size, and walking it takes as long when it is empty.
			sp.entries = make(map[string]*entry, before)
		}
		if sp.ordered != nil && len(sp.entries) < before {
			rest := new(btree.Map[string, *entry])
			sp.ordered.Scan(func(raw string, e *entry) bool {
				if e.epoch > stored {
					rest.Load(raw, e)
				}
				return true
			})
			sp.ordered = rest
		}
	}
}
