package topology

import (
	"fmt"
	"time"
)

const (
	defaultRetention = 7 * 24 * time.Hour
	defaultLateness  = 5 * time.Second
)

// Stream is a Kafka topic of keyed, typed records.
type Stream[V any] struct {
	def   *streamDef
	codec Codec[V]
	time  func(V) time.Time
}

type streamDef struct {
	streamShape
	timed    bool
	lateness time.Duration
	spell    func([]byte) string
	table    *tableDef // set if the stream is a table's changes
	screen   screen    // set on the input that [Screen] adds
}

// streamShape is what two declarations of one stream must agree on.
type streamShape struct {
	name, codec string
	topic       string // set if someone else owns the topic
	partitions  int32
	retention   time.Duration
	maxBytes    int
	external    bool
	foreign     bool
	compacted   bool
	deletable   bool // a record without a value deletes its key
	enforced    bool // the retention is set on a topic that exists, too
	snappy      bool
}

// StreamOption changes how a stream's topic is named or kept.
type StreamOption func(*streamDef)

// NewStream declares a stream. By default processors write it, it is kept for 7 days, and it has the configured
// number of partitions.
func NewStream[V any](name string, codec Codec[V], options ...StreamOption) *Stream[V] {
	def := &streamDef{streamShape: streamShape{name: name, codec: describeCodec(codec), retention: defaultRetention}, lateness: defaultLateness, spell: speller(codec)}
	for _, option := range options {
		option(def)
	}
	return &Stream[V]{def: def, codec: codec}
}

// External marks a stream that is written from outside the topology, by [Stream.Publish] or by any client that
// partitions keys as goka and sarama do. Nothing here can derive it again, so its topic's name carries no generation.
func External() StreamOption { return func(d *streamDef) { d.external = true } }

// Foreign marks an external stream whose writers partition keys in their own way, as Java's and librdkafka's clients
// do. A processor may keep state by its keys, but cannot combine it with other inputs or joins until it is re-keyed.
func Foreign() StreamOption { return func(d *streamDef) { d.external, d.foreign = true, true } }

// Topic marks an external stream as an existing topic of this exact name, which is never created or configured here.
func Topic(name string) StreamOption { return func(d *streamDef) { d.external, d.topic = true, name } }

// Partitions gives a stream its own number of partitions.
func Partitions(n int32) StreamOption { return func(d *streamDef) { d.partitions = n } }

// Retention sets how long a new topic keeps its records. 0 is for ever.
func Retention(keep time.Duration) StreamOption { return func(d *streamDef) { d.retention = keep } }

// EnforcedRetention is [Retention] for a program that relies on it: each start also sets it on a topic that exists.
func EnforcedRetention(keep time.Duration) StreamOption {
	return func(d *streamDef) { d.retention, d.enforced = keep, true }
}

// Snappy compresses a stream's records with snappy, whatever the clients' configuration says.
func Snappy() StreamOption { return func(d *streamDef) { d.snappy = true } }

// Compacted keeps the last record of each key for ever.
func Compacted() StreamOption { return func(d *streamDef) { d.compacted, d.retention = true, 0 } }

// Deletable is [Compacted] for a stream whose keys can also be deleted, by publishing a [Record] that is Deleted. Its
// handlers must ask [Context.Deleted].
func Deletable() StreamOption {
	return func(d *streamDef) {
		Compacted()(d)
		d.deletable = true
	}
}

// WithTime returns the same stream with event time read from its values. lateness is how far out of order they may
// be: the watermark trails the newest time by that much.
//
// Without it, a record has the event time of the record or timer that caused it; at the edge of the topology it has
// its Kafka timestamp, with a lateness of 5 seconds.
func (s *Stream[V]) WithTime(at func(V) time.Time, lateness time.Duration) *Stream[V] {
	def := *s.def
	def.timed, def.lateness = true, lateness
	return &Stream[V]{def: &def, codec: s.codec, time: at}
}

// Codec returns the stream's codec.
func (s *Stream[V]) Codec() Codec[V] { return s.codec }

// Emit writes a record if the handler succeeds. The processor must declare the stream with [Output] or [Loop].
func (s *Stream[V]) Emit(ctx *Context, key string, value V) {
	if to := ctx.route(s.def); to != nil {
		s.emit(ctx, to, key, value)
	}
}

func (s *Stream[V]) emit(ctx *Context, to *route, key string, value V) {
	record, err := s.codec.Append(append(ctx.task.scratch[:0], key...), value)
	if err != nil {
		ctx.fail(Permanent(fmt.Errorf("encode a record for %s: %w", s.def.name, err)))
		return
	}
	ctx.emit(to, key, record)
}

// PartitionOf returns the partition that [Stream.Emit] chooses for a key. Keys of one partition reach the same task,
// so one record, under any of them, can stand for them all.
func (s *Stream[V]) PartitionOf(ctx *Context, key string) int32 {
	if to := ctx.route(s.def); to != nil {
		return partitionOf(key, to.partitions)
	}
	return 0
}

// Reject sends a value of this stream to the dead-letter queue if the handler succeeds. It is for a record that turns
// out to be wrong only later, or whose effects must stand; to refuse the record in hand, return a [Permanent] error.
func (s *Stream[V]) Reject(ctx *Context, key string, value V, cause error) {
	data, err := s.codec.Append(nil, value)
	if err != nil {
		ctx.fail(Permanent(fmt.Errorf("encode a record of %s: %w", s.def.name, err)))
		return
	}
	ctx.deadLetter(DeadLetter{
		Topic: ctx.task.plan.layout.topic(s.def), Partition: ctx.task.partition, Offset: -1,
		Key: []byte(key), Value: data, Cause: cause.Error(), Attempts: 1,
	})
}

// partitionOf places a key as goka and sarama do: by the absolute value of its signed FNV-1a hash.
func partitionOf(key string, partitions int32) int32 {
	hash := uint32(2166136261)
	for i := range len(key) {
		hash = (hash ^ uint32(key[i])) * 16777619
	}
	p := int32(hash) % partitions
	return max(p, -p)
}
