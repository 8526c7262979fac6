package topology

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/freshetfeed/freshet/topology/internal/broker"
)

// timeHeader carries event time to processors downstream that need it. Kafka's own timestamp cannot: a broker expires
// records by it, so old events would vanish on arrival.
const timeHeader = "freshet-time"

// Context is a handler's access to its record, tables, timers and outputs. It is valid only during the call and on
// its goroutine.
//
// Reads and writes return no errors. If one fails, the handler runs on with zero values, and then counts as having
// failed with that error, whatever it returns.
type Context struct {
	task    *task
	message *message // nil for a timer
	key     string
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
// up the processor's [Timeout].
func (c *Context) Context() context.Context {
	if c.std == nil {
		c.std, c.cancel = c.task.watch.context(c.task.life)
	}
	return c.std
}

// Now returns the processing time, which a [Driver] moves by hand.
func (c *Context) Now() time.Time { return c.task.now() }

// Time returns the event time of the record or timer.
func (c *Context) Time() time.Time { return time.UnixMicro(c.time).UTC() }

// Watermark returns the event time before which no more records are expected, or the zero time if none is known.
func (c *Context) Watermark() time.Time {
	if c.task.watermark == noTime {
		return time.Time{}
	}
	return time.UnixMicro(c.task.watermark).UTC()
}

// Timestamp returns the record's Kafka timestamp, or a timer's time.
func (c *Context) Timestamp() time.Time {
	if c.message == nil {
		return c.Time()
	}
	return c.message.Timestamp
}

// Partition returns the partition that this task handles.
func (c *Context) Partition() int32 { return c.task.partition }

// Offset returns the record's offset, or -1 for a timer.
func (c *Context) Offset() int64 {
	if c.message == nil {
		return -1
	}
	return c.message.Offset
}

// Attempt returns 1 on a record's first try, and one more after each plain error.
func (c *Context) Attempt() int { return c.task.failures + 1 }

// Deleted reports whether the record, from [Table.Changes] or a [Deletable] stream, says that its key was deleted. Its
// value is then zero.
func (c *Context) Deleted() bool { return c.deleted }

// Header returns the value of one of the record's headers, or nil. Headers, W3C traceparent among them, are copied to
// everything that the handler emits or sets.
func (c *Context) Header(key string) []byte {
	for _, h := range slices.Backward(c.headers) {
		if string(h.Key) == key {
			return h.Value
		}
	}
	return nil
}

// SetHeader changes a header for what the handler emits or sets from now on. A nil value removes it.
func (c *Context) SetHeader(key string, value []byte) {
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

func (c *Context) begin(m *message, key string, at int64) {
	c.message, c.key, c.time, c.deleted, c.headers = m, key, at, false, nil
	if m == nil || len(m.Headers) == 0 {
		return
	}
	c.headers = m.Headers
	if stamp := c.Header(timeHeader); len(stamp) == 8 {
		c.time = int64(binary.BigEndian.Uint64(stamp))
		c.SetHeader(timeHeader, nil)
	}
	if slices.ContainsFunc(m.Headers, isOutside) {
		c.SetHeader(outsideHeader, nil)
	}
}

func isOutside(h *sarama.RecordHeader) bool { return string(h.Key) == outsideHeader }

// fail notes the first error of a call.
func (c *Context) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// undeclared is a mistake in the program, not in the record, so it holds the partition until the program is mended.
func (c *Context) undeclared(use, name, options string) {
	c.fail(fmt.Errorf("processor %s %s %s without declaring it: add topology.%s", c.task.plan.name, use, name, options))
}

func (c *Context) route(stream *streamDef) *route {
	for _, to := range c.task.plan.routes {
		if to.name == stream.name && stream.table == nil {
			return to
		}
	}
	c.undeclared("emits to", stream.name, "Output")
	return nil
}

// emit stages a record whose key and value lie one after the other in data, which is the task's scratch buffer.
func (c *Context) emit(to *route, key string, data []byte) {
	c.task.scratch = data
	data = c.task.arena.copy(data)
	record := broker.Record{Key: data[:len(key)], Value: data[len(key):], Headers: c.headers}
	if to.stamped {
		stamp := &sarama.RecordHeader{Key: []byte(timeHeader), Value: binary.BigEndian.AppendUint64(nil, uint64(c.time))}
		record.Headers = append(slices.Clip(record.Headers), stamp)
	}
	c.fail(checkSize(to.name, record.Size(), c.task.limits.slots[to.slot]))
	c.emitted = append(c.emitted, output{to.slot + int(partitionOf(key, to.partitions)), record})
}

func (c *Context) get(table *tableDef, key string) (data []byte) {
	var err error
	if own := c.task.state.space(table); own != nil {
		data, err = c.task.state.get(own, key)
	} else if other, ok := c.task.copies[table.name]; ok {
		data, err = other.get(c.task.state.buffer, key)
	} else {
		c.undeclared("reads", table.name, "Persist, Join or Lookup")
	}
	c.task.storeFailed(err)
	return data
}

func (c *Context) scan(table *tableDef, prefix, from string, visit func(key string, data []byte) bool) {
	if own := c.task.state.space(table); own != nil {
		c.task.storeFailed(c.task.state.scan(own, prefix, from, visit))
	} else if other, ok := c.task.copies[table.name]; ok {
		c.task.storeFailed(other.scan(prefix, from, visit))
	} else {
		c.undeclared("reads", table.name, "Persist, Join or Lookup")
	}
}

func (c *Context) set(table *tableDef, key string, data []byte) {
	own := c.task.state.space(table)
	if own == nil {
		c.undeclared("writes", table.name, "Persist")
		return
	}
	c.fail(checkSize(table.name, len(own.keyspace)+len(key)+broker.Record{Value: data, Headers: c.headers}.Size(), c.task.limits.changelog))
	c.task.state.set(own, key, data, c.headers)
	if table.ttl > 0 && data != nil {
		c.renew(table, key)
	}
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
