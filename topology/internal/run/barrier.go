package run

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/freshetfeed/freshet/topology/internal/broker"
	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/store"
	"github.com/freshetfeed/freshet/topology/internal/task"
	"github.com/freshetfeed/freshet/topology/internal/wait"
)

// This file waits for groups. Say that group A writes a stream that group B reads. A pass through both does this:
//
//  1. It asks Kafka where A's inputs end, and polls A's committed offsets until they have got there.
//  2. A's outputs for those records are written by then. So it asks where B's inputs end now, and waits for B likewise.
//  3. After each group, it waits until this instance's views of the group's tables have reached the end of their changelog.
//
// Groups that do not feed each other are waited for side by side.

// loopHops is how many times a pass follows records round a loop. Under steady traffic a loop is never empty, and a
// pass cannot tell the records that it waits for from later ones.
const loopHops = 16

// holdTimeout is how long a pass waits for a handler that keeps failing.
const holdTimeout = 5 * time.Second

// hold is a partition that a failing handler keeps from going on.
type hold struct {
	plan      *graph.Plan
	partition int32
	since     time.Time
	cause     error
}

func (h hold) Error() string {
	return fmt.Sprintf("%s holds partition %d: %v", h.plan.Name, h.partition, h.cause)
}

func (h hold) Unwrap() error { return h.cause }

// stuck returns the hold on one of this instance's partitions of a group that has lasted longer than holdTimeout.
func (r *Runtime) stuck(p *graph.Plan) error {
	for _, value := range r.held.Range {
		if h := value.(hold); h.plan == p && time.Since(h.since) > holdTimeout {
			return h
		}
	}
	return nil
}

// Sync waits for every group.
func (r *Runtime) Sync(ctx context.Context) error { return r.await(ctx, r.layout.All) }

// SyncForeground waits for the groups that are not in the background.
func (r *Runtime) SyncForeground(ctx context.Context) error {
	return r.await(ctx, r.layout.Foreground)
}

// CatchUp waits for one group.
func (r *Runtime) CatchUp(ctx context.Context, group string) error {
	set, err := r.layout.Only(group)
	if err != nil {
		return err
	}
	return r.await(ctx, set)
}

// Await waits for some groups and all that feed them.
func (r *Runtime) Await(ctx context.Context, groups ...string) error {
	set, err := r.layout.Upstream(groups)
	if err != nil {
		return err
	}
	return r.await(ctx, set)
}

// await is the one way to wait for groups. It returns when a pass that started after the call has finished. Callers that wait for
// the same set of groups share that pass.
//
// Each set has passes of its own. One shared queue would deadlock: a handler may wait for one set while a pass through another
// waits for that handler.
func (r *Runtime) await(ctx context.Context, set graph.Set) error {
	r.passesMu.Lock()
	passes := r.passes[set]
	if passes == nil {
		plans := r.layout.PlansIn(set)
		passes = wait.NewMerger(r.life, func([]struct{}) error { return r.pass(r.life, plans) })
		r.passes[set] = passes
	}
	r.passesMu.Unlock()
	return passes.Do(ctx, struct{}{})
}

// groupWait is one group's part in a pass.
type groupWait struct {
	plan *graph.Plan
	// done is closed once the group has handled its inputs up to the offsets in reached.
	done    chan struct{}
	reached map[broker.Partition]int64
}

// pass waits for each group once the earlier ones that write its inputs are through, and then for its views. A group's
// offsets become visible no earlier than its outputs are written, so the next group's ends include them.
func (r *Runtime) pass(ctx context.Context, plans []*graph.Plan) error {
	waits, ctx := errgroup.WithContext(ctx)
	waitOf := map[*graph.Plan]*groupWait{}
	for _, p := range plans {
		var before []*groupWait
		for _, from := range p.Sources {
			for _, writer := range from.Writers {
				if earlier := waitOf[writer]; earlier != nil {
					before = append(before, earlier)
				}
			}
		}
		own := &groupWait{plan: p, done: make(chan struct{})}
		waitOf[p] = own
		waits.Go(func() error {
			for _, earlier := range before {
				select {
				case <-earlier.done:
				case <-ctx.Done():
					return context.Cause(ctx)
				}
			}
			reset := r.stateOf(p).reset.Load()
			var err error
			own.reached, err = r.awaitGroup(ctx, p, reset)
			if err == nil {
				err = r.awaitFeedback(ctx, p, reset, before)
			}
			if err != nil {
				return fmt.Errorf("wait for %s: %w", p.Name, err)
			}
			close(own.done)
			if err := r.awaitReplica(ctx, p, reset); err != nil {
				return fmt.Errorf("wait for the views of %s: %w", p.Name, err)
			}
			return nil
		})
	}
	return waits.Wait()
}

