package run

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/freshetfeed/freshet/topology/internal/broker"
	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/task"
)

// Each reset of a group has a number, which the public API calls its run. A group's progress holds the number of the reset
// that its state dates from. A task that finds a lower number than is wanted goes back to the start of its inputs, deletes
// every key, and only then notes the new number. After a crash in between, it does all that again.

var errRerun = errors.New("the group is reset")

// CanRerun says why a group cannot be reset and run again by itself.
func (r *Runtime) CanRerun(ctx context.Context, group string) error {
	p := r.layout.Plan(group)
	switch {
	case p == nil:
		return fmt.Errorf("no group is named %q", group)
	case p.OnlyLive():
		return fmt.Errorf("what %s has done cannot be derived again", group)
	case slices.ContainsFunc(p.Outputs, func(s *graph.Stream) bool { return s.External }):
		return fmt.Errorf("%s writes a stream that is read outside", group)
	}
	for _, other := range r.layout.Plans {
		feeds := slices.ContainsFunc(other.Sources, func(from *graph.Source) bool { return slices.Contains(from.Writers, p) }) ||
			slices.ContainsFunc(slices.Concat(other.Joins, other.Lookups), func(t *graph.Table) bool { return r.layout.Keeper(t) == p })
		if feeds && other != p {
			return fmt.Errorf("%s feeds %s", group, other.Name)
		}
	}
	starts, err := r.client.Starts(ctx, p.InputPartitions())
	for in, start := range starts {
		if _, from := p.Source(in.Topic); start > 0 && from.Expires && !from.OwnLoop() && p.Start == graph.Beginning {
			return fmt.Errorf("part of %s has expired", in.Topic)
		}
	}
	return err
}

// Rerun resets a group on this instance, unless it has had a reset of this number or a higher one. It reports whether it did.
func (r *Runtime) Rerun(group string, reset int) bool {
	p := r.layout.Plan(group)
	if p == nil {
		return false
	}
	state := r.stateOf(p)
	state.resetting.Lock()
	defer state.resetting.Unlock()
	if int64(reset) <= state.reset.Load() {
		return false
	}
	state.reset.Store(int64(reset))
	if replica := r.replicas[p.Changelog]; replica != nil {
		replica.Ready.Store(false)
		replica.DB.Outdate()
	}
	if m := state.member.Load(); m != nil {
		if s := m.session.Load(); s != nil {
			s.fail(errRerun)
		}
	}
	return true
}

// rewind moves the points of the partitions whose state dates from before a reset.
func rewind(p *graph.Plan, points map[broker.Partition]task.Progress, reset int64, starts, highs map[broker.Partition]int64) {
	for in, point := range points {
		if point.Reset >= reset {
			continue
		}
		point.Next = starts[in]
		if _, from := p.Source(in.Topic); from.OwnLoop() {
			point.Next = highs[in]
		}
		point.Level, point.Watermark = task.NoTime, task.NoTime
		points[in] = point
	}
}
