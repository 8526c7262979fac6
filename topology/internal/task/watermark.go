package task

import (
	"time"

	"github.com/freshetfeed/freshet/topology/internal/broker"
	"github.com/freshetfeed/freshet/topology/internal/graph"
)

// A task's watermark is the lowest level among its inputs, where an input's level is the event time below which it is
// expected to bring nothing more.
//
// Where event time enters the topology, a level follows the input's own records. When such an input falls silent, it
// takes the highest level that any task of the group has committed, so that it stalls nothing.
//
// A stream that other processors write mixes their partitions, and while they catch up one may be weeks ahead of
// another, so its records say nothing about its level. Its level is the lowest watermark that those processors have
// committed.
//
// Both kinds of outside knowledge arrive as a gate: a level, and where the input ended after the level was read.

// maxAhead is how far ahead of the wall clock an event time may be and still move a watermark. One mistyped year
// would otherwise close every window for good.
const maxAhead = time.Hour

// Gate is a level that holds for an input once the task has handled it up to end.
type Gate struct {
	level, end int64
	open       bool
}

// observe raises an input's level by the record that has just been handled. The caller holds the outbox's lock.
func (t *Task) observe(source int, stream *graph.Stream, now time.Time) {
	t.lastRecordAt[source] = now
	if t.Plan.Sources[source].Origin && t.ctx.time <= now.Add(maxAhead).UnixMicro() {
		p := &t.outbox.progress[source]
		p.Level = max(p.Level, t.ctx.time-stream.Lateness.Microseconds())
		t.raiseWatermark()
	}
}

func (t *Task) raiseWatermark() {
	lowest := int64(never)
	for i, source := range t.Plan.Sources {
		if !source.Loop {
			lowest = min(lowest, t.outbox.progress[i].Level)
		}
	}
	t.watermark = lowest
}

// Offer gives a task a gate for each input, except where it still waits at an earlier one.
func (t *Task) Offer(gates []Gate) {
	for i, g := range gates {
		if !t.gates[i].open {
			t.gates[i] = g
		}
	}
}

func (t *Task) passGates(now time.Time) {
	for i, g := range t.gates {
		p := &t.outbox.progress[i]
		if !g.open || p.Next < g.end {
			continue
		}
		t.gates[i].open = false
		if g.level > p.Level && (!t.Plan.Sources[i].Origin || now.Sub(t.lastRecordAt[i]) >= t.Plan.IdleAfter) {
			t.addToEpoch(func() { p.Level = g.level })
			t.raiseWatermark()
		}
	}
}

// GatesFor returns the gates of some of a group's tasks. committed gives a group's progress in every partition of every
// input.
func GatesFor(p *graph.Plan, partitions []int32, committed func(*graph.Plan) ([]Progress, error), ends func([]broker.Partition) (map[broker.Partition]int64, error)) (map[int32][]Gate, error) {
	levels := make([]int64, len(p.Sources))
	var inputs []broker.Partition
	for i, from := range p.Sources {
		var err error
		if levels[i], err = committedLevel(p, from, committed); err != nil {
			return nil, err
		}
		for _, partition := range partitions {
			inputs = append(inputs, broker.Partition{Topic: from.Topic, Index: partition})
		}
	}
	end, err := ends(inputs)
	if err != nil {
		return nil, err
	}
	gates := map[int32][]Gate{}
	for _, in := range inputs {
		i, from := p.Source(in.Topic)
		gates[in.Index] = append(gates[in.Index], Gate{levels[i], end[in], !from.Loop})
	}
	return gates, nil
}

// committedLevel returns the level that committed progress gives to one input of a group.
func committedLevel(p *graph.Plan, from *graph.Source, committed func(*graph.Plan) ([]Progress, error)) (int64, error) {
	if from.Origin {
		own, err := committed(p)
		highest := int64(NoTime)
		for _, at := range own {
			highest = max(highest, at.Level)
		}
		return highest, err
	}
	lowest := int64(never)
	for _, writer := range from.Writers {
		theirs, err := committed(writer)
		if err != nil {
			return NoTime, err
		}
		for _, at := range theirs {
			lowest = min(lowest, at.Watermark)
		}
	}
	return lowest, nil
}
