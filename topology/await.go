package topology

import (
	"context"
	"slices"

	"github.com/freshetfeed/freshet/topology/internal/broker"
	"github.com/freshetfeed/freshet/topology/internal/wait"
)

// detoursFrom returns the partitions through which another group sends records back to this one, if this one waits for that
// group with [After].
func (p *plan) detoursFrom(other *plan) []broker.Partition {
	if !slices.Contains(p.after, other.name) {
		return nil
	}
	var partitions []broker.Partition
	for _, from := range p.sources {
		if slices.Contains(from.writers, other) {
			partitions = append(partitions, broker.Partitions(from.topic, p.partitions)...)
		}
	}
	return partitions
}

// awaitDetours follows, for one round, what a group has sent back to the processors before it that wait for it.
func (r *Runtime) awaitDetours(ctx context.Context, p *plan, run int64, before []*passage) error {
	for _, earlier := range before {
		partitions := earlier.plan.detoursFrom(p)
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
		if _, err := r.awaitGroup(ctx, earlier.plan, earlier.plan.run.Load()); err != nil {
			return err
		}
		if _, err := r.awaitGroup(ctx, p, run); err != nil {
			return err
		}
	}
	return nil
}

// awaitOthers does the waiting of [After], for as long as it takes.
func (w *worker) awaitOthers() error {
	for failures := 0; len(w.plan.after) > 0; failures++ {
		err := w.session.runtime.await(w.life, w.plan.waitsFor)
		if err == nil || !wait.Sleep(w.life, wait.Retry.Pause(failures)) {
			return err
		}
	}
	return nil
}

// mustWait reports whether a group that a processor's [After] options cover has records left to handle.
func (d *Driver) mustWait(p *plan) bool {
	if len(p.after) == 0 {
		return false
	}
	for _, t := range d.tasks {
		if p.waitsFor.has(t.plan) && d.behind(t) {
			return true
		}
	}
	return false
}
