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
	// Truncated is set if key, value and headers together were over 8 MiB. The whole record is still at its offset.
	Truncated bool `json:"truncated,omitempty"`
}

const (
	// MaxRecordBytes bounds key, value and headers of one output record or table entry, below Kafka's default limit.
	MaxRecordBytes = 1_000_000

	deadLetterRetention = 14 * 24 * time.Hour
	maxDeadLetterBytes  = 8 << 20
	maxCauseBytes       = 16 << 10
)

// DeadLetters is the dead-letter queue of every group, keyed by the group's name and kept for 14 days.
// It outlasts generations. [Letters] lists what is still open.
var DeadLetters = NewStream("dead-letters", JSON[DeadLetter](), External(), Partitions(1), Retention(deadLetterRetention),
	func(d *streamDef) { d.maxBytes = 2 * maxDeadLetterBytes })

func (c *Context) deadLetter(letter DeadLetter) {
	letter.Version, letter.Processor, letter.Time = 1, c.task.plan.name, c.Now().UTC()
	letter.Generation = c.task.plan.layout.config.Generation
	letter.Cause = letter.Cause[:min(len(letter.Cause), maxCauseBytes)]
	size := len(letter.Key) + len(letter.Value)
	for _, h := range letter.Headers {
		size += 6*len(h.Key) + len(h.Value) + 32 // JSON may spell a byte of text in six.
	}
	if size > maxDeadLetterBytes {
		letter.Key, letter.Value = letter.Key[:min(len(letter.Key), 1<<10)], letter.Value[:min(len(letter.Value), 1<<20)]
		letter.Headers, letter.Truncated = nil, true
	}
	headers := c.headers
	c.headers = nil // They are in the letter, and may be what was wrong.
	DeadLetters.emit(c, c.task.plan.dead, letter.Processor, letter)
	c.headers = headers
}

// backoff is the pause after a number of failures in a row.
func backoff(failures int) time.Duration {
	return min(25*time.Millisecond<<min(failures, 10), 5*time.Second)
}
