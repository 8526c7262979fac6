package task

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshetfeed/freshet/topology/internal/graph"
)

// Shared is what all tasks of one runtime or driver have in common.
type Shared struct {
	groups  []groupShared // by the plan's index
	observe func(Report)

	memoBytes int // for all memos together
	// A group does not declare its memos, so each pair of a group and a memo is counted at its first use.
	memosSeen sync.Map
	memoCount atomic.Int64
}

type groupShared struct {
	Counters
	spareEpochs sync.Pool // stored ones, whose slices later ones fill
}

// Counters count a group's finished records, the calls that had to be tried again, and its dead letters.
type Counters struct{ Handled, Retried, Dead atomic.Int64 }

// Report describes one task's epoch, once it has committed. It has the fields of topology.Commit.
type Report struct {
	Group         string
	Records, Dead int
	Latency       time.Duration
}

// NewShared returns the common part of a layout's tasks. observe may be nil.
func NewShared(l *graph.Layout, memoBytes int, observe func(Report)) *Shared {
	return &Shared{groups: make([]groupShared, len(l.Plans)), observe: observe, memoBytes: memoBytes}
}

// CountersOf returns a group's counters.
func (s *Shared) CountersOf(p *graph.Plan) *Counters { return &s.groups[p.Index].Counters }

func (s *Shared) spareEpochs(p *graph.Plan) *sync.Pool { return &s.groups[p.Index].spareEpochs }

// count adds a committed epoch to its group's counters, and reports it to the observer.
func (s *Shared) count(e *Epoch) {
	p := e.task.Plan
	r := Report{p.Name, e.finished, len(e.outputs[p.Dead.Slot]), time.Since(e.oldest)}
	s.CountersOf(p).Handled.Add(int64(r.Records))
	s.CountersOf(p).Dead.Add(int64(r.Dead))
	if s.observe != nil && r.Records > 0 {
		s.observe(r)
	}
}

// Memo returns what the task holds for a memo, or nil.
func (c *Call) Memo(memo any) any { return c.task.memos[memo] }

// SetMemo has the task hold a memo's contents until one of its handlers fails.
func (c *Call) SetMemo(memo, contents any) {
	t := c.task
	t.memos[memo] = contents
	_, known := t.shared.memosSeen.LoadOrStore([2]any{t.Plan, memo}, nil)
	if !known {
		t.shared.memoCount.Add(1)
	}
}

// MemoShare returns how many bytes each memo of the task may hold.
func (c *Call) MemoShare() int {
	s := c.task.shared
	return s.memoBytes / max(int(s.memoCount.Load()), 1) / c.task.peers
}
