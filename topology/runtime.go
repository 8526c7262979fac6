package topology

import (
	"context"

	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/run"
)

// Runtime is one instance of a topology on Kafka. Instances with the same namespace share each group's partitions.
// It rides out failures by itself: a group that cannot go on logs why and keeps trying from what it has committed.
type Runtime struct{ runtime opaque }

func (r *Runtime) unwrap() opaque { return r.runtime }

//go:noinline
func runtimeOf(r *Runtime) *run.Runtime { return r.runtime.(*run.Runtime) }

// Start creates the topics that are missing and starts every group and view. It refuses topics of the wrong shape
// and groups whose history is gone. It waits up to 2 minutes for a cluster that is down or still starting, and returns
// before tables are restored: [Runtime.Sync] waits for that. ctx bounds only the start.
func Start(ctx context.Context, t *Topology, config Config) (*Runtime, error) {
	r, err := run.Start(ctx, t.graph, config.internal())
	if err != nil {
		return nil, err
	}
	return &Runtime{r}, nil
}

// Instance returns the name that this instance keeps in its folder.
//
//go:noinline
func (r *Runtime) Instance() string { return runtimeOf(r).Instance() }

// Close commits what has been handled, hands this instance's partitions over, and releases its folder.
func (r *Runtime) Close() error { return runtimeOf(r).Close() }

// Sync implements [Host]. It waits for as long as groups make progress. It fails when Kafka cannot be reached, or when a
// handler on this instance has kept failing for 5 seconds.
func (r *Runtime) Sync(ctx context.Context) error { return runtimeOf(r).Sync(ctx) }

// SyncForeground implements [Host].
func (r *Runtime) SyncForeground(ctx context.Context) error { return runtimeOf(r).SyncForeground(ctx) }

// CatchUp implements [Host].
func (r *Runtime) CatchUp(ctx context.Context, group string) error {
	return runtimeOf(r).CatchUp(ctx, group)
}

// Await implements [Host].
func (r *Runtime) Await(ctx context.Context, groups ...string) error {
	return runtimeOf(r).Await(ctx, groups...)
}

// Ping implements [Host].
func (r *Runtime) Ping(ctx context.Context) error { return runtimeOf(r).Ping(ctx) }

// GoLive takes a runtime off standby.
func (r *Runtime) GoLive(ctx context.Context) error { return runtimeOf(r).GoLive(ctx) }

// Retire stops the live-only groups for good, and returns once they have committed and left. The others go on.
func (r *Runtime) Retire() { runtimeOf(r).Retire() }

// Generations returns the generations that have topics in the namespace.
func (r *Runtime) Generations(ctx context.Context) ([]int, error) {
	return runtimeOf(r).Generations(ctx)
}

// Drop deletes the topics of a generation that no instance runs any more. If Kafka refuses that, it has their records
// expire, and returns an error that wraps [ErrExpiring]. Each such error names its fix.
func (r *Runtime) Drop(ctx context.Context, generation int) error {
	return runtimeOf(r).Drop(ctx, generation)
}

// Intact returns an error that wraps [ErrReplaced] if the runtime must be started again, and the cause if it has stopped.
func (r *Runtime) Intact(ctx context.Context) error { return runtimeOf(r).Intact(ctx) }

// ForgetStore deletes the consumer group with which a sink filled a former store, by the id that the store gave to [Into].
// It fails while any instance still fills that store. If Kafka denies the deletion, the offsets are left to expire.
func (r *Runtime) ForgetStore(ctx context.Context, sink, id string) error {
	return runtimeOf(r).ForgetStore(ctx, sink, id)
}

// CanRerun says why a group cannot be reset and run again by itself.
func (r *Runtime) CanRerun(ctx context.Context, group string) error {
	return runtimeOf(r).CanRerun(ctx, group)
}

// Rerun has this instance empty a group's tables and read its inputs again, unless that has been done for this run or a
// later one. Runs count from 1, and every instance must be told, now and through [Config.Runs]. The group's views
// answer [ErrNotReady] until the next [Host.Sync] has returned.
func (r *Runtime) Rerun(group string, run int) (reset bool) { return runtimeOf(r).Rerun(group, run) }

// Warnings returns what an operator should know about the runtime's topics, each with its fix.
func (r *Runtime) Warnings() []string { return runtimeOf(r).Warnings() }

// Bytes returns how much each of the topology's topics takes on the brokers' disks.
func (r *Runtime) Bytes() (map[string]int64, error) { return runtimeOf(r).Bytes() }

func (r *Runtime) peek(table *graph.Table, key string) ([]byte, error) {
	return runtimeOf(r).Peek(table.Name, key)
}

func (r *Runtime) follow(ctx context.Context, stream *graph.Stream, from int64, visit func(*graph.Message)) error {
	return runtimeOf(r).Follow(ctx, stream, from, visit)
}

// convert maps a slice of an internal type to one of its public form.
func convert[From, To any](all []From, one func(From) To) (converted []To) {
	for _, item := range all {
		converted = append(converted, one(item))
	}
	return converted
}
