package task

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"

	"github.com/freshetfeed/freshet/topology/internal/broker"
	"github.com/freshetfeed/freshet/topology/internal/graph"
)

// timeHeader carries event time to processors downstream that need it. Kafka's own timestamp cannot: a broker expires
// records by it, so old events would vanish on arrival.
const timeHeader = "freshet-time"

// Call is the state of the handler that a task is running: its record or timer, and the outputs that it has staged. A task
// uses one Call again for all its handlers.
//
// Reads and writes return no errors. The first that fails is noted, and becomes the outcome of the call.
type Call struct {
	// Wrapper is the *topology.Context that handlers are given for this Call.
	Wrapper any

	task    *Task
	message *graph.Message // nil for a timer
	Key     string
	time    int64 // event time in microseconds
	deleted bool
	headers []*sarama.RecordHeader
	emitted []output
	err     error

	std    context.Context
	cancel context.CancelFunc
}

type output struct {
	slot int
	broker.Record
}

// Context returns a context for calls to other systems. It ends when the partition is taken away or the call has used
// up the processor's topology.Timeout.
func (c *Call) Context() context.Context {
	if c.std == nil {
		c.std, c.cancel = c.task.stopwatch.context(c.task.Life)
	}
	return c.std
}

// Now returns the processing time.
func (c *Call) Now() time.Time { return c.task.now() }

// EventTime returns the event time of the record or timer.
func (c *Call) EventTime() time.Time { return time.UnixMicro(c.time).UTC() }

// SetEventTime replaces the record's event time by one that was read from its value.
func (c *Call) SetEventTime(at time.Time) { c.time = at.UnixMicro() }

// Watermark returns the task's watermark in microseconds, or [NoTime].
func (c *Call) Watermark() int64 { return c.task.watermark }

// Timestamp returns the record's Kafka timestamp, or a timer's time.
func (c *Call) Timestamp() time.Time {
	if c.message == nil {
		return c.EventTime()
	}
	return c.message.Timestamp
}

// Partition returns the partition that this task handles.
func (c *Call) Partition() int32 { return c.task.Partition }

// Offset returns the record's offset, or -1 for a timer.
func (c *Call) Offset() int64 {
	if c.message == nil {
		return -1
	}
	return c.message.Offset
}

// Attempt returns 1 on a record's first try, and one more after each plain error.
func (c *Call) Attempt() int { return c.task.Failures + 1 }

// IsDeletion reports whether the record says that its key was deleted.
func (c *Call) IsDeletion() bool { return c.deleted }

// Header returns the value of one of the record's headers, or nil.
func (c *Call) Header(key string) []byte {
	for _, h := range slices.Backward(c.headers) {
		if string(h.Key) == key {
			return h.Value
		}
	}
	return nil
}

// SetHeader changes a header for what the handler emits or sets from now on. A nil value removes it.
func (c *Call) SetHeader(key string, value []byte) {
	var kept []*sarama.RecordHeader // Earlier outputs share the old slice.
	for _, h := range c.headers {
		if string(h.Key) != key {
			kept = append(kept, h)
		}
	}
	if value != nil {
		kept = append(kept, &sarama.RecordHeader{Key: []byte(key), Value: slices.Clone(value)})
	}
	c.headers = kept
}

func (c *Call) begin(m *graph.Message, key string, at int64) {
	c.message, c.Key, c.time, c.deleted, c.headers = m, key, at, false, nil
	if m == nil || len(m.Headers) == 0 {
		return
	}
	c.headers = m.Headers
	if stamp := c.Header(timeHeader); len(stamp) == 8 {
		c.time = int64(binary.BigEndian.Uint64(stamp))
		c.SetHeader(timeHeader, nil)
	}
	if slices.ContainsFunc(m.Headers, isOutside) {
		c.SetHeader(OutsideHeader, nil)
	}
}

func isOutside(h *sarama.RecordHeader) bool { return string(h.Key) == OutsideHeader }

// Fail notes the first error of a call.
func (c *Call) Fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// Undeclared fails a call that uses something without the option that allows it. That is a mistake in the program, not in
// the record, so it holds the partition until the program is mended.
func (c *Call) Undeclared(use, name, options string) {
	c.Fail(fmt.Errorf("processor %s %s %s without declaring it: add topology.%s", c.task.Plan.Name, use, name, options))
}

