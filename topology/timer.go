package topology

import (
	"time"

	"github.com/freshetfeed/freshet/topology/internal/graph"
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
type Timer struct{ id graph.TimerID }

// NewTimer declares a kind of timer.
func NewTimer(name string, domain Domain) Timer {
	return Timer{graph.TimerID{Name: name, Domain: graph.Domain(domain)}}
}

// OnTimer says what a processor does when a timer fires. [Context.Time] is then the timer's time. Errors count as
// they do for a [Handler].
//
//go:noinline
func OnTimer(timer Timer, fire func(ctx *Context, key string) error) Option {
	handler := graph.TimerHandler{TimerID: timer.id, Fire: func(call graph.Call, key string) error { return fire(contextOf(call), key) }}
	return func(g groupOptions) {
		g.Persist(graph.TimerTables[timer.id.Domain])
		g.Timers = append(g.Timers, handler)
	}
}

// Set asks for a call at a time. Setting the same key and time again changes nothing.
func (t Timer) Set(ctx *Context, key string, at time.Time) { callOf(ctx).SetTimer(t.id, key, at) }

// Cancel withdraws a timer that was set for this key and time.
func (t Timer) Cancel(ctx *Context, key string, at time.Time) { callOf(ctx).CancelTimer(t.id, key, at) }
