// Package searchsink keeps the search index equal to the tables of posts and shares.
package searchsink

import (
	"context"
	"errors"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/search"
	"github.com/freshetfeed/freshet/processors/posts"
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
		topology.Batch(posts.Posts.Changes(), WritePosts(inOrder{index})),
		topology.Batch(posts.Shares.Changes(), WriteShares(inOrder{index})),
	)
}

// WritePosts returns what indexes changes of the table of posts.
func WritePosts(index search.Index) func(context.Context, []topology.Record[posts.Post]) error {
	return write(index, func(p posts.Post) search.Doc { return search.Doc{Entry: p.Event, Gone: p.Deleted, Hidden: p.Hidden} })
}

// WriteShares returns what indexes changes of the table of shares.
func WriteShares(index search.Index) func(context.Context, []topology.Record[codecs.Event]) error {
	return write(index, func(e codecs.Event) search.Doc { return search.Doc{Entry: e, Gone: e.Verb != codecs.Share} })
}

// write takes a table's key as the document's: a share's holds a NUL, and a post's cannot.
func write[V any](index search.Index, docOf func(V) search.Doc) func(context.Context, []topology.Record[V]) error {
	return func(ctx context.Context, batch []topology.Record[V]) error {
		docs := make([]search.Doc, len(batch))
		for i, r := range batch {
			if r.Deleted {
				docs[i].Gone = true
			} else {
				docs[i] = docOf(r.Value)
			}
			docs[i].Key, docs[i].Version = r.Key, r.Offset+1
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
