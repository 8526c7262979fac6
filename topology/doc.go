// Package topology is a typed stream-processing framework on goka. It knows nothing of feeds.
//
// A [Stream] is a Kafka topic of typed records. A [Processor] reads streams, keeps [Table] state, sets timers and
// writes streams; a [Sink] writes batches to something outside Kafka; a [View] is a local, readable copy of a table.
// [New] checks how they fit together. [Start] runs the result on Kafka, and [NewDriver] runs it in a test.
//
// goka forms the consumer groups, assigns copartitioned inputs, restores tables and keeps joins and views up to date.
// The write path is this package's own, because goka's can lose and double records.
//
// This package holds the types and the generic methods, which only encode and decode. The work is done on bytes, in
// internal/graph (checks and plans), internal/task (handlers and their state) and internal/run (Kafka, commits and waiting).
package topology
