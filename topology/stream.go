package topology

import (
	"time"

	"github.com/freshetfeed/freshet/topology/internal/graph"
)

const defaultRetention = 7 * 24 * time.Hour

// Stream is a Kafka topic of keyed, typed records.
type Stream[V any] struct {
	def   *graph.Stream
	codec Codec[V]
	time  func(V) time.Time
}

// StreamOption changes how a stream's topic is named or kept.
type StreamOption func(streamOptions)

type streamOptions struct{ *graph.Stream }

// NewStream declares a stream. By default processors write it, it is kept for 7 days, and it has the configured
// number of partitions.
func NewStream[V any](name string, codec Codec[V], options ...StreamOption) *Stream[V] {
	return &Stream[V]{def: declareStream(name, codec, (*V)(nil), options), codec: codec}
}

func declareStream(name string, codec untypedCodec, nilValue any, options []StreamOption) *graph.Stream {
	shape := graph.Shape{Name: name, Codec: describeCodec(codec, nilValue), Retention: defaultRetention}
	def := &graph.Stream{Shape: shape, Lateness: graph.DefaultLateness, Format: formatter(codec)}
	for _, option := range options {
		option(streamOptions{def})
	}
	return def
}

// External marks a stream that is written from outside the topology, by [Stream.Publish] or by any client that
// partitions keys as goka and sarama do. Nothing here can derive it again, so its topic's name carries no generation.
func External() StreamOption { return func(d streamOptions) { d.External = true } }

// Foreign marks an external stream whose writers partition keys in their own way, as Java's and librdkafka's clients
// do. A processor may keep state by its keys, but cannot combine it with other inputs or joins until it is re-keyed.
func Foreign() StreamOption { return func(d streamOptions) { d.External, d.Foreign = true, true } }

// Topic marks an external stream as an existing topic of this exact name, which is never created or configured here.
func Topic(name string) StreamOption {
	return func(d streamOptions) { d.External, d.Topic = true, name }
}

// Partitions gives a stream its own number of partitions.
func Partitions(n int32) StreamOption { return func(d streamOptions) { d.Partitions = n } }

// Retention sets how long a new topic keeps its records. 0 is for ever.
func Retention(keep time.Duration) StreamOption { return func(d streamOptions) { d.Retention = keep } }

// EnforcedRetention is [Retention] for a program that relies on it: each start also sets it on a topic that exists.
func EnforcedRetention(keep time.Duration) StreamOption {
	return func(d streamOptions) { d.Retention, d.Enforced = keep, true }
}

// Snappy compresses a stream's records with snappy, whatever the clients' configuration says.
func Snappy() StreamOption { return func(d streamOptions) { d.Snappy = true } }

// Compacted keeps the last record of each key for ever.
func Compacted() StreamOption { return func(d streamOptions) { d.Compacted, d.Retention = true, 0 } }

// Deletable is [Compacted] for a stream whose keys can also be deleted, by publishing a [Record] that is Deleted. Its
// handlers must ask [Context.Deleted].
func Deletable() StreamOption {
	return func(d streamOptions) {
		Compacted()(d)
		d.Deletable = true
	}
}

// WithTime returns the same stream with event time read from its values. lateness is how far out of order they may
// be: the watermark trails the newest time by that much.
//
// Without it, a record has the event time of the record or timer that caused it; at the edge of the topology it has
// its Kafka timestamp, with a lateness of 5 seconds.
func (s *Stream[V]) WithTime(at func(V) time.Time, lateness time.Duration) *Stream[V] {
	def := *s.def
	def.Timed, def.Lateness = true, lateness
	return &Stream[V]{def: &def, codec: s.codec, time: at}
}

// Codec returns the stream's codec.
func (s *Stream[V]) Codec() Codec[V] { return s.codec }

// Emit writes a record if the handler succeeds. The processor must declare the stream with [Output] or [Loop].
func (s *Stream[V]) Emit(ctx *Context, key string, value V) {
	if to, buffer := ctx.beginRecord(s.def, key); to != nil {
		data, err := s.codec.Append(buffer, value)
		ctx.emit(to, key, data, err)
	}
}

// PartitionOf returns the partition that [Stream.Emit] chooses for a key. Keys of one partition reach the same task,
// so one record, under any of them, can stand for them all.
func (s *Stream[V]) PartitionOf(ctx *Context, key string) int32 { return ctx.partitionOf(s.def, key) }

// Reject sends a value of this stream to the dead-letter queue if the handler succeeds. It is for a record that turns
// out to be wrong only later, or whose effects must stand; to refuse the record in hand, return a [Permanent] error.
func (s *Stream[V]) Reject(ctx *Context, key string, value V, cause error) {
	data, err := s.codec.Append(nil, value)
	ctx.reject(s.def, key, data, err, cause)
}

// Topic returns the name of a stream's topic; for a table, pass its [Table.Changes]. It panics if the stream is not
// part of the host's topology.
func (s *Stream[V]) Topic(host Host) string { return topicOf(host, s.def) }

func topicOf(host Host, stream *graph.Stream) string {
	topic, _, err := hostOf(host).Layout().Locate(stream)
	if err != nil {
		panic(err)
	}
	return topic
}

// MaxRecordBytes bounds key, value and headers of one output record or table entry. It is 1,000,000, below Kafka's default limit.
const MaxRecordBytes = graph.MaxRecordBytes
