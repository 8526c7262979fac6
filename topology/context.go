package topology

import (
	"context"
	"fmt"
	"time"

	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/task"
)

// Context is a handler's access to its record, tables, timers and outputs. It is valid only during the call and on
// its goroutine.
//
// Reads and writes return no errors. If one fails, the handler runs on with zero values, and then counts as having
// failed with that error, whatever it returns.
type Context struct{ call opaque }

// contextOf returns the Context that wraps a task's call. A task has one for all its calls.
func contextOf(call graph.Call) *Context {
	c := call.(*task.Call)
	ctx, wrapped := c.Wrapper.(*Context)
	if !wrapped {
		ctx = &Context{c}
		c.Wrapper = ctx
	}
	return ctx
}

//go:noinline
func callOf(c *Context) *task.Call { return c.call.(*task.Call) }

// Context returns a context for calls to other systems. It ends when the partition is taken away or the call has used
// up the processor's [Timeout].
func (c *Context) Context() context.Context { return callOf(c).Context() }

// Now returns the processing time, which a [Driver] moves by hand.
func (c *Context) Now() time.Time { return callOf(c).Now() }

// Time returns the event time of the record or timer.
func (c *Context) Time() time.Time { return callOf(c).EventTime() }

// Watermark returns the event time before which no more records are expected, or the zero time if none is known.
func (c *Context) Watermark() time.Time {
	watermark := callOf(c).Watermark()
	if watermark == task.NoTime {
		return time.Time{}
	}
	return time.UnixMicro(watermark).UTC()
}

// Timestamp returns the record's Kafka timestamp, or a timer's time.
func (c *Context) Timestamp() time.Time { return callOf(c).Timestamp() }

// Partition returns the partition that this task handles.
//
//go:noinline
func (c *Context) Partition() int32 { return callOf(c).Partition() }

// Offset returns the record's offset, or -1 for a timer.
//
//go:noinline
func (c *Context) Offset() int64 { return callOf(c).Offset() }

// Attempt returns 1 on a record's first try, and one more after each plain error.
//
//go:noinline
func (c *Context) Attempt() int { return callOf(c).Attempt() }

// Deleted reports whether the record, from [Table.Changes] or a [Deletable] stream, says that its key was deleted. Its
// value is then zero.
//
//go:noinline
func (c *Context) Deleted() bool { return callOf(c).IsDeletion() }

// Header returns the value of one of the record's headers, or nil. Headers, W3C traceparent among them, are copied to
// everything that the handler emits or sets.
func (c *Context) Header(key string) []byte { return callOf(c).Header(key) }

// SetHeader changes a header for what the handler emits or sets from now on. A nil value removes it.
func (c *Context) SetHeader(key string, value []byte) { callOf(c).SetHeader(key, value) }

// The methods below are the untyped halves of the generic ones of streams and tables. Those that follow a codec's work take
// its error.

func (c *Context) setTime(at time.Time) { callOf(c).SetEventTime(at) }

// eventTimes returns the event time and the watermark in microseconds.
func (c *Context) eventTimes() (at, watermark int64) {
	call := callOf(c)
	return call.EventTime().UnixMicro(), call.Watermark()
}

// beginRecord returns where a stream's records go, or nil if the processor may not write it, and a buffer that holds the key.
func (c *Context) beginRecord(stream *graph.Stream, key string) (*graph.Route, []byte) {
	call := callOf(c)
	return call.Route(stream), append(call.Scratch(), key...)
}

func (c *Context) emit(to *graph.Route, key string, keyAndValue []byte, err error) {
	if err != nil {
		callOf(c).Fail(Permanent(fmt.Errorf("encode a record for %s: %w", to.Name, err)))
		return
	}
	callOf(c).Emit(to, key, keyAndValue)
}

func (c *Context) partitionOf(stream *graph.Stream, key string) int32 {
	if to := callOf(c).Route(stream); to != nil {
		return graph.PartitionOf(key, to.Partitions)
	}
	return 0
}

func (c *Context) reject(stream *graph.Stream, key string, value []byte, err, cause error) {
	if err != nil {
		callOf(c).Fail(Permanent(fmt.Errorf("encode a record of %s: %w", stream.Name, err)))
		return
	}
	callOf(c).Reject(stream, key, value, cause)
}

func (c *Context) get(table *graph.Table, key string) []byte { return callOf(c).Get(table, key) }

func (c *Context) scan(table *graph.Table, prefix, from string, visit func(key string, data []byte) bool) {
	callOf(c).Scan(table, prefix, from, visit)
}

// decoded reports whether a table's value was decoded, and otherwise fails the call.
func (c *Context) decoded(table *graph.Table, key string, err error) bool {
	if err != nil {
		callOf(c).Fail(decodeError(table, key, err))
	}
	return err == nil
}

//go:noinline
func (c *Context) scratch() []byte { return callOf(c).Scratch() }

func (c *Context) set(table *graph.Table, key string, data []byte, err error) {
	call := callOf(c)
	if err != nil {
		call.Fail(Permanent(fmt.Errorf("encode key %q of table %s: %w", key, table.Name, err)))
		return
	}
	declared := call.SetFromScratch(table, key, data)
	if declared && table.TTL > 0 {
		c.renew(table, key)
	}
}

func (c *Context) delete(table *graph.Table, key string) { callOf(c).Remove(table, key) }

func (c *Context) stamp(table *graph.Table, key string) Stamp {
	return stampOf(callOf(c).ChangeCounter(table, key))
}
