package topology

import (
	"context"
	"fmt"
	"iter"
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
