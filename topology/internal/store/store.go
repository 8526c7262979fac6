// Package store keeps local copies of Kafka-backed tables in goleveldb. A copy is never the truth: it holds only
// committed records, says how far into each partition it reaches, and may be deleted at any time.
package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/syndtr/goleveldb/leveldb"
	"github.com/syndtr/goleveldb/leveldb/cache"
	leveldberrors "github.com/syndtr/goleveldb/leveldb/errors"
	"github.com/syndtr/goleveldb/leveldb/filter"
	"github.com/syndtr/goleveldb/leveldb/iterator"
	"github.com/syndtr/goleveldb/leveldb/opt"
	"github.com/syndtr/goleveldb/leveldb/storage"
	"github.com/syndtr/goleveldb/leveldb/util"
)

// Bookkeeping lives under a prefix that no table's key space uses.
const (
	endPrefix  = "\xff\x00end:"
	writtenKey = "\xff\x00written"
)

// Change sets a key, or deletes it if Value is nil.
type Change struct {
	Key   string
	Value []byte
}

// Options configure a DB.
type Options struct {
	// Dir is the DB's own folder. Empty means memory.
	Dir string
	// Cache is asked before the disk, and sets the size of the write buffer. A DB in memory needs none.
	Cache *Cache
	// Stamped makes [DB.Counter] work.
	Stamped bool
	// MaxAge discards a copy that was last written longer ago, since it may have missed deletions that its topic has
	// forgotten by now. It also bounds how long an overwritten value stays on disk.
	MaxAge time.Duration
}

// DB is a copy of some partitions of one topic. It is safe for concurrent use.
type DB struct {
	db                   *leveldb.DB
	dir                  string
	cache                shelf
	present              *presence // nil in memory
	surveying, scrubbing sync.WaitGroup
	closing              sync.Once
	closed               chan struct{}
	stamps               *stamps        // nil unless it is stamped
	watchers             []func(Change) // under loading
	failure              atomic.Pointer[error]
	// loading keeps a read that missed the cache from putting back a value that Write has just replaced.
	loading sync.RWMutex
}

