package search

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/blevesearch/bleve/v2/index/scorch"
	"github.com/blevesearch/bleve/v2/index/scorch/mergeplan"
)

// maxMergeRounds is ample, since a round merges segments ten at a time.
const maxMergeRounds = 10

// Expunge merges segments until none is left of those that held overwritten documents.
func (b *embedded) Expunge(ctx context.Context) error {
	advanced, err := b.index.Advanced()
	if err != nil {
		return err
	}
	merger := advanced.(*scorch.Scorch)
	// This waits for a merge that is under way, which may be copying documents that were overwritten after it began.
	if err := merger.ForceMerge(ctx, &mergeplan.DefaultMergePlanOptions); err != nil {
		return err
	}
	stale, err := b.segmentsWithDeletions()
	if err != nil {
		return err
	}
	for round := 0; len(stale) > 0; round++ {
		if round == maxMergeRounds || ctx.Err() != nil {
			return errors.Join(fmt.Errorf("%d segments of the search index were not merged", len(stale)), ctx.Err())
		}
		if err := merger.ForceMerge(ctx, nil); err != nil {
			return err
		}
		left, err := b.segmentsWithDeletions()
		if err != nil {
			return err
		}
		stale = slices.DeleteFunc(stale, func(id uint64) bool { return !slices.Contains(left, id) })
	}
	return nil
}

func (b *embedded) segmentsWithDeletions() (ids []uint64, _ error) {
	reader, err := b.reader()
	if err != nil {
		return nil, err
	}
	for _, s := range reader.(*scorch.IndexSnapshot).Segments() {
		if s.LiveSize() < s.FullSize() {
			ids = append(ids, s.Id())
		}
	}
	return ids, reader.Close()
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
		if other, id := openBleve(path); other != nil {
			if err := errors.Join(other.Close(), release(id)); err != nil {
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
