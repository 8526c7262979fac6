package search

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/blevesearch/bleve/v2/index/scorch"
)

// ErrGone says that the index has been deleted since it was opened.
var ErrGone = errors.New("the search index was deleted")

func (b *embedded) Expunge(ctx context.Context) error {
	advanced, err := b.index.Advanced()
	if err != nil {
		return err
	}
	return advanced.(*scorch.Scorch).ForceMerge(ctx, nil)
}

func (e *elastic) Expunge(ctx context.Context) error {
	merge := e.api.Indices.Forcemerge
	_, err := answer[struct{}](merge(merge.WithContext(ctx), merge.WithIndex(e.alias), merge.WithOnlyExpungeDeletes(true)))
	return err
}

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

func (b *embedded) Drop(context.Context) error { return os.RemoveAll(b.dir) }

// Drop names each index, since a server may refuse to delete by pattern.
func (e *elastic) Drop(ctx context.Context) error {
	indices := e.api.Indices
	found, err := answer[map[string]struct{}](indices.GetAlias(indices.GetAlias.WithContext(ctx), indices.GetAlias.WithIndex(e.prefix+"*")))
	if len(found) == 0 {
		return err
	}
	_, err = answer[struct{}](indices.Delete(slices.Collect(maps.Keys(found)), indices.Delete.WithContext(ctx), indices.Delete.WithIgnoreUnavailable(true)))
	return err
}