// Open opens a copy, starting again from nothing if it is corrupt or too old.
func Open(o Options) (*DB, error) {
	folders.RLock()
	defer folders.RUnlock()
	db, err := open(o)
	if leveldberrors.IsCorrupted(err) || err == nil && stale(db, o.MaxAge) {
		if db != nil {
			_ = db.Close()
		}
		if err = os.RemoveAll(o.Dir); err == nil {
			db, err = open(o)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("open local state %s: %w", o.Dir, err)
	}
	d := &DB{db: db, dir: o.Dir, cache: o.Cache.shelf(), closed: make(chan struct{})}
	if o.Stamped {
		d.stamps = new(stamps)
	}
	if o.Dir != "" {
		d.present = newPresence(o.writeBuffer() / 2)
		d.scrubbing.Go(func() { d.scrubRegularly(o.MaxAge) })
	}
	return d, nil
}

func (o Options) writeBuffer() int {
	if o.Dir == "" {
		return 64 * opt.KiB
	}
	return o.Cache.share
}

func open(o Options) (*leveldb.DB, error) {
	options := &opt.Options{
		Filter:      filter.NewBloomFilter(10),
		WriteBuffer: o.writeBuffer(),
		// Fewer, larger compactions: they are the main cost of a write.
		CompactionL0Trigger:    6,
		WriteL0SlowdownTrigger: 16,
		WriteL0PauseTrigger:    24,
		CompactionTableSize:    8 * opt.MiB,
		OpenFilesCacheCapacity: 128,
		// A batch above the write buffer would otherwise get a file of its own.
		DisableLargeBatchTransaction: true,
		// Skipping a damaged part of the journal would leave a hole below the stored end.
		Strict: opt.DefaultStrict | opt.StrictJournal | opt.StrictManifest,
	}
	if o.Cache != nil {
		options.BlockCacher = &opt.CacherFunc{NewFunc: func(int) cache.Cacher { return o.Cache.blocks }}
	}
	if o.Dir == "" {
		return leveldb.Open(storage.NewMemStorage(), options)
	}
	return leveldb.OpenFile(o.Dir, options)
}

func stale(db *leveldb.DB, maxAge time.Duration) bool {
	written, err := db.Get([]byte(writtenKey), nil)
	if errors.Is(err, leveldb.ErrNotFound) {
		return false
	}
	seconds, _ := binary.Varint(written)
	return time.Since(time.Unix(seconds, 0)) > maxAge
}

// Close closes the copy.
func (d *DB) Close() error {
	if d.present != nil {
		d.loading.Lock()
		d.present.closing.Store(true)
		d.loading.Unlock()
		d.surveying.Wait()
	}
	d.closing.Do(func() { close(d.closed) })
	defer d.scrubbing.Wait()
	d.noteClosing()
	return d.db.Close()
}

// failed makes the next Open start afresh if an error shows that the copy is damaged.
func (d *DB) failed(err error) error {
	if leveldberrors.IsCorrupted(err) && d.dir != "" {
		invalidate(d.dir)
	}
	err = fmt.Errorf("local state %s: %w", d.dir, err)
	d.failure.CompareAndSwap(nil, &err)
	return err
}

// Failure returns the first error of a read or a write. The copy must then be opened again: after one failed write,
// goleveldb refuses all others.
func (d *DB) Failure() error {
	if err := d.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Get returns a key's value, or nil. It may use buffer for the result.
func (d *DB) Get(buffer []byte, key string) ([]byte, error) {
	if d.present != nil && d.present.lacks(key) {
		return nil, nil
	}
	if value, known := d.cache.get(buffer, key); known {
		return value, nil
	}
	d.loading.RLock()
	defer d.loading.RUnlock()
	value, err := d.load(key)
	if err == nil {
		d.cache.admit(key, value)
	}
	if value == nil && d.present != nil && d.present.surveyDue() {
		d.surveying.Go(func() { d.present.survey(d.db) })
	}
	return value, err
}

func (d *DB) load(key string) ([]byte, error) {
	value, err := d.db.Get([]byte(key), nil)
	switch {
	case errors.Is(err, leveldb.ErrNotFound):
		return nil, nil
	case err != nil:
		return nil, d.failed(err)
	case value == nil:
		return []byte{}, nil
	}
	return value, nil
}

// Cursor walks keys in order. Key and Value are valid until the next call of Next.
type Cursor struct {
	iterator.Iterator
	db *DB
}

// Scan walks the keys that have a prefix and are not below from, as they stand now.
func (d *DB) Scan(prefix, from string) Cursor {
	keys := util.BytesPrefix([]byte(prefix))
	keys.Start = []byte(max(prefix, from))
	return Cursor{d.db.NewIterator(keys, nil), d}
}

// Close releases the cursor and reports whether the walk was cut short by an error.
func (c Cursor) Close() error {
	defer c.Release()
	if err := c.Error(); err != nil {
		return c.db.failed(err)
	}
	return nil
}

func endKey(partition int32) string { return fmt.Sprint(endPrefix, partition) }

// End returns the offset of the first record of a partition that the copy lacks.
func (d *DB) End(partition int32) (int64, error) {
	value, err := d.load(endKey(partition))
	end, _ := binary.Varint(value)
	return end, err
}

// writeChunk is how many changes go to goleveldb at once.
const writeChunk = 2048

var batches = sync.Pool{New: func() any { return new(leveldb.Batch) }}

// Write applies a partition's changes, and last of all its new end. After a crash in between, the changes come again.
func (d *DB) Write(partition int32, changes []Change, end int64) error {
	batch := batches.Get().(*leveldb.Batch)
	defer batches.Put(batch)
	var key []byte
	for rest := latestInOrder(changes); ; {
		chunk := rest[:min(len(rest), writeChunk)]
		rest = rest[len(chunk):]
		batch.Reset()
		for _, r := range chunk {
			c := changes[r.index]
			key = append(key[:0], c.Key...)
			if c.Value == nil {
				batch.Delete(key)
				continue
			}
			batch.Put(key, c.Value)
			if d.present != nil {
				d.present.add(key)
			}
		}
		if len(rest) == 0 {
			batch.Put([]byte(endKey(partition)), binary.AppendVarint(nil, end))
			batch.Put([]byte(writtenKey), binary.AppendVarint(nil, time.Now().Unix()))
		}
		if err := d.db.Write(batch, nil); err != nil {
			return d.failed(err)
		}
		d.loading.Lock()
		for _, r := range chunk {
			d.cache.update(changes[r.index].Key, changes[r.index].Value)
			if d.stamps != nil {
				d.stamps.touch(changes[r.index].Key)
			}
		}
		watchers := d.watchers
		d.loading.Unlock()
		for _, watch := range watchers {
			for _, r := range chunk {
				watch(changes[r.index])
			}
		}
		if len(rest) == 0 {
			return nil
		}
	}
}

// Watch has Write call a function with each change that it has made.
func (d *DB) Watch(changed func(Change)) {
	d.loading.Lock()
	defer d.loading.Unlock()
	d.watchers = append(d.watchers, changed)
}
