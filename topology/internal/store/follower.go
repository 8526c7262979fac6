package store

import (
	"errors"
	"sync"
	"time"

	"github.com/lovoo/goka/storage"
)

const (
	flushBytes = 2 << 20
	// flushDelay is how long a live record may wait for others to share its write.
	flushDelay = 5 * time.Millisecond
)

// Follower is the storage through which goka copies one partition of a topic into a DB. goka's own storage writes
// each record, and then its offset, separately; this writes many records, sorted, and then one offset.
type Follower struct {
	DB        *DB
	partition int32
	keep      func(key string) bool
	owned     bool

	mu      sync.Mutex
	next    Change // the record that goka has given and whose offset it has not
	hasNext bool
	pending []Change
	bytes   int
	end     int64
	stored  int64
	live    bool
	timer   *time.Timer
	err     error
}

var _ storage.Storage = (*Follower)(nil)

// Follow returns the follower of a partition. It stores the keys that keep accepts. If owned, closing it closes the DB.
func (d *DB) Follow(partition int32, keep func(key string) bool, owned bool) (*Follower, error) {
	end, err := d.End(partition)
	return &Follower{DB: d, partition: partition, keep: keep, owned: owned, end: end, stored: end}, err
}

// Reached reports whether every record below an offset can be read from the DB.
func (f *Follower) Reached(offset int64) (bool, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.stored < offset && f.end >= offset {
		f.flush()
	}
	return f.stored >= offset, f.err
}

func (f *Follower) flush() {
	if f.timer != nil {
		f.timer.Stop()
		f.timer = nil
	}
	if f.err != nil || f.end == f.stored {
		return
	}
	f.err = f.DB.Write(f.partition, f.pending, f.end)
	if f.err == nil {
		f.stored = f.end
	}
	f.pending, f.bytes = nil, 0
}

// Set implements storage.Storage.
func (f *Follower) Set(key string, value []byte) error {
	f.next, f.hasNext = Change{key, value}, f.keep(key)
	return nil
}

// Delete implements storage.Storage.
func (f *Follower) Delete(key string) error { return f.Set(key, nil) }

// SetOffset implements storage.Storage. goka calls it after each record.
func (f *Follower) SetOffset(offset int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.hasNext {
		f.pending = append(f.pending, f.next)
		f.bytes += len(f.next.Key) + len(f.next.Value) + 16
	}
	f.end, f.hasNext = offset+1, false
	if f.bytes >= flushBytes {
		f.flush()
	} else if f.live && f.timer == nil {
		f.timer = time.AfterFunc(flushDelay, func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.flush()
		})
	}
	return f.err
}

// GetOffset implements storage.Storage. goka calls it whenever it starts to consume, so after a failed write this is
// where the follower falls back to what it has stored.
func (f *Follower) GetOffset(none int64) (int64, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err != nil {
		f.pending, f.bytes, f.end, f.err = nil, 0, f.stored, nil
	}
	if f.end == 0 {
		return none, nil
	}
	return f.end - 1, nil
}

// MarkRecovered implements storage.Storage.
func (f *Follower) MarkRecovered() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.live = true
	f.flush()
	return f.err
}

// Open implements storage.Storage.
func (f *Follower) Open() error { return nil }

// Close implements storage.Storage.
func (f *Follower) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.flush()
	if f.owned {
		return errors.Join(f.err, f.DB.Close())
	}
	return f.err
}

// goka reads its storage only for callers of its own context and view. Typed tables read the DB.

// Has implements storage.Storage.
func (f *Follower) Has(string) (bool, error) { return false, errors.ErrUnsupported }

// Get implements storage.Storage.
func (f *Follower) Get(string) ([]byte, error) { return nil, errors.ErrUnsupported }

// Iterator implements storage.Storage.
func (f *Follower) Iterator() (storage.Iterator, error) { return nil, errors.ErrUnsupported }

// IteratorWithRange implements storage.Storage.
func (f *Follower) IteratorWithRange(_, _ []byte) (storage.Iterator, error) {
	return nil, errors.ErrUnsupported
}
