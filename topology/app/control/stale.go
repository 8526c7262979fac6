package control

import (
	"context"
	"fmt"
	"strings"
)

const staleKey = "stale/"

// MarkStale says that every generation so far may have derived state from what the record at an offset of the log has
// replaced. Each record does so once, so a generation that meets it again is not marked.
func (b *Board) MarkStale(ctx context.Context, partition int32, offset int64) error {
	if err := b.Refresh(ctx); err != nil {
		return err
	}
	prefix := fmt.Sprint(staleKey, partition, "/")
	for key, fact := range b.all() {
		if strings.HasPrefix(key, prefix) && fact.Offset >= offset {
			return nil
		}
	}
	newest := b.Plan().Next() - 1
	return b.state(ctx, fmt.Sprint(prefix, newest), Fact{Count: newest, Offset: offset})
}

// Stale reports whether a generation has been marked, and so must be followed by another.
func (b *Board) Stale(generation int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for key, fact := range b.facts {
		if strings.HasPrefix(key, staleKey) && fact.Count >= generation {
			return true
		}
	}
	return false
}
