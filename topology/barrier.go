package topology

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/freshetfeed/freshet/topology/internal/broker"
	"github.com/freshetfeed/freshet/topology/internal/store"
	"github.com/freshetfeed/freshet/topology/internal/wait"
)

// loopHops is how many trips round a loop the barrier waits for. Under steady traffic a loop is never empty, and the
// barrier cannot tell the records that it waits for from later ones.
const loopHops = 16

// patience is how long the barrier waits for a handler that keeps failing.
const patience = 5 * time.Second

// hold is a partition that a failing handler keeps from going on.
type hold struct {
	plan      *plan
	partition int32
	since     time.Time
	cause     error
}

func (h hold) Error() string {
	return fmt.Sprintf("%s holds partition %d: %v", h.plan.name, h.partition, h.cause)
}

func (h hold) Unwrap() error { return h.cause }

// stuck returns a hold of one of this instance's partitions of a group that has outlasted the barrier's patience.
func (r *Runtime) stuck(p *plan) error {
	for _, value := range r.held.Range {
		if h := value.(hold); h.plan == p && time.Since(h.since) > patience {
			return h
		}
	}
	return nil
}

// Sync implements [Host]. It waits for as long as groups make progress. It fails when Kafka cannot be reached, or when a
// handler on this instance has kept failing for 5 seconds.
func (r *Runtime) Sync(ctx context.Context) error { return r.await(ctx, r.layout.all) }

// SyncForeground implements [Host].
func (r *Runtime) SyncForeground(ctx context.Context) error { return r.await(ctx, r.layout.foreground) }

// CatchUp implements [Host].
func (r *Runtime) CatchUp(ctx context.Context, group string) error {
	set, err := r.layout.only(group)
	if err != nil {
		return err
	}
	return r.await(ctx, set)
}

// Await implements [Host].
func (r *Runtime) Await(ctx context.Context, groups ...string) error {
	set, err := r.layout.upstream(groups)
	if err != nil {
		return err
	}
	return r.await(ctx, set)
}

// await is the one way to wait for groups. It returns once a pass through a set of them has ended that began after the
// call. Callers that wait for the same set share that pass. Each set has passes of its own, because a handler may wait for
// one set while a pass through another waits for that handler.
func (r *Runtime) await(ctx context.Context, set groupSet) error {
	r.passesMu.Lock()
	passes := r.passes[set]
	if passes == nil {
		plans := r.layout.plansIn(set)
		passes = wait.NewMerger(r.life, func([]struct{}) error { return r.pass(r.life, plans) })
		r.passes[set] = passes
	}
	r.passesMu.Unlock()
	return passes.Do(ctx, struct{}{})
}

// Ping implements [Host].
func (r *Runtime) Ping(ctx context.Context) error {
	if _, err := r.end(ctx, broker.Partition{Topic: r.layout.topic(DeadLetters.def)}); err != nil {
		return fmt.Errorf("kafka: %w", err)
	}
	return nil
}

// promptly returns when ctx ends, even if a request has not. sarama's take no context, and one to a broker that has gone
// silent lasts until the read timeout or the runtime's end. A handler that waited for it would be taken to hang, and its
// record given up.
func promptly[T any](ctx context.Context, r *Runtime, request func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	answer := make(chan result, 1)
	go func() {
		value, err := request()
		answer <- result{value, err}
	}()
	got, err := wait.For(ctx, r.life, answer)
	return got.value, cmp.Or(err, got.err)
}

// passage is one group's part in a pass.
type passage struct {
	plan *plan
	// done is closed once the group has handled its inputs up to the offsets in reached.
	done    chan struct{}
	reached map[broker.Partition]int64
}

// pass waits for each group once the earlier ones that write its inputs are through, and then for its views. A group's
// offsets become visible no earlier than its outputs are written, so the next group's ends include them.
func (r *Runtime) pass(ctx context.Context, plans []*plan) error {
	waits, ctx := errgroup.WithContext(ctx)
	through := map[*plan]*passage{}
	for _, p := range plans {
		var before []*passage
		for _, from := range p.sources {
			for _, writer := range from.writers {
				if earlier := through[writer]; earlier != nil {
					before = append(before, earlier)
				}
			}
		}
		own := &passage{plan: p, done: make(chan struct{})}
		through[p] = own
		waits.Go(func() error {
			for _, earlier := range before {
				select {
				case <-earlier.done:
				case <-ctx.Done():
					return context.Cause(ctx)
				}
			}
			run := p.run.Load()
			var err error
			own.reached, err = r.awaitGroup(ctx, p, run)
			if err == nil {
				err = r.awaitDetours(ctx, p, run, before)
			}
			if err != nil {
				return fmt.Errorf("wait for %s: %w", p.name, err)
			}
			close(own.done)
			if err := r.awaitReplica(ctx, p, run); err != nil {
				return fmt.Errorf("wait for the views of %s: %w", p.name, err)
			}
			return nil
		})
	}
	return waits.Wait()
}

// awaitGroup waits until a group has handled what its inputs hold now, and returns those ends.
func (r *Runtime) awaitGroup(ctx context.Context, p *plan, run int64) (map[broker.Partition]int64, error) {
	if r.dormant(p) {
		return nil, nil
	}
	defer p.hurry()()
	var loops []broker.Partition
	for _, in := range p.inputs {
		if slices.Contains(r.layout.writers(in.stream), p.groupDef) {
			loops = append(loops, broker.Partitions(r.layout.topic(in.stream), p.partitions)...)
		}
	}
	reached := map[broker.Partition]int64{}
	for hop, inputs := 0, p.inputPartitions(); hop <= loopHops && len(inputs) > 0; hop, inputs = hop+1, loops {
		ends, err := r.client.Ends(ctx, inputs)
		if err != nil || covers(reached, ends) {
			return reached, err
		}
		err = wait.Poll(ctx, func() (bool, error) {
			committed, err := r.committed(ctx, p)
			for in, end := range ends {
				// A group that has yet to take up a partition might begin after records that are written next.
				if at, begun := committed[in]; !begun || at.next < end || at.run < run {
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
func (r *Runtime) committed(ctx context.Context, p *plan) (map[broker.Partition]progress, error) {
	positions, err := r.client.Positions(ctx, p.id, p.inputPartitions())
	if err != nil {
		return nil, err
	}
	all := make(map[broker.Partition]progress, len(positions))
	for in, at := range positions {
		if all[in], err = progressAt(at); err != nil {
			return nil, err
		}
		p.announceWritten(in, all[in])
	}
	return all, nil
}

// awaitReplica waits until this instance's copy of a group's tables, if it has one, holds all that is committed now.
func (r *Runtime) awaitReplica(ctx context.Context, keeper *plan, run int64) error {
	replica := r.replicas[keeper.changelog]
	if replica == nil {
		return nil
	}
	err := r.awaitFollowers(ctx, replica.byPartition(keeper.changelog))
	keeper.rerunning.Lock()
	defer keeper.rerunning.Unlock()
	if err == nil && run == keeper.run.Load() {
		replica.ready.Store(true)
	}
	return err
}

func (r *replica) byPartition(topic string) map[broker.Partition]*store.Follower {
	followers := map[broker.Partition]*store.Follower{}
	for i, f := range r.followers {
		followers[broker.Partition{Topic: topic, Index: int32(i)}] = f
	}
	return followers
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
