// Package search owns the index of posts and shares: Elasticsearch or OpenSearch, or bleve when embedded.
package search

import (
	"context"
	"errors"

	"github.com/freshetfeed/freshet/codecs"
)

// format is part of an index's name. A change of mapping takes a new one, and the sink then fills a new index.
const format = "v4"

// Doc is the latest state of one post, or of one account's share of a post.
type Doc struct {
	Key     string
	Version int64
	// Source names the partition of the table that the document comes from. It must be the same in each write of a key.
	Source string
	// InOrder says that each earlier change of the source has been written, or is earlier in the same call. That holds for
	// the sink and not for a replay. The index then moves the source's checkpoint to the document's version.
	InOrder bool
	// Gone leaves a tombstone. Elasticsearch forgets a real deletion after a minute, and with it the version.
	Gone bool
	// Hidden is set while a moderator hides the entry.
	Hidden bool
	Entry  codecs.Event
	// PostAuthor, for a share, wrote its post. It is empty until that has arrived.
	PostAuthor string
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
	// Expect says that some instance has written a source in order up to a version. If the index turns out not to hold
	// that much, it is discarded, and calls fail with [ErrGone].
	Expect(source string, version int64)
	// Refresh makes all that was written show in queries.
	Refresh(ctx context.Context) error
	// Find returns the first n entries that a query selects and that come after a position in feed order. It fails
	// rather than leave any out.
	Find(ctx context.Context, q Query, after codecs.Ref, n int) ([]codecs.Ref, error)
	// Expunge rewrites the files that still hold what was overwritten.
	Expunge(ctx context.Context) error
	// Prune deletes the generation's other indices: those of another format, and those of sources that are gone. It first
	// calls release with the id of each, and stops if that fails.
	Prune(ctx context.Context, release func(id string) error) error
	// Drop deletes the index, which need not be open.
	Drop(ctx context.Context) error
	// Ping reports whether the index can be reached. Its error can wrap [ErrGone].
	Ping(ctx context.Context) error
	Close() error
}
