package topology

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/freshetfeed/freshet/topology/internal/broker"
)

// A group's progress names the run that its state belongs to. A task that finds an earlier run than is wanted goes back
// to the start of its inputs, deletes every key, and only then notes the new run. A crash in between repeats that.

var errRerun = errors.New("the group is reset")

// CanRerun says why a group cannot be reset and run again by itself.
func (r *Runtime) CanRerun(ctx context.Context, group string) error {
	p := r.layout.plan(group)
	switch {
	case p == nil:
		return fmt.Errorf("no group is named %q", group)
	case p.onlyLive():
		return fmt.Errorf("what %s has done cannot be derived again", group)
	case slices.ContainsFunc(p.outputs, func(s *streamDef) bool { return s.external }):
		return fmt.Errorf("%s writes a stream that is read outside", group)
	}
	for _, other := range r.layout.plans {
		feeds := slices.ContainsFunc(other.sources, func(from *source) bool { return slices.Contains(from.writers, p) }) ||
			slices.ContainsFunc(slices.Concat(other.joins, other.lookups), func(t *tableDef) bool { return r.layout.keeper(t) == p })
		if feeds && other != p {
			return fmt.Errorf("%s feeds %s", group, other.name)
		}
	}
	starts, err := r.client.Starts(ctx, p.inputPartitions())
	for in, start := range starts {
		if _, from := p.source(in.Topic); start > 0 && from.expires && !from.own() && p.start == Beginning {
			return fmt.Errorf("part of %s has expired", in.Topic)
		}
	}
	return err
}

// own reports whether only the group itself writes the source.
func (s *source) own() bool { return s.loop && len(s.writers) == 0 }

// Rerun has this instance empty a group's tables and read its inputs again, unless that has been done for this run or a
// later one. Runs count from 1, and every instance must be told, now and through [Config.Runs]. The group's views
// answer [ErrNotReady] until the next [Host.Sync] has returned.
func (r *Runtime) Rerun(group string, run int) (reset bool) {
	p := r.layout.plan(group)
	if p == nil {
		return false
	}
	p.rerunning.Lock()
	defer p.rerunning.Unlock()
	if int64(run) <= p.run.Load() {
		return false
	}
	p.run.Store(int64(run))
	if replica := r.replicas[p.changelog]; replica != nil {
		replica.ready.Store(false)
		replica.db.Outdate()
	}
	if m := p.member.Load(); m != nil {
		if s := m.session.Load(); s != nil {
			s.fail(errRerun)
		}
	}
	return true
}

// rewind moves the points of the partitions whose state is of an earlier run.
func (p *plan) rewind(points map[broker.Partition]progress, run int64, starts, highs map[broker.Partition]int64) {
	for in, point := range points {
		if _, from := p.source(in.Topic); point.run < run && from.own() {
			point.next = highs[in]
		} else if point.run < run {
			point.next = starts[in]
		} else {
			continue
		}
		point.level, point.watermark = noTime, noTime
		points[in] = point
	}
}

// wipe deletes the state of an earlier run.
func (t *task) wipe(run int64) error {
	if !slices.ContainsFunc(t.outbox.progress, func(p progress) bool { return p.run < run }) {
		return nil
	}
	for _, sp := range t.state.spaces {
		err := tableCopy{t.state.db, sp.keyspace}.scan("", "", func(key string, _ []byte) bool {
			t.state.set(sp, key, nil, nil)
			t.keep(func() {})
			t.state.tidy()
			return t.life.Err() == nil
		})
		if err := errors.Join(err, t.life.Err()); err != nil {
			return err
		}
	}
	t.keep(func() {
		t.outbox.open.blind = true
		for i := range t.outbox.progress {
			t.outbox.progress[i].run = run
		}
	})
	return nil
}