// Route returns where a stream's records go. If the processor has not declared the stream, it fails the call and returns nil.
func (c *Call) Route(stream *graph.Stream) *graph.Route {
	for _, to := range c.task.Plan.Routes {
		if to.Name == stream.Name && stream.Table == nil {
			return to
		}
	}
	c.Undeclared("emits to", stream.Name, "Output")
	return nil
}

// Emit stages a record whose key and value lie one after the other in data, which was appended to [Call.Scratch].
func (c *Call) Emit(to *graph.Route, key string, data []byte) {
	c.task.scratch = data
	data = c.task.arena.copy(data)
	record := broker.Record{Key: data[:len(key)], Value: data[len(key):], Headers: c.headers}
	if to.Stamped {
		stamp := &sarama.RecordHeader{Key: []byte(timeHeader), Value: binary.BigEndian.AppendUint64(nil, uint64(c.time))}
		record.Headers = append(slices.Clip(record.Headers), stamp)
	}
	c.Fail(CheckSize(to.Name, record.Size(), c.task.limits.slots[to.Slot]))
	c.emitted = append(c.emitted, output{to.Slot + int(graph.PartitionOf(key, to.Partitions)), record})
}

// Get returns a key's value, or nil. The bytes are valid until the next Get.
func (c *Call) Get(table *graph.Table, key string) (data []byte) {
	var err error
	if own := c.task.state.space(table); own != nil {
		data, err = c.task.state.get(own, key)
	} else if other, ok := c.task.copies[table.Name]; ok {
		data, err = other.Get(c.task.state.buffer, key)
	} else {
		c.Undeclared("reads", table.Name, "Persist, Join or Lookup")
	}
	c.task.storeFailed(err)
	return data
}

// Scan visits the keys that have a prefix and are not below from, in byte order, until visit returns false.
func (c *Call) Scan(table *graph.Table, prefix, from string, visit func(key string, data []byte) bool) {
	if own := c.task.state.space(table); own != nil {
		c.task.storeFailed(c.task.state.scan(own, prefix, from, visit))
	} else if other, ok := c.task.copies[table.Name]; ok {
		c.task.storeFailed(other.Scan(prefix, from, visit))
	} else {
		c.Undeclared("reads", table.Name, "Persist, Join or Lookup")
	}
}

// Scratch returns an empty buffer in which to encode one record or value.
func (c *Call) Scratch() []byte { return c.task.scratch[:0] }

// SetFromScratch stages a value that was appended to [Call.Scratch], and reports whether the processor keeps the table.
func (c *Call) SetFromScratch(table *graph.Table, key string, data []byte) bool {
	c.task.scratch = data
	return c.set(table, key, append([]byte{}, data...))
}

// Remove stages the deletion of a key.
func (c *Call) Remove(table *graph.Table, key string) { c.set(table, key, nil) }

func (c *Call) set(table *graph.Table, key string, data []byte) (declared bool) {
	own := c.task.state.space(table)
	if own == nil {
		c.Undeclared("writes", table.Name, "Persist")
		return false
	}
	size := len(own.Keyspace) + len(key) + broker.Record{Value: data, Headers: c.headers}.Size()
	c.Fail(CheckSize(table.Name, size, c.task.limits.changelog))
	c.task.state.set(own, key, data, c.headers)
	return true
}

// ChangeCounter is [Copy.ChangeCounter] for a table that the processor looks up. For any other it fails the call and returns nil.
func (c *Call) ChangeCounter(table *graph.Table, key string) *atomic.Uint32 {
	if other := c.task.copies[table.Name]; other.DB != nil && other.DB.Stamped() {
		return other.ChangeCounter(key)
	}
	c.Undeclared("takes a stamp of", table.Name, "Lookup")
	return nil
}

// arena hands out short-lived copies of byte strings, many to one allocation.
type arena []byte

func (a *arena) copy(data []byte) []byte {
	if *a == nil || len(data) > cap(*a)-len(*a) {
		*a = make([]byte, 0, max(len(data), 32<<10))
	}
	*a = append(*a, data...)
	return (*a)[len(*a)-len(data) : len(*a) : len(*a)]
}

// IsOwnHeader reports whether a header is one of the framework's, which programs do not see.
func IsOwnHeader(h *sarama.RecordHeader) bool { return string(h.Key) == timeHeader || isOutside(h) }

// PublicHeaders returns the headers that are not the framework's own.
func PublicHeaders(headers []*sarama.RecordHeader) (public []Header) {
	for _, h := range headers {
		if !IsOwnHeader(h) {
			public = append(public, Header{string(h.Key), h.Value})
		}
	}
	return public
}
