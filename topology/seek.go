package topology

import (
	"context"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/freshetfeed/freshet/topology/internal/broker"
)

// home returns the one partition that holds a key's records.
func (s *Stream[V]) home(host Host, key string) (broker.Partition, error) {
	topic, partitions, err := host.bound().locate(s.def)
	if err != nil {
		return broker.Partition{}, err
	}
	if s.def.table != nil || s.def.foreign {
		return broker.Partition{}, fmt.Errorf("a key does not tell its partition in %s, which is foreign or a table: use Read", s.def.name)
	}
	return broker.Partition{Topic: topic, Index: partitionOf(key, partitions)}, nil
}

// End returns the offset that the next record in a key's partition will get.
func (s *Stream[V]) End(ctx context.Context, host Host, key string) (int64, error) {
	p, err := s.home(host, key)
	if err != nil {
		return 0, err
	}
	return host.end(ctx, p)
}

// OffsetAt returns the first offset in a key's partition whose Kafka timestamp is not before a time, or [Stream.End] if
// there is none. The broker answers from its time index.
func (s *Stream[V]) OffsetAt(ctx context.Context, host Host, key string, at time.Time) (int64, error) {
	p, err := s.home(host, key)
	if err != nil {
		return 0, err
	}
	return host.offsetAt(ctx, p, at)
}

// ReadKey is [Stream.Read] for one key, from one offset of its partition up to another, which is not included. It
// fetches nothing else, and passes over what has expired.
func (s *Stream[V]) ReadKey(ctx context.Context, host Host, key string, from, to int64) iter.Seq2[Record[V], error] {
	return func(yield func(Record[V], error) bool) {
		p, err := s.home(host, key)
		if err == nil {
			err = host.read(ctx, p, max(from, 0), to, func(m *message) bool { return string(m.Key) != key || yield(s.record("", m)) })
		}
		if err != nil {
			yield(Record[V]{}, err)
		}
	}
}

func offsetsBetween(ctx context.Context, host Host, p broker.Partition, from, to time.Time) (first, end int64, err error) {
	if first, err = host.offsetAt(ctx, p, from); err == nil {
		end, err = host.offsetAt(ctx, p, to)
	}
	return first, end, err
}

// Between is [Stream.Read] for the records that were written from one time up to another, found by the brokers' time
// indices. For a table's changes it yields the latest record of each key that changed then, however late that is.
func (s *Stream[V]) Between(ctx context.Context, host Host, from, to time.Time) iter.Seq2[Record[V], error] {
	return s.records(host, func(p broker.Partition, visit func(*message) bool) error {
		first, end, err := offsetsBetween(ctx, host, p, from, to)
		if err != nil || first >= end {
			return err
		}
		if s.def.table == nil {
			return host.read(ctx, p, first, end, visit)
		}
		changed, last := map[string]int64{}, first
		err = host.read(ctx, p, first, math.MaxInt64, func(m *message) bool {
			if _, known := changed[string(m.Key)]; known || m.Offset < end {
				changed[string(m.Key)], last = m.Offset, m.Offset
			}
			return true
		})
		if err != nil {
			return err
		}
		return host.read(ctx, p, first, last+1, func(m *message) bool {
			offset, known := changed[string(m.Key)]
			return !known || offset != m.Offset || visit(m)
		})
	})
}
