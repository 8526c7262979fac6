package topology

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/freshetfeed/freshet/topology/internal/broker"
)

// upstream returns some groups and all that feed them, in graph order. It does not follow [Feedback], or go through a
// [Background] group that is not named.
func (l *layout) upstream(groups []string) ([]*plan, error) {
	wanted := map[*plan]bool{}
	for _, name := range groups {
		p := l.plan(name)
		if p == nil {
			return nil, fmt.Errorf("no group is named %s", name)
		}
		wanted[p] = true
	}
	for _, p := range slices.Backward(l.plans) {
		for _, from := range p.sources {
			for _, writer := range from.writers {
				if wanted[p] && !from.loop && !writer.background {
					wanted[writer] = true
				}
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(l.plans), func(p *plan) bool { return !wanted[p] }), nil
}

// waitsFor returns the groups that a processor's [After] options name, and all others that feed those.
func (p *plan) waitsFor() []*plan {
	if len(p.after) == 0 {
		return nil
	}
	plans, _ := p.layout.upstream(p.after) // New has checked the names.
	return slices.DeleteFunc(plans, func(other *plan) bool { return other == p })
}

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

// Await implements [Host].
func (r *Runtime) Await(ctx context.Context, groups ...string) error {
	plans, err := r.layout.upstream(groups)
	if err != nil {
		return err
	}
	_, err = promptly(ctx, r, func() (struct{}, error) { return struct{}{}, r.pass(ctx, plans) })
	return err
}

// awaitOthers does the waiting of [After], for as long as it takes.
func (w *worker) awaitOthers() error {
	plans := w.plan.waitsFor()
	for failures := 0; len(plans) > 0; failures++ {
		err := w.session.runtime.pass(w.life, plans)
		if err == nil || !Sleep(w.life, backoff(failures)) {
			return err
		}
	}
	return nil
}

// Await implements [Host].
func (d *Driver) Await(ctx context.Context, groups ...string) error {
	plans, err := d.layout.upstream(groups)
	for _, p := range plans {
		err = errors.Join(err, d.CatchUp(ctx, p.name))
	}
	return err
}

// mustWait reports whether a group that a processor's [After] options cover has records left to handle.
func (d *Driver) mustWait(p *plan) bool {
	plans := p.waitsFor()
	for _, t := range d.tasks {
		if slices.Contains(plans, t.plan) && d.behind(t) {
			return true
		}
	}
	return false
}
