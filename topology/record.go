package topology

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/IBM/sarama"

	"github.com/freshetfeed/freshet/topology/internal/broker"
	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/run"
	"github.com/freshetfeed/freshet/topology/internal/task"
)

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

func decodeRecord[V any](s *Stream[V], space graph.Keyspace, m *graph.Message) (r Record[V], err error) {
	r = Record[V]{Partition: m.Partition, Offset: m.Offset, Timestamp: m.Timestamp}
	r.Key, r.Headers = keyAndHeaders(s.def, space, m)
	if m.Value == nil && s.def.Deletable {
		r.Deleted = true
		return r, nil
	}
	if r.Value, err = s.codec.Parse(m.Value); err != nil {
		err = task.Undecodable(s.def, err)
	}
	return r, err
}

func keyAndHeaders(stream *graph.Stream, space graph.Keyspace, m *graph.Message) (key string, headers []Header) {
	key = string(m.Key)
	if stream.Table != nil {
		key, _ = space.Key(key)
	}
	for _, h := range m.Headers {
		if !task.IsOwnHeader(h) {
			headers = append(headers, Header{string(h.Key), h.Value})
		}
	}
	return key, headers
}

// decodeAll yields the records that a reader visits, and then its error if it has one.
func decodeAll[V any](s *Stream[V], read run.Reader) iter.Seq2[Record[V], error] {
	return func(yield func(Record[V], error) bool) {
		err := read(func(space graph.Keyspace, m *graph.Message) bool { return yield(decodeRecord(s, space, m)) })
		if err != nil {
			yield(Record[V]{}, err)
		}
	}
}

// Publish writes records to a stream from outside the topology, and returns once Kafka has acknowledged them all.
// After an error some of them may have been written.
func (s *Stream[V]) Publish(ctx context.Context, host Host, records ...Record[V]) error {
	out, err := newPublication(host, s.def)
	for i := 0; i < len(records) && err == nil; i++ {
		r := &records[i]
		var value []byte
		if !r.Deleted || !s.def.Deletable {
			value, err = s.codec.Append([]byte{}, r.Value)
		}
		err = out.add(graph.PartitionOf(r.Key, out.partitions), r.Key, value, r.Headers, err)
	}
	if err != nil {
		return err
	}
	return out.send(ctx)
}

// Broadcast publishes a value, with an empty key, to every partition.
func (s *Stream[V]) Broadcast(ctx context.Context, host Host, value V) error {
	out, err := newPublication(host, s.def)
	for partition := int32(0); partition < out.partitions && err == nil; partition++ {
		var data []byte
		data, err = s.codec.Append([]byte{}, value)
		err = out.add(partition, "", data, nil, err)
	}
	if err != nil {
		return err
	}
	return out.send(ctx)
}

// Read yields the committed records that a stream holds now, partition by partition. An undecodable record is yielded
// with its error, and the reading goes on.
func (s *Stream[V]) Read(ctx context.Context, host Host) iter.Seq2[Record[V], error] {
	return decodeAll(s, allOf(ctx, host, s.def))
}

// End returns the offset that the next record in a key's partition will get.
func (s *Stream[V]) End(ctx context.Context, host Host, key string) (int64, error) {
	return endOf(ctx, host, s.def, key)
}

// OffsetAt returns the first offset in a key's partition whose Kafka timestamp is not before a time, or [Stream.End] if
// there is none. The broker answers from its time index.
func (s *Stream[V]) OffsetAt(ctx context.Context, host Host, key string, at time.Time) (int64, error) {
	return offsetOf(ctx, host, s.def, key, at)
}

// ReadKey is [Stream.Read] for one key, from one offset of its partition up to another, which is not included. It
// fetches nothing else, and passes over what has expired.
func (s *Stream[V]) ReadKey(ctx context.Context, host Host, key string, from, to int64) iter.Seq2[Record[V], error] {
	return decodeAll(s, keyOf(ctx, host, s.def, key, from, to))
}

// Between is [Stream.Read] for the records that were written from one time up to another, found by the brokers' time
// indices. For a table's changes it yields the latest record of each key that changed then, however late that is.
func (s *Stream[V]) Between(ctx context.Context, host Host, from, to time.Time) iter.Seq2[Record[V], error] {
	return decodeAll(s, periodOf(ctx, host, s.def, from, to))
}

// Follow visits the records of a stream with one partition, from an offset on and then as they come, until ctx ends. It
// joins no group, so every caller sees them all. It rides out Kafka's outages.
func (s *Stream[V]) Follow(ctx context.Context, r *Runtime, from int64, visit func(Record[V], error)) error {
	return r.follow(ctx, s.def, from, func(m *graph.Message) { visit(decodeRecord(s, "", m)) })
}

// The rest of this file is the untyped half of the methods above.

func allOf(ctx context.Context, host Host, stream *graph.Stream) run.Reader {
	return run.ReadAll(ctx, hostOf(host), stream)
}

func keyOf(ctx context.Context, host Host, stream *graph.Stream, key string, from, to int64) run.Reader {
	return run.ReadKey(ctx, hostOf(host), stream, key, from, to)
}

func periodOf(ctx context.Context, host Host, stream *graph.Stream, from, to time.Time) run.Reader {
	return run.ReadBetween(ctx, hostOf(host), stream, from, to)
}

func endOf(ctx context.Context, host Host, stream *graph.Stream, key string) (int64, error) {
	p, err := hostOf(host).Layout().PartitionFor(stream, key)
	if err != nil {
		return 0, err
	}
	return hostOf(host).End(ctx, p)
}

func offsetOf(ctx context.Context, host Host, stream *graph.Stream, key string, at time.Time) (int64, error) {
	p, err := hostOf(host).Layout().PartitionFor(stream, key)
	if err != nil {
		return 0, err
	}
	return hostOf(host).OffsetAt(ctx, p, at)
}

// publication gathers the encoded records of one call of Publish or Broadcast.
type publication struct {
	host       Host
	stream     *graph.Stream
	topic      string
	partitions int32
	records    broker.Records
}

func newPublication(host Host, stream *graph.Stream) (publication, error) {
	topic, partitions, err := hostOf(host).Layout().Locate(stream)
	if err == nil && stream.Table != nil {
		err = fmt.Errorf("%s is a table: only its processor writes it", stream.Name)
	}
	return publication{host, stream, topic, partitions, broker.Records{}}, err
}

// add takes a record, with the error that its codec returned.
func (p *publication) add(partition int32, key string, value []byte, headers []Header, err error) error {
	if err != nil {
		return fmt.Errorf("encode a record for %s: %w", p.stream.Name, err)
	}
	record := broker.Record{Key: []byte(key), Value: value}
	for _, h := range headers {
		record.Headers = append(record.Headers, &sarama.RecordHeader{Key: []byte(h.Key), Value: h.Value})
	}
	if !p.stream.External {
		record.Headers = append(record.Headers, &sarama.RecordHeader{Key: []byte(task.OutsideHeader)})
	}
	if err := task.CheckSize(p.stream.Name, record.Size(), MaxRecordBytes); err != nil {
		return err
	}
	to := broker.Partition{Topic: p.topic, Index: partition}
	if p.records[to] == nil {
		p.records[to] = make([][]broker.Record, 1)
	}
	p.records[to][0] = append(p.records[to][0], record)
	return nil
}

func (p *publication) send(ctx context.Context) error { return hostOf(p.host).Publish(ctx, p.records) }
