// Package searchsink keeps the search index equal to the tables of posts and shares.
package searchsink

import (
	"context"
	"errors"

	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/stores/search"
	"github.com/freshetfeed/freshet/topology"
)

// Name is the sink's name.
const Name = "search"

// Group returns the sink. It reads the tables' changelogs, which never expire, so a new index fills by itself. A
// record's offset is its document's version, so a write that is overtaken changes nothing.
func Group(index search.Index) topology.Group {
	return topology.Sink(Name,
		topology.Into(func(ctx context.Context, lineage string) (string, error) { return index.Open(ctx, lineage) }),
		expectWritten(index, posts.Posts, postsSource),
		expectWritten(index, posts.Shares, sharesSource),
		topology.MaxPending(10_000, 16<<20),
		topology.Batch(posts.Posts.Changes(), Write(inOrder{index})),
		topology.Batch(posts.Shares.Changes(), Write(inOrder{index})),
	)
}

// Write returns what indexes changes of the table of posts or of shares. It takes a table's key as the document's: a
// share's holds a NUL, and a post's cannot.
func Write(index search.Index) func(context.Context, []topology.Record[posts.Post]) error {
	return func(ctx context.Context, batch []topology.Record[posts.Post]) error {
		docs := make([]search.Doc, len(batch))
		for i, r := range batch {
			docs[i] = search.Doc{
				Key: r.Key, Version: r.Offset + 1, Entry: r.Value.Event, Gone: !r.Value.Exists(), Hidden: r.Value.Hidden, PostAuthor: r.Value.PostAuthor,
			}
			docs[i].Source = sourceOf(r)
		}
		failed, err := index.Write(ctx, docs)
		if err != nil || len(failed) == 0 {
			return err
		}
		for i, cause := range failed {
			if errors.Is(cause, search.ErrRefused) {
				failed[i] = topology.Permanent(cause)
			}
		}
		return topology.ItemErrors(failed)
	}
}
