package topology

import (
	"context"

	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/task"
)

// Screen has a sink keep some records of a stream from every processor of the topology. It is for records that a source
// of truth has disowned, which a new generation would meet again until Kafka has compacted them away. hides runs before
// each reader's handler and with its context. Deletions are never hidden.
func Screen[V any](stream *Stream[V], hides func(ctx *Context, key string, value V) (bool, error)) Option {
	return screenOption(*stream.def, func(ctx *Context, key string, data []byte) (bool, error) {
		value, err := stream.codec.Parse(data)
		if err != nil {
			return false, task.Undecodable(stream.def, err)
		}
		return hides(ctx, key, value)
	})
}

//go:noinline
func screenOption(stream graph.Stream, hides func(ctx *Context, key string, data []byte) (bool, error)) Option {
	stream.Screen = func(call graph.Call, data []byte) (bool, error) {
		ctx := contextOf(call)
		if ctx.Deleted() {
			return false, nil
		}
		return hides(ctx, callOf(ctx).Key, data)
	}
	return batchOption(&stream, func(context.Context, graph.Keyspace, []*graph.Message) error { return nil })
}
