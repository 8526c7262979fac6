package task

import (
	"encoding/binary"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/freshetfeed/freshet/topology/internal/graph"
)

// SetTimer asks for a call at a time. Setting the same key and time again changes nothing.
func (c *Call) SetTimer(t graph.TimerID, key string, at time.Time) {
	if c.task.Plan.Timer(t) == nil {
		c.Undeclared("sets timer", t.Name, "OnTimer")
		return
	}
	c.set(graph.TimerTables[t.Domain], timerKey(t, key, at), []byte{})
	clock := &c.task.clocks[t.Domain]
	clock.next = min(clock.next, at.UnixMicro())
}

// CancelTimer withdraws a timer that was set for this key and time.
func (c *Call) CancelTimer(t graph.TimerID, key string, at time.Time) {
	c.set(graph.TimerTables[t.Domain], timerKey(t, key, at), nil)
}

func timerKey(t graph.TimerID, key string, at time.Time) string {
	return OrderedTime(at.UnixMicro()) + t.Name + ":" + key
}

func splitTimerKey(raw string) (at int64, name, key string) {
	name, key, _ = strings.Cut(raw[8:], ":")
	return TimeOfOrdered(raw), name, key
}

// OrderedTime encodes a time in 8 bytes that sort as times do.
func OrderedTime(micros int64) string {
	return string(binary.BigEndian.AppendUint64(make([]byte, 0, 8), uint64(micros)^1<<63))
}

// TimeOfOrdered decodes the time that a string begins with. It undoes [OrderedTime].
func TimeOfOrdered(s string) int64 { return int64(binary.BigEndian.Uint64([]byte(s[:8])) ^ 1<<63) }

const never = math.MaxInt64

var errNoTimerHandler = errors.New("the processor no longer has a handler for this timer")

// clock spares a task from looking at its timers for each record.
type clock struct {
	next int64 // no timer is earlier
}

// fireDue fires the timers that are due, and then publishes the watermark that they were waiting for.
func (t *Task) fireDue(now time.Time) error {
	for domain, limit := range [2]int64{now.UnixMicro() + 1, t.watermark} {
		for t.clocks[domain].next < limit {
			if err := t.fireSome(graph.Domain(domain), limit); err != nil {
				return err
			}
		}
	}
	if t.outbox.progress[0].Watermark < t.watermark {
		t.addToEpoch(func() {
			for i := range t.outbox.progress {
				t.outbox.progress[i].Watermark = t.watermark
			}
		})
	}
	return nil
}

// fireSome fires the first few timers before limit. It stops early if one of them sets a timer that comes before the
// rest.
func (t *Task) fireSome(domain graph.Domain, limit int64) error {
	table, clock := graph.TimerTables[domain], &t.clocks[domain]
	var due []string
	after := int64(never)
	t.state.dropStored()
	err := t.state.scan(t.state.space(table), "", OrderedTime(clock.next), func(raw string, _ []byte) bool {
		if at := TimeOfOrdered(raw); at >= limit || len(due) == 256 {
			after = at
			return false
		}
		due = append(due, raw)
		return true
	})
	if err != nil {
		return fatal{err}
	}
	clock.next = after
	for _, raw := range due {
		at := TimeOfOrdered(raw)
		if clock.next < at {
			break
		}
		if err := t.fire(domain, raw); err != nil {
			clock.next = min(clock.next, at)
			return err
		}
	}
	return nil
}

func (t *Task) fire(domain graph.Domain, raw string) error {
	at, name, key := splitTimerKey(raw)
	table := graph.TimerTables[domain]
	t.ctx.begin(nil, key, at)
	handled, err := t.attempt(Item{partition: t.Partition, timer: raw}, func() error {
		if t.ctx.Get(table, raw) == nil { // An earlier timer has cancelled it.
			return nil
		}
		t.ctx.set(table, raw, nil)
		if handler := t.Plan.Timer(graph.TimerID{Name: name, Domain: domain}); handler != nil {
			return handler.Fire(&t.ctx, key)
		}
		return Permanent(errNoTimerHandler)
	})
	if err != nil {
		return err
	}
	if !handled {
		t.state.set(t.state.space(table), raw, nil, nil)
	}
	t.addToEpoch(func() {})
	return nil
}

// FireNow calls the handler of a kind of timer as a part of the running call, and reports false if the processor has none.
func (c *Call) FireNow(t graph.TimerID, key string) bool {
	handler := c.task.Plan.Timer(t)
	if handler != nil {
		c.Fail(handler.Fire(c, key))
	}
	return handler != nil
}

// NextTimer returns a time that no processing-time timer comes before, or false if none is set.
func (t *Task) NextTimer() (time.Time, bool) {
	next := t.clocks[graph.ProcessingTime].next
	return time.UnixMicro(next).UTC(), next != never
}

// scheduleOnce sets the timers of the calls that this partition has never made.
func (t *Task) scheduleOnce(now time.Time) error {
	for _, timer := range t.Plan.Once {
		done := t.state.space(graph.DoneOnce)
		marker, err := t.state.get(done, timer.Name)
		if err != nil {
			return fatal{err}
		}
		if marker == nil {
			t.state.set(t.state.space(graph.TimerTables[graph.ProcessingTime]), timerKey(timer, "", now), []byte{}, nil)
			t.state.set(done, timer.Name, []byte{}, nil)
			t.addToEpoch(func() {})
		}
	}
	t.scheduled = true
	return nil
}
