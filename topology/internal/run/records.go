package run

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/freshetfeed/freshet/topology/internal/broker"
	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/wait"
)

// Host is what a [Runtime] and a [Driver] both offer to code that reads and writes their topics.
type Host interface {
	// Layout returns the graph with its topics' names.
	Layout() *graph.Layout
	// Publish writes records from outside the topology, and returns once all have been acknowledged.
	Publish(ctx context.Context, records broker.Records) error
	// Read visits the committed records from one offset up to another, which is not included, until visit returns false.
	Read(ctx context.Context, p broker.Partition, from, to int64, visit func(*graph.Message) bool) error
	// OffsetAt returns the first offset whose timestamp is not before a time, or the end.
	OffsetAt(ctx context.Context, p broker.Partition, at time.Time) (int64, error)
	// End returns the offset that the next record will get.
	End(ctx context.Context, p broker.Partition) (int64, error)
	// Replica returns this instance's copy of a changelog's served and looked-up tables, or nil.
	Replica(topic string) *Replica
}

// Reader visits some records of a stream until visit returns false, and then returns nil. If the stream is a table's changes,
// their keys are in the given keyspace.
type Reader func(visit func(graph.Keyspace, *graph.Message) bool) error

// ReadAll reads the committed records that a stream holds, partition by partition.
func ReadAll(ctx context.Context, host Host, s *graph.Stream) Reader {
	return readPartitions(host, s, func(p broker.Partition, visit func(*graph.Message) bool) error {
		return host.Read(ctx, p, 0, math.MaxInt64, visit)
	})
}

func readPartitions(host Host, s *graph.Stream, read func(broker.Partition, func(*graph.Message) bool) error) Reader {
	return func(visit func(graph.Keyspace, *graph.Message) bool) error {
		topic, partitions, err := host.Layout().Locate(s)
		space, more := host.Layout().Space(s.Table), true
		for p := int32(0); p < partitions && more && err == nil; p++ {
			err = read(broker.Partition{Topic: topic, Index: p}, func(m *graph.Message) bool {
				if _, ours := space.Key(string(m.Key)); ours || s.Table == nil {
					more = visit(space, m)
				}
				return more
			})
		}
		if !more {
			return nil
		}
		return err
	}
}

// ReadKey reads one key's records, from one offset of its partition up to another, which is not included.
func ReadKey(ctx context.Context, host Host, s *graph.Stream, key string, from, to int64) Reader {
	return func(visit func(graph.Keyspace, *graph.Message) bool) error {
		p, err := host.Layout().PartitionFor(s, key)
		if err != nil {
			return err
		}
		return host.Read(ctx, p, max(from, 0), to, func(m *graph.Message) bool { return string(m.Key) != key || visit("", m) })
	}
}

func offsetsBetween(ctx context.Context, host Host, p broker.Partition, from, to time.Time) (first, end int64, err error) {
	if first, err = host.OffsetAt(ctx, p, from); err == nil {
		end, err = host.OffsetAt(ctx, p, to)
	}
	return first, end, err
}

// ReadBetween reads the records that were written from one time up to another. For a table's changes it reads the latest
// record of each key that changed then.
func ReadBetween(ctx context.Context, host Host, s *graph.Stream, from, to time.Time) Reader {
	return readPartitions(host, s, func(p broker.Partition, visit func(*graph.Message) bool) error {
		first, end, err := offsetsBetween(ctx, host, p, from, to)
		if err != nil || first >= end {
			return err
		}
		if s.Table == nil {
			return host.Read(ctx, p, first, end, visit)
		}
		changed, last := map[string]int64{}, first
		err = host.Read(ctx, p, first, math.MaxInt64, func(m *graph.Message) bool {
			if _, known := changed[string(m.Key)]; known || m.Offset < end {
				changed[string(m.Key)] = m.Offset
				last = m.Offset
			}
			return true
		})
		if err != nil {
			return err
		}
		return host.Read(ctx, p, first, last+1, func(m *graph.Message) bool {
			offset, known := changed[string(m.Key)]
			return !known || offset != m.Offset || visit(m)
		})
	})
}

// Ping reports whether Kafka answers.
func (r *Runtime) Ping(ctx context.Context) error {
	if _, err := r.End(ctx, broker.Partition{Topic: r.layout.Topic(r.layout.DeadLetters)}); err != nil {
		return fmt.Errorf("kafka: %w", err)
	}
	return nil
}

// interruptible returns when ctx ends, even if a request has not. sarama's requests take no context, and one to a broker
// that has gone silent lasts until the read timeout or the runtime's end. A handler that waited for it would be taken to hang,
// and its record would be dead-lettered.
func interruptible[T any](ctx context.Context, r *Runtime, request func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	answer := make(chan result, 1)
	go func() {
		value, err := request()
		answer <- result{value, err}
	}()
	got, err := wait.For(ctx, r.life, answer)
	return got.value, cmp.Or(err, got.err)
}
