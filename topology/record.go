package topology

import (
	"context"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/freshetfeed/freshet/topology/internal/broker"
)

type message = sarama.ConsumerMessage

// Header is a Kafka record header.
type Header struct {
	Key   string `json:"key"`
	Value []byte `json:"value"`
}

// Record is a record as sinks and programs outside the topology see it.
type Record[V any] struct {
	Key     string
	Value   V
	Headers []Header
	// Deleted says that the key of a table or of a [Deletable] stream is deleted. Value is then zero.
	Deleted bool

	// The rest is set on records that were read.

	Partition int32
	Offset    int64 // rises with each change of a table's key, so it can serve as a version
	Timestamp time.Time
}

func publicHeaders(headers []*sarama.RecordHeader) (public []Header) {
	for _, h := range headers {
		if string(h.Key) != timeHeader && !isOutside(h) {
			public = append(public, Header{string(h.Key), h.Value})
		}
	}
	return public
}

func (s *Stream[V]) record(space keyspace, m *message) (r Record[V], err error) {
	r = Record[V]{Key: string(m.Key), Headers: publicHeaders(m.Headers), Partition: m.Partition, Offset: m.Offset, Timestamp: m.Timestamp}
	if s.def.table != nil {
		r.Key, _ = space.key(r.Key)
	}
	if m.Value == nil && s.def.deletable {
		r.Deleted = true
		return r, nil
	}
	if r.Value, err = s.codec.Parse(m.Value); err != nil {
		err = undecodable(s.def, err)
	}
	return r, err
}

// Host is a running topology: a [Runtime] on Kafka, or a [Driver] in a test.
type Host interface {
	// Sync returns once everything that was published before the call has passed through every group and reached this
	// instance's views. It does not wait for timers.
	Sync(ctx context.Context) error
	// SyncForeground is Sync without what waits in the inputs of [Background] groups.
	SyncForeground(ctx context.Context) error
	// CatchUp is Sync for one group: it returns once the group has handled all that is in its inputs now, and this
	// instance's views of its tables show the result.
	CatchUp(ctx context.Context, group string) error
	// Await is Sync for some groups and all that feed them. It leaves out [Background] groups that it does not name.
	Await(ctx context.Context, groups ...string) error
	// Ping reports whether Kafka answers.
	Ping(ctx context.Context) error

	bound() *layout
	publish(ctx context.Context, records broker.Records) error
	read(ctx context.Context, p broker.Partition, from, to int64, visit func(*message) bool) error
	offsetAt(ctx context.Context, p broker.Partition, at time.Time) (int64, error)
	end(ctx context.Context, p broker.Partition) (int64, error)
	replica(topic string) *replica
}

// Publish writes records to a stream from outside the topology, and returns once Kafka has acknowledged them all.
// After an error some of them may have been written.
func (s *Stream[V]) Publish(ctx context.Context, host Host, records ...Record[V]) error {
	return s.publish(ctx, host, records, func(i int, partitions int32) int32 { return partitionOf(records[i].Key, partitions) })
}

// Broadcast publishes a value, with an empty key, to every partition.
func (s *Stream[V]) Broadcast(ctx context.Context, host Host, value V) error {
	_, partitions, _ := host.bound().locate(s.def)
	return s.publish(ctx, host, slices.Repeat([]Record[V]{{Value: value}}, int(partitions)), func(i int, _ int32) int32 { return int32(i) })
}

func (s *Stream[V]) publish(ctx context.Context, host Host, records []Record[V], place func(i int, partitions int32) int32) error {
	topic, partitions, err := host.bound().locate(s.def)
	if err != nil {
		return err
	}
	if s.def.table != nil {
		return fmt.Errorf("%s is a table: only its processor writes it", s.def.name)
	}
	encoded := broker.Records{}
	for i, r := range records {
		out := broker.Record{Key: []byte(r.Key)}
		if !r.Deleted || !s.def.deletable {
			out.Value, err = s.codec.Append([]byte{}, r.Value)
		}
		if err != nil {
			return fmt.Errorf("encode a record for %s: %w", s.def.name, err)
		}
		for _, h := range r.Headers {
			out.Headers = append(out.Headers, &sarama.RecordHeader{Key: []byte(h.Key), Value: h.Value})
		}
		if !s.def.external {
			out.Headers = append(out.Headers, &sarama.RecordHeader{Key: []byte(outsideHeader)})
		}
		if err := checkSize(s.def.name, out.Size(), MaxRecordBytes); err != nil {
			return err
		}
		p := broker.Partition{Topic: topic, Index: place(i, partitions)}
		if encoded[p] == nil {
			encoded[p] = make([][]broker.Record, 1)
		}
		encoded[p][0] = append(encoded[p][0], out)
	}
	return host.publish(ctx, encoded)
}

// Read yields the committed records that a stream holds now, partition by partition. An undecodable record is yielded
// with its error, and the reading goes on.
func (s *Stream[V]) Read(ctx context.Context, host Host) iter.Seq2[Record[V], error] {
	return s.records(host, func(p broker.Partition, visit func(*message) bool) error {
		return host.read(ctx, p, 0, math.MaxInt64, visit)
	})
}

func (s *Stream[V]) records(host Host, read func(broker.Partition, func(*message) bool) error) iter.Seq2[Record[V], error] {
	return func(yield func(Record[V], error) bool) {
		topic, partitions, err := host.bound().locate(s.def)
		space, more := host.bound().space(s.def.table), true
		for p := int32(0); p < partitions && more && err == nil; p++ {
			err = read(broker.Partition{Topic: topic, Index: p}, func(m *message) bool {
				if _, ours := space.key(string(m.Key)); ours || s.def.table == nil {
					more = yield(s.record(space, m))
				}
				return more
			})
		}
		if err != nil && more {
			yield(Record[V]{}, err)
		}
	}
}
