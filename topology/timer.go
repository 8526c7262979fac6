package topology

import (
	"encoding/binary"
	"errors"
	"math"
	"strings"
	"time"
)

// Domain is the clock that a timer follows.
type Domain int

const (
	// ProcessingTime timers fire once the wall clock reaches their time.
	ProcessingTime Domain = iota
	// EventTime timers fire once the watermark passes their time.
	EventTime
)

// Timer is a kind of timer. A processor sets it for any keys and times, and is called back once for each pair, in
// order of time. Timers are state: they commit with the handler's other effects and survive restarts.
type Timer struct {
	name   string
	domain Domain
}

// NewTimer declares a kind of timer.
func NewTimer(name string, domain Domain) Timer { return Timer{name, domain} }

type timerHandler struct {
	Timer
	fire func(ctx *Context, key string) error
}

// timerTables hold the timers of each domain, keyed by time, name and key. No user's table can have such a name.
var timerTables = [2]*tableDef{{name: "~timers"}, {name: "~event-timers"}}

// OnTimer says what a processor does when a timer fires. [Context.Time] is then the timer's time. Errors count as
// they do for a [Handler].
func OnTimer(timer Timer, fire func(ctx *Context, key string) error) Option {
	return func(g *groupDef) {
		g.persist(timerTables[timer.domain])
		g.timers = append(g.timers, timerHandler{timer, fire})
	}
}

// Set asks for a call at a time. Setting the same key and time again changes nothing.
func (t Timer) Set(ctx *Context, key string, at time.Time) {
	if ctx.task.plan.timer(t) == nil {
		ctx.undeclared("sets timer", t.name, "OnTimer")
		return
	}
	ctx.set(timerTables[t.domain], t.key(key, at), []byte{})
	clock := &ctx.task.clocks[t.domain]
	clock.next = min(clock.next, at.UnixMicro())
}

// Cancel withdraws a timer that was set for this key and time.
func (t Timer) Cancel(ctx *Context, key string, at time.Time) {
	ctx.set(timerTables[t.domain], t.key(key, at), nil)
}

func (t Timer) key(key string, at time.Time) string {
	return orderedTime(at.UnixMicro()) + t.name + ":" + key
}

func splitTimerKey(raw string) (at int64, name, key string) {
	name, key, _ = strings.Cut(raw[8:], ":")
	return timeOfOrdered(raw), name, key
}

// orderedTime spells a time in 8 bytes that sort as times do.
func orderedTime(micros int64) string {
	return string(binary.BigEndian.AppendUint64(make([]byte, 0, 8), uint64(micros)^1<<63))
}

func timeOfOrdered(s string) int64 { return int64(binary.BigEndian.Uint64([]byte(s[:8])) ^ 1<<63) }

const never = math.MaxInt64

var errNoTimerHandler = errors.New("the processor no longer has a handler for this timer")

// clock spares a task from looking at its timers for each record.
type clock struct {
	next int64 // no timer is earlier
}

// fireDue fires the timers that are due, and then publishes the watermark that they were waiting for.
func (t *task) fireDue(now time.Time) error {
	for domain, limit := range [2]int64{now.UnixMicro() + 1, t.watermark} {
		for t.clocks[domain].next < limit {
			if err := t.fireSome(Domain(domain), limit); err != nil {
				return err
			}
		}
	}
	if t.outbox.progress[0].watermark < t.watermark {
		t.keep(func() {
			for i := range t.outbox.progress {
				t.outbox.progress[i].watermark = t.watermark
			}
		})
	}
	return nil
}

// fireSome fires the first few timers before limit. It stops early if one of them sets a timer that comes before the
// rest.
func (t *task) fireSome(domain Domain, limit int64) error {
	table, clock := timerTables[domain], &t.clocks[domain]
	var due []string
	after := int64(never)
	t.state.tidy()
	err := t.state.scan(t.state.space(table), "", orderedTime(clock.next), func(raw string, _ []byte) bool {
		if at := timeOfOrdered(raw); at >= limit || len(due) == 256 {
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
		at := timeOfOrdered(raw)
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

func (t *task) fire(domain Domain, raw string) error {
	at, name, key := splitTimerKey(raw)
	table := timerTables[domain]
	t.ctx.begin(nil, key, at)
	handled, err := t.attempt(unit{partition: t.partition, timer: raw}, func() error {
		if t.ctx.get(table, raw) == nil { // An earlier timer has cancelled it.
			return nil
		}
		t.ctx.set(table, raw, nil)
		if handler := t.plan.timer(Timer{name, domain}); handler != nil {
			return handler.fire(&t.ctx, key)
		}
		return Permanent(errNoTimerHandler)
	})
	if err != nil {
		return err
	}
	if !handled {
		t.state.set(t.state.space(table), raw, nil, nil)
	}
	t.keep(func() {})
	return nil
}
