package store

import (
	"encoding/binary"
	"hash/maphash"
	"sync/atomic"

	"github.com/VictoriaMetrics/fastcache"
	"github.com/syndtr/goleveldb/leveldb/cache"
)

// Cache is the memory of any number of DBs. Recently read values live outside the Go heap, so they add nothing to the work
// of the garbage collector. Blocks of files are kept for whichever DBs are read most.
type Cache struct {
	values *fastcache.Cache
	blocks shared
	share  int // the size of each DB's write buffer
	opened atomic.Uint32
}

// NewCache returns a cache of about this many bytes of values, and no fewer than 32 MiB. So many DBs take up to twice as
// much again between them, for blocks, write buffers and filters.
func NewCache(bytes, dbs int) *Cache {
	return &Cache{values: fastcache.New(bytes), blocks: shared{cache.NewLRU(bytes / 2)}, share: min(max(bytes*3/4/max(dbs, 1), 128<<10), maxShare)}
}

// shared keeps a DB that closes from emptying the cache of all. Its own blocks age out.
type shared struct{ cache.Cacher }

func (shared) EvictAll() {}

// maxShare is where a larger write buffer stops paying.
const maxShare = 4 << 20

// Close gives the memory back.
func (c *Cache) Close() error {
	c.values.Reset()
	c.blocks.Cacher.EvictAll()
	return nil
}

// maxCached is below fastcache's limit on key and value together, above which it keeps the old value in silence.
const maxCached = 60 << 10

// shelf is one DB's part of a cache. A DB that is opened again gets a new one, and the old entries age out.
//
// A key is admitted when a read has had to go to disk for it, and from then on writes keep it up to date. Many keys are
// written once and never read. The cache is far larger than the CPU's, so asking it about those would cost a
// memory stall each time; admitted is a small filter that says which keys it cannot have.
type shelf struct {
	values   *fastcache.Cache
	id       uint32
	admitted *[admittedWords]atomic.Uint32
}

const admittedWords = 1 << 15

func (c *Cache) shelf() shelf {
	if c == nil {
		return shelf{}
	}
	return shelf{c.values, c.opened.Add(1), new([admittedWords]atomic.Uint32)}
}

func (s shelf) bit(key string) (*atomic.Uint32, uint32) {
	hash := maphash.String(hashSeed, key)
	return &s.admitted[hash%admittedWords], 1 << (hash >> 59)
}

func (s shelf) mayHold(key string) bool {
	if s.values == nil {
		return false
	}
	word, mask := s.bit(key)
	return word.Load()&mask != 0
}

func (s shelf) admit(key string, value []byte) {
	if s.values != nil {
		word, mask := s.bit(key)
		word.Or(mask)
		s.update(key, value)
	}
}

func (s shelf) key(buffer []byte, key string) []byte {
	return append(binary.LittleEndian.AppendUint32(buffer, s.id), key...)
}

// get appends a key's value to buffer, or returns nil if the key is known to be absent.
func (s shelf) get(buffer []byte, key string) (value []byte, known bool) {
	if !s.mayHold(key) {
		return nil, false
	}
	var scratch [128]byte
	// A present value ends in one more byte, which tells an empty one from none.
	value, known = s.values.HasGet(buffer[:0], s.key(scratch[:0], key))
	if len(value) == 0 {
		return nil, known
	}
	return value[:len(value)-1], true
}

func (s shelf) update(key string, value []byte) {
	if !s.mayHold(key) {
		return
	}
	var scratch [512]byte
	entry := s.key(scratch[:0], key)
	size := len(entry)
	if size+len(value) > maxCached {
		s.values.Del(entry)
		return
	}
	if value != nil {
		entry = append(append(entry, value...), 0)
	}
	s.values.Set(entry[:size], entry[size:])
}
