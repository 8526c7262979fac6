package task

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/freshetfeed/freshet/topology/internal/graph"
)

// Permanent marks an error as the record's own fault: trying again cannot help, so the record goes to topology.DeadLetters.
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

// DeadLetter is a record of the dead-letter queue. It has the fields and the JSON form of topology.DeadLetter.
type DeadLetter struct {
	Version    int       `json:"version"`
	Processor  string    `json:"processor"`
	Generation int       `json:"generation"`
	Run        int64     `json:"run,omitempty"`
	Time       time.Time `json:"time"`
	Cause      string    `json:"cause"`
	Attempts   int       `json:"attempts"`
	Topic      string    `json:"topic"`
	Partition  int32     `json:"partition"`
	Offset     int64     `json:"offset"`
	Timestamp  time.Time `json:"timestamp,omitzero"`
	Timer      string    `json:"timer,omitempty"`
	Key        []byte    `json:"key"`
	Value      []byte    `json:"value"`
	Headers    []Header  `json:"headers,omitempty"`
	Truncated  bool      `json:"truncated,omitempty"`
}

// Header is a record's header, as programs see it.
type Header struct {
	Key   string `json:"key"`
	Value []byte `json:"value"`
}

const maxCauseBytes = 16 << 10

// Reject stages a dead letter for a value of a stream.
func (c *Call) Reject(stream *graph.Stream, key string, value []byte, cause error) {
	c.deadLetter(DeadLetter{
		Topic: c.task.Plan.Layout.Topic(stream), Partition: c.task.Partition, Offset: -1,
		Key: []byte(key), Value: value, Cause: cause.Error(), Attempts: 1,
	})
}

func (c *Call) deadLetter(letter DeadLetter) {
	letter.Version, letter.Processor, letter.Time = 1, c.task.Plan.Name, c.Now().UTC()
	letter.Generation, letter.Run = c.task.Plan.Layout.Generation, c.task.reset+1
	letter.fit(c.task.limits.slots[c.task.Plan.Dead.Slot])
	text, err := json.Marshal(letter)
	if err != nil {
		c.Fail(Permanent(fmt.Errorf("encode a record for %s: %w", c.task.Plan.Dead.Name, err)))
		return
	}
	headers := c.headers
	c.headers = nil // They are in the letter, and may be what was wrong.
	c.Emit(c.task.Plan.Dead, letter.Processor, append(append(c.Scratch(), letter.Processor...), text...))
	c.headers = headers
}

// fit cuts a letter down until it is sure to take at most so many bytes as JSON, which takes 4 bytes for every 3 of
// a key or value, and up to 6 for a byte of text.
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

// Undecodable wraps a codec's error for a record of a stream. It is permanent, since the record will not change.
func Undecodable(stream *graph.Stream, err error) error {
	return Permanent(fmt.Errorf("decode a record of %s: %w", stream.Name, err))
}

// PartialFailure is the error of a sink that has written only some records of a batch.
type PartialFailure struct {
	Err    error         // as the sink returned it
	Causes map[int]error // by index in the batch
}

func (p PartialFailure) Error() string { return p.Err.Error() }

func (p PartialFailure) Unwrap() error { return p.Err }

// Undecoded has the errors of the records of a batch that could not be decoded, by index. The others have not been written.
type Undecoded map[int]error

func (u Undecoded) Error() string { return DescribeFailures(u) }

// DescribeFailures sums up the errors of some records of a batch.
func DescribeFailures(causes map[int]error) string {
	if len(causes) == 0 {
		return "no record failed"
	}
	first := slices.Min(slices.Collect(maps.Keys(causes)))
	return fmt.Sprintf("%d records failed, the first with: %v", len(causes), causes[first])
}
