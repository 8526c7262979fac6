package search

import (
	"context"
	"errors"

	index "github.com/blevesearch/bleve_index_api"
)

func (b *embedded) Expect(source string, version int64) { b.written.raise(source, version) }

// Refresh has nothing to make visible: a write shows at once.
func (b *embedded) Refresh(ctx context.Context) error { return b.Ping(ctx) }

func (b *embedded) Ping(ctx context.Context) error { return verify(ctx, b, b.written.all()) }

func (b *embedded) readCheckpoints(_ context.Context, sources []string) (_ checkpoints, err error) {
	reader, err := b.store.reader()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, reader.Close()) }()
	held := checkpoints{}
	for _, source := range sources {
		held[source], err = storedVersion(reader, checkpointKey(source))
		if err != nil {
			return nil, err
		}
	}
	return held, nil
}

// discard leaves the index without an id, which Open takes for damage. Its folder cannot be deleted while it is open.
func (b *embedded) discard(context.Context) error {
	batch := index.NewBatch()
	batch.DeleteInternal(idKey)
	return b.store.apply(batch)
}
