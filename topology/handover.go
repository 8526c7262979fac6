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

	"github.com/IBM/sarama"

	"github.com/freshetfeed/freshet/topology/internal/broker"
	"github.com/freshetfeed/freshet/topology/internal/wait"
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
		if err := m.runtime.await(ctx, l.where(func(p *plan) bool { return p.start != Now })); err != nil {
			return err
		}
	}
	if l.config.Alone {
		return nil
	}
	return wait.Poll(ctx, func() (bool, error) {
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
	all, err := r.client.AllTopics(ctx)
	derived, topics := regexp.MustCompile(`^`+r.layout.config.Namespace+`\.g(\d+)\.`), map[int][]string{}
	for _, name := range all {
		if match := derived.FindStringSubmatch(name); match != nil {
			generation, _ := strconv.Atoi(match[1])
			topics[generation] = append(topics[generation], name)
		}
	}
	return topics, err
}

// ErrExpiring says that Kafka has refused to delete some topics, but will discard their records within minutes.
var ErrExpiring = errors.New("their records have been set to expire within minutes")

// Drop deletes the topics of a generation that no instance runs any more. If Kafka refuses that, it has their records
// expire, and returns an error that wraps [ErrExpiring]. Each such error names its fix.
func (r *Runtime) Drop(ctx context.Context, generation int) error {
	topics, err := r.derivedTopics(ctx)
	if len(topics[generation]) == 0 {
		return err
	}
	denial := r.client.DeleteTopics(ctx, topics[generation])
	if !broker.Refused(denial) {
		return denial
	}
	prefix := derivedName(r.layout.config.Namespace, generation, "")
	fix := "grant Delete on them, or delete them yourself"
	if errors.Is(denial, sarama.ErrTopicDeletionDisabled) {
		fix = "set delete.topic.enable=true on the brokers"
	}
	topics, err = r.derivedTopics(ctx) // Some may have been deleted.
	if err == nil {
		err = r.client.Expire(ctx, topics[generation])
	}
	if err != nil {
		return fmt.Errorf("the topics %s* can be neither deleted (%w) nor emptied (%w), so text that is erased from now on stays in them: %s", prefix, denial, err, fix)
	}
	return fmt.Errorf("the topics %s* cannot be deleted (%w), so %w; to be rid of the topics too, %s", prefix, denial, ErrExpiring, fix)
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
	replaced, err := r.client.Replaced(ctx, r.topicIDs)
	if replaced != "" {
		return fmt.Errorf("topic %s %w", replaced, ErrReplaced)
	}
	return err
}

// TopicID names one incarnation of a topic.
type TopicID struct {
	Name, ID string
	// Derived is set if the topic belongs to the generation, and Truth if it holds the tables of a source of truth.
	Derived, Truth bool

	identity broker.Identity
}

// Is reports whether this is the topic that had an ID at an earlier start. The two can differ: on a cluster that gives
// topics no ids, an ID is made of a setting of the topic, and the cluster may have been upgraded since.
func (t TopicID) Is(earlier string) bool { return t.identity.Is(earlier) }

func (r *Runtime) identities() (all []TopicID) {
	add := func(topic string, derived, truth bool) {
		identity := r.topicIDs[topic]
		all = append(all, TopicID{Name: topic, ID: identity.String(), Derived: derived, Truth: truth, identity: identity})
	}
	for _, s := range r.layout.streams {
		add(r.layout.topic(s), !s.external, false)
	}
	for _, p := range r.layout.plans {
		if len(p.tables) > 0 {
			add(p.changelog, !p.sourceOfTruth, p.sourceOfTruth)
		}
	}
	return all
}
