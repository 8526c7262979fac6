package topology

import (
	"context"
	"iter"
	"time"

	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/run"
	"github.com/freshetfeed/freshet/topology/internal/task"
)

// DeadLetter is a record that a group gave up on.
type DeadLetter struct {
	Version    int    `json:"version"`
	Processor  string `json:"processor"`
	Generation int    `json:"generation"`
	// Run is 1, and one more for each [Runtime.Rerun] of the group in that generation. It is 0 if it is not known.
	Run      int64     `json:"run,omitempty"`
	Time     time.Time `json:"time"`
	Cause    string    `json:"cause"`
	Attempts int       `json:"attempts"`

	// Topic is empty for a timer. Offset is -1 for a timer and for a value given to [Stream.Reject].
	Topic     string    `json:"topic"`
	Partition int32     `json:"partition"`
	Offset    int64     `json:"offset"`
	Timestamp time.Time `json:"timestamp,omitzero"`
	Timer     string    `json:"timer,omitempty"`

	Key     []byte   `json:"key"`
	Value   []byte   `json:"value"`
	Headers []Header `json:"headers,omitempty"`
	// Truncated is set if the letter would have been larger than Kafka lets its topic take. The whole record is still at
	// its offset, from where [Runtime.Replay] reads it.
	Truncated bool `json:"truncated,omitempty"`
}

// DeadLetters is the dead-letter queue of every group, keyed by the group's name and kept for 14 days.
// It outlasts generations. [Letters] lists what is still open.
var DeadLetters = NewStream("dead-letters", JSON[DeadLetter](), External(), Partitions(1), Retention(graph.DeadLetterRetention),
	func(d streamOptions) { d.MaxBytes = maxDeadLetterBytes })

// maxDeadLetterBytes is the size of the largest dead letter, if Kafka allows it.
const maxDeadLetterBytes = 16 << 20

// Letter is a dead letter that waits for a decision.
type Letter struct {
	// ID is its offset in [DeadLetters].
	ID int64 `json:"id"`
	DeadLetter
	// Text is its value, formatted for people.
	Text string `json:"text"`
}

// Letters yields the dead letters that have been neither dropped nor replayed, oldest first. It leaves out those of
// another generation whose group reads everything anew in this one.
//
//go:noinline
func Letters(ctx context.Context, host Host) iter.Seq2[Letter, error] {
	return func(yield func(Letter, error) bool) {
		for l, err := range run.Letters(ctx, hostOf(host)) {
			letter := DeadLetter{
				Version: l.Version, Processor: l.Processor, Generation: l.Generation, Time: l.Time, Cause: l.Cause, Attempts: l.Attempts,
				Topic: l.Topic, Partition: l.Partition, Offset: l.Offset, Timestamp: l.Timestamp, Timer: l.Timer,
				Key: l.Key, Value: l.Value, Headers: convert(l.Headers, func(h task.Header) Header { return Header(h) }), Truncated: l.Truncated,
			}
			if !yield(Letter{ID: l.ID, DeadLetter: letter, Text: l.Text}, err) {
				return
			}
		}
	}
}

// DropLetters takes dead letters off the list.
func DropLetters(ctx context.Context, host Host, ids ...int64) error {
	return run.DropLetters(ctx, hostOf(host), ids...)
}

// Replayed is what became of a dead letter that was to be replayed.
type Replayed struct {
	ID int64 `json:"id"`
	// Refused says why it stays on the list.
	Refused string `json:"refused,omitempty"`
}

// Replay hands those of some dead letters whose partitions this instance handles to their groups, and to no other, once
// more. A letter leaves the list in the commit that holds its effects; if it fails again, it is a new letter. A change of
// a table whose key has changed since just leaves the list, so nothing older comes back.
func (r *Runtime) Replay(ctx context.Context, ids ...int64) (outcomes []Replayed, _ error) {
	all, err := runtimeOf(r).Replay(ctx, ids...)
	return convert(all, func(one run.Replayed) Replayed { return Replayed(one) }), err
}
