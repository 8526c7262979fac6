package store

import (
	"hash/maphash"
	"strings"
	"sync/atomic"
)

// stamps count the writes to keys, by a hash of their beginnings. Sharing a counter costs only a needless reload.
type stamps [1 << 17]atomic.Uint32

// Stamped reports whether the DB has counters.
func (d *DB) Stamped() bool { return d.stamps != nil }

// Counter returns what moves after each write to a key that is head, or begins with head and a NUL. For a key space's own
// prefix it moves with every key in it.
func (d *DB) Counter(head string) *atomic.Uint32 { return d.stamps.of(head) }

func (s *stamps) of(head string) *atomic.Uint32 {
	return &s[maphash.String(hashSeed, head)%uint64(len(s))]
}

func (s *stamps) touch(key string) {
	head, _, _ := strings.Cut(key, "\x00")
	space := ""
	if strings.HasPrefix(key, "\xff") && !strings.HasPrefix(key, "\xff\xff") {
		space = key[:strings.IndexByte(key, ':')+1]
	}
	s.of(head).Add(1)
	s.of(space).Add(1)
}

// Outdate moves every counter.
func (d *DB) Outdate() {
	for i := range d.stamps {
		d.stamps[i].Add(1)
	}
}
