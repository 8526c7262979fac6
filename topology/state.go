package topology

import (
	"strings"
	"sync/atomic"

	"github.com/IBM/sarama"
	"github.com/tidwall/btree"

	"github.com/freshetfeed/freshet/topology/internal/store"
)

// state is a task's own tables: a bounded cache in front of the store. The store holds only what Kafka has committed,
// so an entry that is newer than that stays in the cache until its epoch has been stored. Only the task's goroutine
// uses it, apart from stored.
type state struct {
	db     *store.DB
	spaces []*space
	staged []undo // the running handler's writes
	bytes  int
	budget int

	stored atomic.Uint64 // the last epoch in db
	tidied uint64        // the value of stored at the last tidy
	floor  int           // the value of bytes after the last eviction
}

type space struct {
	table *tableDef
	keyspace
	entries map[string]*entry
	// fresh orders the entries that the store lacks. Most tables are never scanned, so the first scan builds it.
	fresh *btree.Map[string, *entry]
}

type entry struct {
	raw    string
	value  []byte // nil if the key is absent
	epoch  uint64 // the last that changed it
	change int32  // its place among that epoch's changes
	used   bool   // since the last eviction
	staged bool
}

// entryOverhead is about what an entry and its slot in the map take beside key and value.
const entryOverhead = 112

type undo struct {
	space   *space
	entry   *entry
	old     []byte
	unknown bool // the old value was never read
	headers []*sarama.RecordHeader
}

func (s *state) space(table *tableDef) *space {
	for _, sp := range s.spaces {
		if sp.table.name == table.name {
			return sp
		}
	}
	return nil
}

func (s *state) add(sp *space, key string, value []byte) *entry {
	e := &entry{raw: sp.raw(key), value: value}
	if len(e.raw) == len(key) {
		e.raw = strings.Clone(key) // The key may be a small part of a large record.
	}
	sp.entries[e.raw[len(e.raw)-len(key):]] = e
	s.bytes += e.size()
	return e
}

func (e *entry) size() int { return len(e.raw) + len(e.value) + entryOverhead }

func (s *state) get(sp *space, key string) ([]byte, error) {
	if e := sp.entries[key]; e != nil {
		e.used = true
		return e.value, nil
	}
	value, err := s.db.Get(sp.raw(key))
	if err == nil {
		s.add(sp, key, value)
	}
	return value, err
}

func (s *state) set(sp *space, key string, value []byte, headers []*sarama.RecordHeader) {
	e, known := sp.entries[key]
	if !known {
		e = s.add(sp, key, nil)
	}
	s.staged = append(s.staged, undo{sp, e, e.value, !known, headers})
	s.bytes += len(value) - len(e.value)
	e.value, e.staged = value, true
	if sp.fresh != nil {
		sp.fresh.Set(e.raw, e)
	}
}

// rollBack undoes the running handler's writes.
func (s *state) rollBack() {
	for i := len(s.staged) - 1; i >= 0; i-- {
		u := s.staged[i]
		s.bytes += len(u.old) - len(u.entry.value)
		u.entry.value, u.entry.staged = u.old, false
		if u.unknown {
			key, _ := u.space.key(u.entry.raw)
			delete(u.space.entries, key)
			s.bytes -= u.entry.size()
			if u.space.fresh != nil {
				u.space.fresh.Delete(u.entry.raw)
			}
		}
	}
	s.staged = s.staged[:0]
}

// scan merges the store with the entries that it lacks.
func (s *state) scan(sp *space, prefix, from string, visit func(key string, value []byte) bool) error {
	if sp.fresh == nil {
		sp.fresh = new(btree.Map[string, *entry])
		for _, e := range sp.entries {
			if e.staged || e.epoch > s.tidied {
				sp.fresh.Set(e.raw, e)
			}
		}
	}
	prefix, from = sp.raw(prefix), sp.raw(max(prefix, from))
	// The visitor may change the tree, so each step seeks anew.
	seek := func(from string) (found *entry) {
		sp.fresh.Ascend(from, func(raw string, e *entry) bool {
			if strings.HasPrefix(raw, prefix) {
				found = e
			}
			return false
		})
		return found
	}
	give := func(raw string, value []byte) bool {
		key, ours := sp.key(raw)
		return !ours || value == nil || visit(key, value)
	}
	cursor, fresh := s.db.Scan(prefix, from), seek(from)
	for more, going := cursor.Next(), true; going && (more || fresh != nil); {
		if fresh == nil || more && string(cursor.Key()) < fresh.raw {
			going, more = give(string(cursor.Key()), present(cursor.Value())), cursor.Next()
			continue
		}
		if more && string(cursor.Key()) == fresh.raw {
			more = cursor.Next()
		}
		going, fresh = give(fresh.raw, fresh.value), seek(fresh.raw+"\x00")
	}
	return cursor.Close()
}

func present(value []byte) []byte {
	if value == nil {
		return []byte{}
	}
	return value
}

// tidy runs between handlers. It forgets which entries were fresh once the store has them, and when the cache is over
// its budget evicts such entries, the unused ones first.
func (s *state) tidy() {
	stored := s.stored.Load()
	if stored == s.tidied && s.bytes <= max(s.budget, s.floor+s.budget/4) {
		return
	}
	s.tidied = stored
	for _, sp := range s.spaces {
		if sp.fresh == nil {
			continue
		}
		rest := new(btree.Map[string, *entry])
		sp.fresh.Scan(func(raw string, e *entry) bool {
			if e.epoch > stored {
				rest.Load(raw, e)
			}
			return true
		})
		sp.fresh = rest
	}
	for pass := 0; pass < 2 && s.bytes > s.budget*(4-pass)/4; pass++ {
		s.evict(stored)
		s.floor = s.bytes
	}
}

func (s *state) evict(stored uint64) {
	for _, sp := range s.spaces {
		for key, e := range sp.entries {
			if s.bytes <= s.budget/2 {
				return
			}
			if e.epoch <= stored && !e.used {
				delete(sp.entries, key)
				s.bytes -= e.size()
			}
			e.used = false
		}
	}
}
