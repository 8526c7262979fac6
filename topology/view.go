package topology

import (
	"fmt"
	"sync/atomic"

	"github.com/freshetfeed/freshet/topology/internal/store"
)

// Serve asks for a [View] of a table on every instance.
func Serve[V any](table *Table[V]) Part { return served{table.def} }

type served struct{ table *tableDef }

// View is a local copy of a whole table, kept up to date by a goka view. It shows only committed values, a few
// milliseconds late; [Host.Sync] waits for it. It is safe for concurrent use.
type View[V any] struct {
	table *Table[V]
	ready *atomic.Bool
	copy  tableCopy
}

// View returns the view of a table that the topology declares with [Serve].
func (t *Table[V]) View(host Host) (*View[V], error) {
	l := host.bound()
	if !l.viewed[t.def.name] {
		return nil, fmt.Errorf("table %s has no view: add topology.Serve of it to the topology", t.def.name)
	}
	r := host.replica(l.keeper(t.def).changelog)
	return &View[V]{t, &r.ready, tableCopy{r.db, l.space(t.def)}}, nil
}

// Bind is [Table.View] for a program that opens several: it stores the view, and their errors can be joined.
func (t *Table[V]) Bind(host Host, view **View[V]) (err error) {
	*view, err = t.View(host)
	return err
}

// Find returns a key's value and whether it has one. The error is [ErrNotReady] until the view has been restored.
func (v *View[V]) Find(key string) (value V, found bool, err error) {
	if !v.ready.Load() {
		return value, false, ErrNotReady
	}
	data, err := v.copy.get(nil, key)
	if data == nil {
		return value, false, err
	}
	value, err = v.table.decode(key, data)
	return value, err == nil, err
}

// Get is Find with the zero value for a key that has none.
func (v *View[V]) Get(key string) (V, error) {
	value, _, err := v.Find(key)
	return value, err
}

// Scan visits the keys that have a prefix and are not below from, in byte order, until visit returns false.
func (v *View[V]) Scan(prefix, from string, visit func(key string, value V) bool) error {
	if !v.ready.Load() {
		return ErrNotReady
	}
	var undecodable error
	err := v.copy.scan(prefix, from, func(key string, data []byte) bool {
		var value V
		value, undecodable = v.table.decode(key, data)
		return undecodable == nil && visit(key, value)
	})
	if err != nil {
		return err
	}
	return undecodable
}

// Watch has a function called with each value that the view is given from now on, before a sync counts it as shown.
// Deletions are left out. Calls may be concurrent, and hold the view up while they last.
func (v *View[V]) Watch(changed func(key string, value V)) {
	v.copy.db.Watch(func(c store.Change) {
		if key, ours := v.copy.space.key(c.Key); ours && c.Value != nil {
			if value, err := v.table.decode(key, c.Value); err == nil { // Otherwise its reads fail.
				changed(key, value)
			}
		}
	})
}

// Stamp tells whether some keys of a view may have changed, for a program that keeps what it has made of them.
type Stamp struct {
	counter *atomic.Uint32
	count   uint32
}

// Stamp covers a key that holds no NUL and all that begin with it and a NUL; or with "", the whole table. Take it before
// reading them.
func (v *View[V]) Stamp(key string) Stamp { return v.copy.stamp(key) }

func (c tableCopy) stamp(key string) Stamp {
	counter := c.db.Counter(c.space.raw(key))
	return Stamp{counter, counter.Load()}
}

// Fresh reports whether the keys are as they were when the stamp was taken. The zero stamp is never fresh.
func (s Stamp) Fresh() bool { return s.counter != nil && s.counter.Load() == s.count }

// tableCopy reads one table from a store that follows its changelog.
type tableCopy struct {
	db    *store.DB
	space keyspace
}

func (c tableCopy) get(buffer []byte, key string) ([]byte, error) {
	return c.db.Get(buffer, c.space.raw(key))
}

func (c tableCopy) scan(prefix, from string, visit func(key string, data []byte) bool) error {
	cursor := c.db.Scan(c.space.raw(prefix), c.space.raw(from))
	for cursor.Next() {
		if key, ours := c.space.key(string(cursor.Key())); ours && !visit(key, cursor.Value()) {
			break
		}
	}
	return cursor.Close()
}

// replica is this instance's copy of the served and looked-up tables of one processor. All partitions share one store,
// so a read need not know which partitioner placed its key, and a scan covers the whole table.
type replica struct {
	db        *store.DB
	followers []*store.Follower // by partition
	ready     atomic.Bool
}

func openReplica(keeper *plan, options store.Options) (*replica, error) {
	options.Stamped = true
	db, err := store.Open(options)
	if err != nil {
		return nil, err
	}
	r, keep := &replica{db: db}, keeper.layout.keeps(keeper.copied)
	for p := range keeper.partitions {
		follower, err := db.Follow(p, keep, false)
		if err != nil {
			_ = db.Close()
			return nil, err
		}
		r.followers = append(r.followers, follower)
	}
	return r, nil
}
