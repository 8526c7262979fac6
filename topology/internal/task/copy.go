package task

import (
	"sync/atomic"

	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/store"
)

// Copy reads one table from a store that follows its changelog.
type Copy struct {
	DB    *store.DB
	Space graph.Keyspace
}

// Get returns a key's value, or nil. It may use the buffer for it.
func (c Copy) Get(buffer []byte, key string) ([]byte, error) {
	return c.DB.Get(buffer, c.Space.Raw(key))
}

// Scan visits the keys that have a prefix and are not below from, in byte order, until visit returns false.
func (c Copy) Scan(prefix, from string, visit func(key string, data []byte) bool) error {
	cursor := c.DB.Scan(c.Space.Raw(prefix), c.Space.Raw(from))
	for cursor.Next() {
		if key, ours := c.Space.Key(string(cursor.Key())); ours && !visit(key, cursor.Value()) {
			break
		}
	}
	return cursor.Close()
}

// Watch has a function called with each value that the table is given from now on. Deletions are left out.
func (c Copy) Watch(changed func(key string, data []byte)) {
	c.DB.Watch(func(change store.Change) {
		if key, ours := c.Space.Key(change.Key); ours && change.Value != nil {
			changed(key, change.Value)
		}
	})
}

// ChangeCounter returns a counter that rises whenever a key may have changed.
func (c Copy) ChangeCounter(key string) *atomic.Uint32 { return c.DB.Counter(c.Space.Raw(key)) }
