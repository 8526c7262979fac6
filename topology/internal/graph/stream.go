package graph

import "time"

// The limits and periods that both the topics and the tasks depend on.
const (
	// DefaultLateness is how far out of order a stream's event times may be, unless it says otherwise.
	DefaultLateness = 5 * time.Second
	// MaxRecordBytes bounds key, value and headers of one record, below Kafka's default limit.
	MaxRecordBytes = 1_000_000
	// DeadLetterRetention is how long the dead-letter queue keeps its records.
	DeadLetterRetention = 14 * 24 * time.Hour
	// AuditHorizon is how far back the audit looks.
	AuditHorizon = 6 * time.Hour
)

// SettledLetters has, as a key, the offset of each dead letter that was dropped or replayed.
var SettledLetters = &Stream{Shape: Shape{Name: "dead-letters-settled", Codec: "text(string)", Partitions: 1, Retention: 2 * DeadLetterRetention, External: true}}

// LedgerPages holds the parts of the audit's ledgers that no longer fit in the metadata of offsets.
var LedgerPages = &Stream{Shape: Shape{Name: "audit-ledger", Codec: "json(page)", Partitions: 1, Retention: 8 * AuditHorizon}}

// Stream declares a stream, or a table's changes read as one.
type Stream struct {
	Shape
	Timed    bool // event time is read from its values
	Lateness time.Duration
	Format   func([]byte) string // formats a value for people
	Table    *Table              // set if the stream is a table's changes
	Screen   screen              // set on the input that topology.Screen adds
}

// Shape is what two declarations of one stream must agree on.
type Shape struct {
	Name, Codec string
	Topic       string // set if someone else owns the topic
	Partitions  int32
	Retention   time.Duration
	MaxBytes    int
	External    bool
	Foreign     bool
	Compacted   bool
	Deletable   bool // a record without a value deletes its key
	Enforced    bool // the retention is set on a topic that exists, too
	Snappy      bool
}

// PartitionOf places a key as goka and sarama do: by the absolute value of its signed FNV-1a hash.
func PartitionOf(key string, partitions int32) int32 {
	hash := uint32(2166136261)
	for i := range len(key) {
		hash = (hash ^ uint32(key[i])) * 16777619
	}
	p := int32(hash) % partitions
	return max(p, -p)
}

// screen reports whether the record that a call is about to handle is hidden from it.
type screen func(call Call, data []byte) (bool, error)

// screenOf returns a stream's screen, or nil.
func (t *Graph) screenOf(s *Stream) screen {
	for _, g := range t.Groups {
		for _, in := range g.Inputs {
			if in.Stream.Screen != nil && in.Stream.Name == s.Name && (in.Stream.Table == nil) == (s.Table == nil) {
				return in.Stream.Screen
			}
		}
	}
	return nil
}

// screened returns a processor's input behind its stream's screen.
func (t *Graph) screened(in *Input) *Input {
	hides := t.screenOf(in.Stream)
	if hides == nil || in.Handle == nil {
		return in
	}
	behind := *in
	behind.Handle = func(call Call, data []byte) error {
		if hidden, err := hides(call, data); hidden || err != nil {
			return err
		}
		return in.Handle(call, data)
	}
	return &behind
}