// awaitGroup waits until a group has handled what its inputs hold now, and returns those ends. Progress from before the
// reset with the given number does not count.
func (r *Runtime) awaitGroup(ctx context.Context, p *graph.Plan, reset int64) (map[broker.Partition]int64, error) {
	if r.dormant(p) { // It is live-only, and this generation is on standby.
		return nil, nil
	}
	defer r.hurry(p)() // Its tasks commit at once while someone waits.
	var loops []broker.Partition
	for _, in := range p.Inputs {
		if slices.Contains(r.layout.Writers(in.Stream), p.Group) {
			loops = append(loops, broker.Partitions(r.layout.Topic(in.Stream), p.Partitions)...)
		}
	}
	reached := map[broker.Partition]int64{}
	for hop, inputs := 0, p.InputPartitions(); hop <= loopHops && len(inputs) > 0; hop, inputs = hop+1, loops {
		ends, err := r.client.Ends(ctx, inputs)
		if err != nil || covers(reached, ends) {
			return reached, err
		}
		err = wait.Poll(ctx, func() (bool, error) {
			committed, err := r.committed(ctx, p)
			for in, end := range ends {
				// Even an empty partition needs a first commit. Otherwise a From(Now) group could skip records that follow this sync.
				if at, begun := committed[in]; !begun || at.Next < end || at.Reset < reset {
					return false, cmp.Or(err, r.stuck(p))
				}
			}
			return true, err
		})
		if err != nil {
			return nil, err
		}
		maps.Copy(reached, ends)
	}
	return reached, nil
}

// covers reports whether each of some ends has been reached.
func covers(reached, ends map[broker.Partition]int64) bool {
	for in, end := range ends {
		if at, known := reached[in]; !known || at < end {
			return false
		}
	}
	return true
}

// committed returns a group's progress in the partitions that it has taken up.
func (r *Runtime) committed(ctx context.Context, p *graph.Plan) (map[broker.Partition]task.Progress, error) {
	positions, err := r.client.Positions(ctx, p.ID, p.InputPartitions())
	if err != nil {
		return nil, err
	}
	all := make(map[broker.Partition]task.Progress, len(positions))
	for in, at := range positions {
		if all[in], err = task.ProgressAt(at); err != nil {
			return nil, err
		}
		announceWritten(p, in, all[in]) // See topology.Written.
	}
	return all, nil
}

// awaitReplica waits until the replica of a group's tables holds all that is committed now, and then marks it ready. A replica
// is the local store behind this instance's views, and has a follower for each partition of the changelog.
func (r *Runtime) awaitReplica(ctx context.Context, keeper *graph.Plan, reset int64) error {
	replica := r.replicas[keeper.Changelog]
	if replica == nil {
		return nil
	}
	err := r.awaitFollowers(ctx, replica.byPartition(keeper.Changelog))
	state := r.stateOf(keeper)
	state.resetting.Lock()
	defer state.resetting.Unlock()
	if err == nil && reset == state.reset.Load() {
		replica.Ready.Store(true)
	}
	return err
}

func (r *Runtime) awaitFollowers(ctx context.Context, followers map[broker.Partition]*store.Follower) error {
	if len(followers) == 0 {
		return nil
	}
	ends, err := r.client.Ends(ctx, slices.Collect(maps.Keys(followers)))
	if err != nil {
		return err
	}
	for p, f := range followers {
		if err := wait.Poll(ctx, func() (bool, error) { return f.Reached(ends[p]) }); err != nil {
			return err
		}
	}
	return nil
}

// awaitFeedback covers what p has written to a Feedback input of an earlier group that waits for p with After. It waits for that
// group and then for p, once more. Once is all that After promises, and a record that keeps going round would never end a pass.
func (r *Runtime) awaitFeedback(ctx context.Context, p *graph.Plan, reset int64, before []*groupWait) error {
	for _, earlier := range before {
		partitions := earlier.plan.FeedbackFrom(p)
		if len(partitions) == 0 {
			continue
		}
		ends, err := r.client.Ends(ctx, partitions)
		if err != nil {
			return err
		}
		if covers(earlier.reached, ends) {
			continue
		}
		if _, err := r.awaitGroup(ctx, earlier.plan, r.stateOf(earlier.plan).reset.Load()); err != nil {
			return err
		}
		if _, err := r.awaitGroup(ctx, p, reset); err != nil {
			return err
		}
	}
	return nil
}
