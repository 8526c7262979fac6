package topology

import (
	"cmp"
	"fmt"
	"sync/atomic"

	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/task"
)

// Serve asks for a [View] of a table on every instance.
func Serve[V any](table *Table[V]) Part { return served{table.def} }

type served struct{ table *graph.Table }

// View is a local copy of a whole table, kept up to date by a goka view. It shows only committed values, a few
// milliseconds late; [Host.Sync] waits for it. It is safe for concurrent use.
type View[V any] struct {
	// It holds no *Table[V], so that a package which uses a view does not compile the methods of Table[V] and Stream[V].
	rows  viewRows
	codec Codec[V]
}

// View returns the view of a table that the topology declares with [Serve].
func (t *Table[V]) View(host Host) (*View[V], error) {
	rows, err := openView(host, t.def)
	if err != nil {
		return nil, err
	}
	return &View[V]{rows, t.codec}, nil
}

// Bind is [Table.View] for a program that opens several: it stores the view, and their errors can be joined.
func (t *Table[V]) Bind(host Host, view **View[V]) (err error) {
	*view, err = t.View(host)
	return err
}

// Find returns a key's value and whether it has one. The error is [ErrNotReady] until the view has been restored.
func (v *View[V]) Find(key string) (value V, found bool, err error) {
	data, err := v.rows.get(key)
	if data == nil {
		return value, false, err
	}
	value, err = v.codec.Parse(data)
	return value, err == nil, decodeError(v.rows.table, key, err)
}

// Get is Find with the zero value for a key that has none.
func (v *View[V]) Get(key string) (V, error) {
	value, _, err := v.Find(key)
	return value, err
}

// Scan visits the keys that have a prefix and are not below from, in byte order, until visit returns false.
func (v *View[V]) Scan(prefix, from string, visit func(key string, value V) bool) error {
	return v.rows.scan(prefix, from, func(key string, data []byte) (bool, error) {
		value, err := v.codec.Parse(data)
		return err == nil && visit(key, value), err
	})
}

// Watch has a function called with each value that the view is given from now on, before a sync counts it as shown.
// Deletions are left out. Calls may be concurrent, and hold the view up while they last.
func (v *View[V]) Watch(changed func(key string, value V)) {
	v.rows.watch(func(key string, data []byte) {
		if value, err := v.codec.Parse(data); err == nil { // Otherwise its reads fail.
			changed(key, value)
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
func (v *View[V]) Stamp(key string) Stamp { return v.rows.stamp(key) }

// Fresh reports whether the keys are as they were when the stamp was taken. The zero stamp is never fresh.
func (s Stamp) Fresh() bool { return s.counter != nil && s.counter.Load() == s.count }

func stampOf(counter *atomic.Uint32) Stamp {
	if counter == nil {
		return Stamp{}
	}
	return Stamp{counter, counter.Load()}
}

// viewRows is the untyped part of a [View].
type viewRows struct {
	table *graph.Table
	ready *atomic.Bool
	copy  opaque
}

//go:noinline
func copyOf(v *viewRows) *task.Copy { return v.copy.(*task.Copy) }

func openView(host Host, table *graph.Table) (viewRows, error) {
	h := hostOf(host)
	l := h.Layout()
	if !l.Viewed[table.Name] {
		return viewRows{}, fmt.Errorf("table %s has no view: add topology.Serve of it to the topology", table.Name)
	}
	r := h.Replica(l.Keeper(table).Changelog)
	return viewRows{table, &r.Ready, &task.Copy{DB: r.DB, Space: l.Space(table)}}, nil
}

func (v *viewRows) get(key string) ([]byte, error) {
	if !v.ready.Load() {
		return nil, ErrNotReady
	}
	return copyOf(v).Get(nil, key)
}

// scan stops when visit returns false, and returns the codec's error if that was the reason.
func (v *viewRows) scan(prefix, from string, visit func(key string, data []byte) (bool, error)) error {
	if !v.ready.Load() {
		return ErrNotReady
	}
	var undecoded error
	err := copyOf(v).Scan(prefix, from, func(key string, data []byte) bool {
		more, err := visit(key, data)
		undecoded = decodeError(v.table, key, err)
		return more
	})
	return cmp.Or(err, undecoded)
}

func (v *viewRows) watch(changed func(key string, data []byte)) { copyOf(v).Watch(changed) }

func (v *viewRows) stamp(key string) Stamp { return stampOf(copyOf(v).ChangeCounter(key)) }
