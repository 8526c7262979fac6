package topology

import (
	"context"
	"errors"

	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/task"
)

// Sink declares a group that writes batches to something outside Kafka. Offsets are committed after the write, so a
// record may be written again after a crash: the effect must be idempotent.
func Sink(name string, options ...Option) Group {
	return newGroup(&graph.Group{Name: name, Sink: true, Delivery: graph.AtLeastOnce}, options)
}

// Batch has a sink read a stream. write gets whatever has arrived in one partition, in order, so batches are small
// when it keeps up and grow when it does not. Partitions are written concurrently.
//
// A plain error holds the partition and the batch is tried again. [ItemErrors] single out records. After a [Permanent]
// error or a panic, smaller and smaller batches find the records to dead-letter.
func Batch[V any](stream *Stream[V], write func(ctx context.Context, batch []Record[V]) error) Option {
	return batchOption(stream.def, func(ctx context.Context, space graph.Keyspace, messages []*graph.Message) error {
		batch, bad := make([]Record[V], len(messages)), task.Undecoded{}
		for i, m := range messages {
			var err error
			if batch[i], err = decodeRecord(stream, space, m); err != nil {
				bad[i] = err
			}
		}
		if len(bad) > 0 {
			return bad
		}
		return write(ctx, batch)
	})
}

func batchOption(stream *graph.Stream, write func(context.Context, graph.Keyspace, []*graph.Message) error) Option {
	translated := func(ctx context.Context, space graph.Keyspace, messages []*graph.Message) error {
		err := write(ctx, space, messages)
		if items, partly := errors.AsType[ItemErrors](err); partly {
			return task.PartialFailure{Err: err, Causes: items}
		}
		return err
	}
	return func(g groupOptions) { g.Inputs = append(g.Inputs, &graph.Input{Stream: stream, Write: translated}) }
}

// Into ties a sink's progress to the store that it fills. open is called at start with a name for the present
// incarnation of the sink's input topics, and returns a name for the present incarnation of the store, fit for a
// consumer group's id. When that changes, as when an index was deleted, the sink reads its inputs again.
func Into(open func(ctx context.Context, lineage string) (id string, err error)) Option {
	return func(g groupOptions) { g.OpenStore = open }
}

// BeforeDeadLetter has a sink call a function before it sends records to the dead-letter queue, even records that it could not
// decode and so never saw. It is for a store that must not pass for complete without them. While the function fails, the
// partition is held. It may be called more than once for a record.
func BeforeDeadLetter(prepare func(ctx context.Context) error) Option {
	return func(g groupOptions) {
		if !g.Sink {
			g.Mistakes = append(g.Mistakes, "only a sink can have BeforeDeadLetter")
		}
		g.BeforeDeadLetter = prepare
	}
}

// Written lets a sink's store notice that it has lost writes, as when it is restored from a backup.
//
// With its offsets the sink then commits, for each partition of a stream, the offset of the last record that [Batch]'s
// function has taken without failing as a whole. report is given that offset on this instance before the sink takes up
// the partition, and before a sync or a catch-up of the sink returns. A store that saves the offset of the last record
// with each batch can compare the two. report is called often and concurrently, so it must be quick, and offsets may
// repeat or come out of order.
func Written[V any](stream *Stream[V], report func(partition int32, offset int64)) Option {
	return func(g groupOptions) {
		if g.ReportWritten == nil {
			g.ReportWritten = map[string]func(int32, int64){}
		}
		g.ReportWritten[stream.def.Name] = report
	}
}
