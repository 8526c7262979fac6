package searchsink

import (
	"context"
	"strconv"
	"strings"

	"github.com/freshetfeed/freshet/stores/search"
	"github.com/freshetfeed/freshet/topology"
)

// The index keeps a checkpoint for each partition of each table. These begin the names of those sources, and are stored.
const postsSource, sharesSource = "posts/", "shares/"

// sourceOf returns the source of a record's document. Only a share's key holds a NUL.
func sourceOf[V any](r topology.Record[V]) string {
	table := postsSource
	if strings.Contains(r.Key, "\x00") {
		table = sharesSource
	}
	return table + strconv.Itoa(int(r.Partition))
}

// expectWritten tells an index what the sink has written of a table, on any instance.
func expectWritten[V any](index search.Index, table *topology.Table[V], source string) topology.Option {
	return topology.Written(table.Changes(), func(partition int32, offset int64) {
		index.Expect(source+strconv.Itoa(int(partition)), offset+1)
	})
}

// inOrder is an index as the sink writes to it. A replay skips records, so its writes must not move checkpoints.
type inOrder struct{ search.Index }

func (o inOrder) Write(ctx context.Context, docs []search.Doc) (map[int]error, error) {
	for i := range docs {
		docs[i].InOrder = true
	}
	return o.Index.Write(ctx, docs)
}
