package topology

import (
	"time"

	"github.com/freshetfeed/freshet/topology/internal/broker"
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

// gate is a level that holds for an input once the task has handled it up to end.
type gate struct {
	level, end int64
	open       bool
}

// observe raises an input's level by the record that has just been handled. The caller holds the outbox's lock.
func (t *task) observe(source int, stream *streamDef, now time.Time) {
	t.heard[source] = now
	if t.plan.sources[source].origin && t.ctx.time <= now.Add(maxAhead).UnixMicro() {
		p := &t.outbox.progress[source]
		p.level = max(p.level, t.ctx.time-stream.lateness.Microseconds())
		t.raiseWatermark()
	}
}

func (t *task) raiseWatermark() {
	lowest := int64(never)
	for i, source := range t.plan.sources {
		if !source.loop {
			lowest = min(lowest, t.outbox.progress[i].level)
		}
	}
	t.watermark = lowest
}

// offer gives a task a gate for each input, except where it still waits at an earlier one.
func (t *task) offer(gates []gate) {
	for i, g := range gates {
		if !t.gates[i].open {
			t.gates[i] = g
		}
	}
}

func (t *task) passGates(now time.Time) {
	for i, g := range t.gates {
		p := &t.outbox.progress[i]
		if !g.open || p.next < g.end {
			continue
		}
		t.gates[i].open = false
		if g.level > p.level && (!t.plan.sources[i].origin || now.Sub(t.heard[i]) >= t.plan.idleAfter) {
			t.keep(func() { p.level = g.level })
			t.raiseWatermark()
		}
	}
}

// gates returns the gates of some of a group's tasks. committed gives a group's progress in every partition of every
// input.
func (p *plan) gates(partitions []int32, committed func(*plan) ([]progress, error), ends func([]broker.Partition) (map[broker.Partition]int64, error)) (map[int32][]gate, error) {
	levels := make([]int64, len(p.sources))
	var inputs []broker.Partition
	for i, from := range p.sources {
		var err error
		if levels[i], err = p.outsideLevel(from, committed); err != nil {
			return nil, err
		}
		for _, partition := range partitions {
			inputs = append(inputs, broker.Partition{Topic: from.topic, Index: partition})
		}
	}
	end, err := ends(inputs)
	if err != nil {
		return nil, err
	}
	gates := map[int32][]gate{}
	for _, in := range inputs {
		i, from := p.source(in.Topic)
		gates[in.Index] = append(gates[in.Index], gate{levels[i], end[in], !from.loop})
	}
	return gates, nil
}

func (p *plan) outsideLevel(from *source, committed func(*plan) ([]progress, error)) (int64, error) {
	if from.origin {
		own, err := committed(p)
		highest := int64(noTime)
		for _, at := range own {
			highest = max(highest, at.level)
		}
		return highest, err
	}
	lowest := int64(never)
	for _, writer := range from.writers {
		theirs, err := committed(writer)
		if err != nil {
			return noTime, err
		}
		for _, at := range theirs {
			lowest = min(lowest, at.watermark)
		}
	}
	return lowest, nil
}
