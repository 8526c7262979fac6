package search

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
)

// Expunge merges all segments. bleve would pass over a lone one, but what overwrites a document is always in another.
func (b *embedded) Expunge(ctx context.Context) error {
	if err := b.store.engine.ForceMerge(ctx, nil); err != nil {
		return err
	}
	return ctx.Err() // A merge that is broken off returns no error.
}

func (b *embedded) Prune(_ context.Context, release func(id string) error) error {
	folders, err := os.ReadDir(b.dir)
	if err != nil {
		return err
	}
	for _, folder := range folders {
		path := filepath.Join(b.dir, folder.Name())
		if path == b.path {
			continue
		}
		if other := existingStore(path); other != nil {
			if err := errors.Join(other.close(), release(other.id)); err != nil {
				return err
			}
		}
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	return nil
}

func (b *embedded) Drop(context.Context) error { return os.RemoveAll(b.dir) }

// DropBleve deletes the indices in a folder but those of some generations.
func DropBleve(root string, keep ...int) error {
	folders, _ := os.ReadDir(root)
	var errs []error
	for _, folder := range folders {
		if path := filepath.Join(root, folder.Name()); !slices.ContainsFunc(keep, func(g int) bool { return path == generationDir(root, g) }) {
			errs = append(errs, os.RemoveAll(path))
		}
	}
	return errors.Join(errs...)
}
