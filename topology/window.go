package topology

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/freshetfeed/freshet/topology/internal/task"
)

// Window is a span of event time that includes its start and not its end.
type Window struct{ Start, End time.Time }

// Windows says how event time is cut up.
type Windows struct {
	size, step time.Duration
	sessions   bool
}

// Tumbling windows follow one another, counted from the Unix epoch.
func Tumbling(size time.Duration) Windows { return Sliding(size, size) }

// Sliding windows begin once every step, and overlap.
func Sliding(size, step time.Duration) Windows { return Windows{size: size, step: step} }

// Sessions gather a key's records until a gap without any.
func Sessions(gap time.Duration) Windows { return Windows{size: gap, step: gap, sessions: true} }

// Aggregation folds each key's records of type V into one A for each window.
type Aggregation[V, A any] struct {
	Windows Windows
	// State holds the open windows, under keys of its own making.
	State *Table[A]
	// Add folds one record in. A new window starts from the zero A.
	Add func(A, V) A
	// Merge joins two sessions that a record has bridged, the earlier first. Only sessions need it.
	Merge func(A, A) A
	// Close is called once for each key and window, when the watermark reaches the window's end.
	Close func(ctx *Context, key string, window Window, result A) error
	// Late receives the records that came after a window of theirs had closed; they still count in those that are
	// open. If it is nil they go to the dead-letter queue.
	Late *Stream[V]
}

var errLate = errors.New("the record came after its window had closed")

// Aggregate has a processor read a stream into windows.
func Aggregate[V, A any](stream *Stream[V], a Aggregation[V, A]) Option {
	return func(g groupOptions) {
		if w := a.Windows; w.step < time.Microsecond || w.size < w.step || a.State == nil || a.Add == nil || a.Close == nil || w.sessions && a.Merge == nil {
			g.Mistakes = append(g.Mistakes, fmt.Sprintf("its aggregation of %s needs Windows with 0 < step <= size, State, Add, Close and, for sessions, Merge", stream.def.Name))
			return
		}
		w := windowing[V, A]{a, NewTimer("~close-"+a.State.def.Name, EventTime)}
		Options(Persist(a.State), OnTimer(w.timer, w.close), Input(stream, func(ctx *Context, key string, value V) error {
			switch {
			case w.add(ctx, key, value):
			case a.Late != nil:
				a.Late.Emit(ctx, key, value)
			default:
				stream.Reject(ctx, key, value, errLate)
			}
			return nil
		}))(g)
		if a.Late != nil {
			Output(a.Late)(g)
		}
	}
}

type windowing[V, A any] struct {
	Aggregation[V, A]
	timer Timer
}

// pane is one key's window, in microseconds.
type pane struct {
	key        string
	start, end int64
}

// lengthPrefixed encodes any key so that more can follow it.
func lengthPrefixed(key string) string {
	return string(binary.AppendUvarint(nil, uint64(len(key)))) + key
}

func cutLengthPrefixed(s string) (key, rest string) {
	size, n := binary.Uvarint([]byte(s))
	return s[n : n+int(size)], s[n+int(size):]
}

func (p pane) id() string {
	return lengthPrefixed(p.key) + task.OrderedTime(p.start) + task.OrderedTime(p.end)
}

func paneOf(id string) pane {
	key, times := cutLengthPrefixed(id)
	return pane{key, task.TimeOfOrdered(times), task.TimeOfOrdered(times[8:])}
}

// last is the last instant of the pane, and the event time of its result.
func (p pane) last() time.Time { return time.UnixMicro(p.end - 1) }

// add reports whether the record was in time for all its windows.
func (w windowing[V, A]) add(ctx *Context, key string, value V) bool {
	at, watermark := ctx.eventTimes()
	size, step := w.Windows.size.Microseconds(), w.Windows.step.Microseconds()
	if w.Windows.sessions {
		return w.addToSession(ctx, pane{key, at, at + size}, watermark, value)
	}
	for start := at - (at%step+step)%step; start+size > at; start -= step {
		p := pane{key, start, start + size}
		if p.end <= watermark {
			return false
		}
		id := p.id()
		sum, open := w.State.Find(ctx, id)
		if !open {
			w.timer.Set(ctx, id, p.last())
		}
		w.State.Set(ctx, id, w.Add(sum, value))
	}
	return true
}

func (w windowing[V, A]) addToSession(ctx *Context, own pane, watermark int64, value V) bool {
	var sum A
	var touched []pane
	merged := own
	// Behind the watermark, only a record inside an open session is sure not to belong to one that has closed.
	inTime := own.start >= watermark
	for id, part := range w.State.Scan(ctx, lengthPrefixed(own.key)) {
		p := paneOf(id)
		if p.start >= own.end || p.end <= own.start {
			continue
		}
		if len(touched) > 0 {
			part = w.Merge(sum, part)
		}
		sum = part
		touched = append(touched, p)
		inTime = inTime || p.start <= own.start
		merged.start, merged.end = min(merged.start, p.start), max(merged.end, p.end)
	}
	if !inTime {
		return false
	}
	for _, p := range touched {
		w.State.Delete(ctx, p.id())
		w.timer.Cancel(ctx, p.id(), p.last())
	}
	w.State.Set(ctx, merged.id(), w.Add(sum, value))
	w.timer.Set(ctx, merged.id(), merged.last())
	return true
}

func (w windowing[V, A]) close(ctx *Context, id string) error {
	p, result := paneOf(id), w.State.Get(ctx, id)
	w.State.Delete(ctx, id)
	return w.Close(ctx, p.key, Window{time.UnixMicro(p.start).UTC(), time.UnixMicro(p.end).UTC()}, result)
}
