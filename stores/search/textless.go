package search

import (
	"context"
	"slices"
)

// Textless returns an index that stores no words of posts, for a server without text search. Timelines and profiles can be read
// from it as from any other.
//
// It is stored apart from the index with words. So when text search is switched on or off, the sink fills a new index, and
// [Index.Prune] drops the other.
func Textless(index Index) Index { return textless{index} }

type textless struct{ Index }

func (t textless) Open(ctx context.Context, lineage string) (string, error) {
	return t.Index.Open(ctx, lineage+"-textless")
}

func (t textless) Write(ctx context.Context, docs []Doc) (map[int]error, error) {
	docs = slices.Clone(docs)
	for i := range docs {
		docs[i].Entry.Content, docs[i].Entry.Tags = "", nil
	}
	return t.Index.Write(ctx, docs)
}

func (t textless) Unwrap() Index { return t.Index }
