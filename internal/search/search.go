// Package search owns the index of posts and shares: Elasticsearch or OpenSearch, or bleve when embedded.
package search

import (
	"context"
	"errors"
	"slices"

	"github.com/freshetfeed/freshet/codecs"
)

// format is part of an index's name. A change of mapping takes a new one, and the sink then fills a new index.
const format = "v3"

// Doc is the latest state of one post, or of one account's share of a post.
type Doc struct {
	Key     string
	Version int64
	// Gone leaves a tombstone. Elasticsearch forgets a real deletion after a minute, and with it the version.
	Gone  bool
	Entry codecs.Event
}

// ErrRefused marks a document that the index will never accept.
var ErrRefused = errors.New("the index refuses the document")

// Index is a search back end. It is safe for concurrent use once it is open.
type Index interface {
	archiver
	// Open opens the index for one incarnation of its source, creating it if need be, and returns an id that changes
	// whenever it is created.
	Open(ctx context.Context, lineage string) (id string, err error)
	// Write stores each document unless a later version is there. failed has the errors of single
	// documents, by their index in docs.
	Write(ctx context.Context, docs []Doc) (failed map[int]error, err error)
	// Refresh makes all that was written show in queries.
	Refresh(ctx context.Context) error
	// Newest returns the first n entries by some actors that come after a position in feed order. It fails rather
	// than leave any out.
	Newest(ctx context.Context, actors []string, after codecs.Ref, n int) ([]codecs.Ref, error)
	// Matching returns the first n posts, up to 10,000, that have all of some terms and come after a position in feed
	// order. See [Terms].
	Matching(ctx context.Context, terms []string, after codecs.Ref, n int) ([]codecs.Ref, error)
	// Expunge rewrites the files that still hold what was overwritten.
	Expunge(ctx context.Context) error
	// Drop deletes the index, which need not be open.
	Drop(ctx context.Context) error
	// Ping reports whether the index can be reached. Its error can wrap [ErrGone].
	Ping(ctx context.Context) error
	Close() error
}

// newestInChunks answers Newest from a query that takes only so many actors, and returns only so many entries.
func newestInChunks(actors []string, after codecs.Ref, n, maxActors, maxEntries int, query func([]string, codecs.Ref, int) ([]codecs.Ref, error)) ([]codecs.Ref, error) {
	var all []codecs.Ref
	for chunk := range slices.Chunk(actors, maxActors) {
		for from, rest := after, n; rest > 0; rest -= maxEntries {
			refs, err := query(chunk, from, min(rest, maxEntries))
			if err != nil {
				return nil, err
			}
			if all = append(all, refs...); len(refs) < maxEntries {
				break
			}
			from = refs[len(refs)-1]
		}
		slices.SortFunc(all, codecs.Ref.Compare)
		all = all[:min(len(all), n)]
	}
	return all, nil
}
