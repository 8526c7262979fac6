package search

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/blevesearch/bleve/v2/index/scorch"
	index "github.com/blevesearch/bleve_index_api"
)

var idKey = []byte("id")

// errClosed is the answer of an embedded index that has been closed.
var errClosed = errors.New("the search index is closed")

// analysers is how many goroutines prepare the documents of a batch, as in bleve.
const analysers = 4

// store is an open index of scorch, bleve's storage engine. bleve's top-level package would add mappings and queries, which are
// not used here and are slow to compile. The files are where that package puts them.
type store struct {
	engine *scorch.Scorch
	queue  *index.AnalysisQueue
	id     string // empty if the index is new, or has been discarded

	mu     sync.RWMutex // keeps close apart from batches
	closed bool
}

// openStore opens the index in a folder, or an empty one if there is none.
func openStore(path string) (*store, error) {
	queue := index.NewAnalysisQueue(analysers)
	engine, err := scorch.NewScorch(scorch.Name, map[string]any{"path": filepath.Join(path, "store")}, queue)
	if err == nil {
		err = engine.Open()
	}
	if err != nil {
		queue.Close()
		return nil, err
	}
	return &store{engine: engine.(*scorch.Scorch), queue: queue}, nil
}

// existingStore returns the index in a folder, or nil if it is missing, damaged or discarded.
func existingStore(path string) *store {
	if _, err := os.Stat(path); err != nil {
		return nil
	}
	s, err := openStore(path)
	if err != nil {
		return nil
	}
	if reader, err := s.reader(); err == nil {
		id, _ := reader.GetInternal(idKey)
		s.id = string(id)
		_ = reader.Close()
	}
	if s.id == "" {
		_ = s.close()
		return nil
	}
	return s
}

// newStore replaces what a folder holds with an empty index.
func newStore(path string) (*store, error) {
	if err := os.RemoveAll(path); err != nil {
		return nil, err
	}
	s, err := openStore(path)
	if err != nil {
		return nil, fmt.Errorf("create the search index: %w", err)
	}
	s.id = rand.Text()
	if err := s.engine.SetInternal(idKey, []byte(s.id)); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

// reader returns a snapshot of the index, which the caller must close.
func (s *store) reader() (index.IndexReader, error) {
	snapshot, err := s.engine.Reader()
	if snapshot == (*scorch.IndexSnapshot)(nil) { // That is all that scorch says of an index that has been closed.
		return nil, errClosed
	}
	return snapshot, err
}

func (s *store) apply(batch *index.Batch) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.closed {
		return errClosed
	}
	return s.engine.Batch(batch)
}

func (s *store) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	defer s.queue.Close()
	return s.engine.Close()
}
