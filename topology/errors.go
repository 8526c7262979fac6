package topology

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Permanent marks an error as the record's own fault: trying again cannot help, so the record goes to [DeadLetters].
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanent{err}
}

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// IsPermanent reports whether an error was marked with [Permanent].
func IsPermanent(err error) bool { return errors.As(err, new(permanent)) }

// ItemErrors is how a sink says that only some records of a batch failed, by their index. Those with a [Permanent]
// error are dead-lettered, the other failures are tried again, and the rest are done.
type ItemErrors map[int]error

func (e ItemErrors) Error() string {
	if len(e) == 0 {
		return "no record failed"
	}
	return fmt.Sprintf("%d records failed, the first with: %v", len(e), e[slices.Min(slices.Collect(maps.Keys(e)))])
}

// ErrNotReady is returned by a view that has not yet been restored.
var ErrNotReady = errors.New("the table is still being restored")

// DeadLetter is a record that a group gave up on.
type DeadLetter struct {
	Version    int       `json:"version"`
	Processor  string    `json:"processor"`
	Generation int       `json:"generation"`
	Time       time.Time `json:"time"`
	Cause      string    `json:"cause"`
	Attempts   int       `json:"attempts"`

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

const (
	// MaxRecordBytes bounds key, value and headers of one output record or table entry, below Kafka's default limit.
	MaxRecordBytes = 1_000_000

	deadLetterRetention = 14 * 24 * time.Hour
	maxDeadLetterBytes  = 16 << 20 // if Kafka allows it
	maxCauseBytes       = 16 << 10
)

// DeadLetters is the dead-letter queue of every group, keyed by the group's name and kept for 14 days.
// It outlasts generations. [Letters] lists what is still open.
var DeadLetters = NewStream("dead-letters", JSON[DeadLetter](), External(), Partitions(1), Retention(deadLetterRetention),
	func(d *streamDef) { d.maxBytes = maxDeadLetterBytes })

func (c *Context) deadLetter(letter DeadLetter) {
	letter.Version, letter.Processor, letter.Time = 1, c.task.plan.name, c.Now().UTC()
	letter.Generation = c.task.plan.layout.config.Generation
	letter.fit(c.task.limits.slots[c.task.plan.dead.slot])
	headers := c.headers
	c.headers = nil // They are in the letter, and may be what was wrong.
	DeadLetters.emit(c, c.task.plan.dead, letter.Processor, letter)
	c.headers = headers
}

// fit cuts a letter down until it is sure to take at most so many bytes as JSON, which spells 3 bytes in 4, and may spell
// a byte of text in 6.
func (l *DeadLetter) fit(limit int) {
	l.Cause = l.Cause[:min(len(l.Cause), maxCauseBytes, limit/32)]
	size := 2<<10 + 6*len(l.Cause) + (len(l.Key)+len(l.Value))*4/3 // Names and numbers take less than 2 KiB.
	for _, h := range l.Headers {
		size += 6*len(h.Key) + len(h.Value)*4/3 + 32
	}
	if size > limit {
		l.Key = l.Key[:min(len(l.Key), 1<<10)]
		l.Value = l.Value[:min(len(l.Value), 1<<20, limit/4)]
		l.Headers, l.Truncated = nil, true
	}
}
