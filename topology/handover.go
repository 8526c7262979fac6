package topology

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"github.com/freshetfeed/freshet/topology/internal/broker"
)

// A new generation is built on standby, beside the live one. It runs every group but the live-only ones, and follows
// what the live generation's write to the sources of truth. Then the program notes the switch where every instance can
// see it, calls Retire on the old runtime and GoLive on the new one.
//
// No live-only group runs in both at once. The new one waits until the old consumer group has no members, and the old one
// asks Config.Guard after each join. So a straggler either is a member, and is waited for, or sees the switch.

// LiveOnly keeps a group out of a generation on standby, for effects that must not happen in two generations at once.
// It is implied by [SourceOfTruth] and by From([Now]).
func LiveOnly() Option { return func(g *groupDef) { g.liveOnly = true } }

func (g *groupDef) onlyLive() bool { return g.liveOnly || g.sourceOfTruth || g.start == Now }

// shift is the running of the live-only groups.
type shift struct {
	stop    context.CancelFunc
	running sync.WaitGroup
}

// GoLive takes a runtime off standby.
func (r *Runtime) GoLive(ctx context.Context) error {
	life, stop := context.WithCancel(r.life)
	live := &shift{stop: stop}
	if !r.shift.CompareAndSwap(nil, live) {
		stop()
		return nil
	}
	return r.startGroups(ctx, life, &live.running, (*groupDef).onlyLive)
}

// Retire stops the live-only groups for good, and returns once they have committed and left. The others go on.
func (r *Runtime) Retire() {
	if live := r.shift.Load(); live != nil {
		live.stop()
		live.running.Wait()
	}
}

func (r *Runtime) dormant(p *plan) bool { return p.onlyLive() && r.shift.Load() == nil }

// predecessor returns the consumer group that a live-only group takes over from, if any.
func (p *plan) predecessor() string {
	if c := p.layout.config; c.Succeeds > 0 && p.onlyLive() {
		return derivedName(c.Namespace, c.Succeeds, p.name)
	}
	return ""
}

func (m *member) awaitPredecessor(ctx context.Context) error {
	l := m.plan.layout
	if m.plan.predecessor() == "" {
		return nil
	}
	if m.plan.start == Now && !l.config.Standby { // History is still being derived, and must not pass for news.
		if err := m.runtime.pass(ctx, slices.DeleteFunc(slices.Clone(l.plans), func(p *plan) bool { return p.start == Now })); err != nil {
			return err
		}
	}
	if l.config.Alone {
		return nil
	}
	return broker.Poll(ctx, func() (bool, error) {
		members, err := m.client.Members(ctx, m.plan.predecessor())
		return members == 0, err
	})
}

// Generations returns the generations that have topics in the namespace.
func (r *Runtime) Generations(ctx context.Context) ([]int, error) {
	topics, err := r.derivedTopics(ctx)
	return slices.Sorted(maps.Keys(topics)), err
}

func (r *Runtime) derivedTopics(ctx context.Context) (map[int][]string, error) {
	all, err := r.client.TopicIDs(ctx, nil)
	derived, topics := regexp.MustCompile(`^`+r.layout.config.Namespace+`\.g(\d+)\.`), map[int][]string{}
	for name := range all {
		if match := derived.FindStringSubmatch(name); match != nil {
			generation, _ := strconv.Atoi(match[1])
			topics[generation] = append(topics[generation], name)
		}
	}
	return topics, err
}

// Drop deletes the topics of a generation that no instance runs any more.
func (r *Runtime) Drop(ctx context.Context, generation int) error {
	topics, err := r.derivedTopics(ctx)
	if len(topics[generation]) == 0 {
		return err
	}
	return r.client.DeleteTopics(ctx, topics[generation])
}

// ErrReplaced says that a topic or a store is no longer the one that a runtime started with.
var ErrReplaced = errors.New("was deleted or replaced")

// damaged is the failure of a view's store. A group opens its own anew with each session.
type damaged struct{ error }

func (d damaged) Unwrap() []error { return []error{d.error, ErrReplaced} }

// Intact returns an error that wraps [ErrReplaced] if the runtime must be started again, and the cause if it has stopped.
func (r *Runtime) Intact(ctx context.Context) error {
	if err := context.Cause(r.life); err != nil {
		return fmt.Errorf("the topology %w: %w", ErrReplaced, err)
	}
	for _, replica := range r.replicas {
		if err := replica.db.Failure(); err != nil {
			return damaged{err}
		}
	}
	ids, err := r.client.TopicIDs(ctx, slices.Collect(maps.Keys(r.topicIDs)))
	if err != nil {
		return err
	}
	for topic, id := range r.topicIDs {
		if ids[topic] != id {
			return fmt.Errorf("topic %s %w", topic, ErrReplaced)
		}
	}
	return nil
}

// TopicID names one incarnation of a topic.
type TopicID struct {
	Name, ID string
	// Derived is set if the topic belongs to the generation, and Truth if it holds the tables of a source of truth.
	Derived, Truth bool
}

func (r *Runtime) identities() (all []TopicID) {
	for _, s := range r.layout.streams {
		all = append(all, TopicID{Name: r.layout.topic(s), ID: r.topicIDs[r.layout.topic(s)], Derived: !s.external})
	}
	for _, p := range r.layout.plans {
		if len(p.tables) > 0 {
			all = append(all, TopicID{p.changelog, r.topicIDs[p.changelog], !p.sourceOfTruth, p.sourceOfTruth})
		}
	}
	return all
}
