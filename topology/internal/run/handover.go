package run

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
	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/wait"
)

// A new generation is built on standby, beside the live one. It runs every group but the live-only ones, and follows
// what the live generation's write to the sources of truth. Then the program notes the switch where every instance can
// see it, calls Retire on the old runtime and GoLive on the new one.
//
// No live-only group runs in both at once. The new one waits until the old consumer group has no members, and the old one
// asks Config.Guard after each join. So a straggler either is a member, and is waited for, or sees the switch.

// liveGroups stops the live-only groups and waits for them, apart from the others.
type liveGroups struct {
	stop    context.CancelFunc
	running sync.WaitGroup
}

// GoLive takes a runtime off standby.
func (r *Runtime) GoLive(ctx context.Context) error {
	life, stop := context.WithCancel(r.life)
	live := &liveGroups{stop: stop}
	if !r.live.CompareAndSwap(nil, live) {
		stop()
		return nil
	}
	return r.startGroups(ctx, life, &live.running, (*graph.Group).OnlyLive)
}

// Retire stops the live-only groups for good, and returns once they have committed and left. The others go on.
func (r *Runtime) Retire() {
	if live := r.live.Load(); live != nil {
		live.stop()
		live.running.Wait()
	}
}

func (r *Runtime) dormant(p *graph.Plan) bool { return p.OnlyLive() && r.live.Load() == nil }

// predecessor returns the consumer group that a live-only group takes over from, if any.
func (r *Runtime) predecessor(p *graph.Plan) string {
	if c := r.config; c.Succeeds > 0 && p.OnlyLive() {
		return graph.DerivedName(c.Namespace, c.Succeeds, p.Name)
	}
	return ""
}

func (m *member) awaitPredecessor(ctx context.Context) error {
	r := m.runtime
	if r.predecessor(m.plan) == "" {
		return nil
	}
	if m.plan.Start == graph.Now && !r.config.Standby { // History is still being derived, and must not pass for news.
		if err := r.await(ctx, r.layout.Where(func(p *graph.Plan) bool { return p.Start != graph.Now })); err != nil {
			return err
		}
	}
	if r.config.Alone {
		return nil
	}
	return wait.Poll(ctx, func() (bool, error) {
		members, err := m.client.Members(ctx, r.predecessor(m.plan))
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
	derived, topics := regexp.MustCompile(`^`+r.config.Namespace+`\.g(\d+)\.`), map[int][]string{}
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

// Drop implements topology.Runtime.Drop, which documents it.
func (r *Runtime) Drop(ctx context.Context, generation int) error {
	topics, err := r.derivedTopics(ctx)
	if len(topics[generation]) == 0 {
		return err
	}
	denial := r.client.DeleteTopics(ctx, topics[generation])
	if !broker.Refused(denial) {
		return denial
	}
	prefix := graph.DerivedName(r.config.Namespace, generation, "")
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
		if err := replica.DB.Failure(); err != nil {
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
	Name     string
	Identity broker.Identity
	// Derived is set if the topic belongs to the generation, and Truth if it holds the tables of a source of truth.
	Derived, Truth bool
}

func (r *Runtime) identities() (all []TopicID) {
	add := func(topic string, derived, truth bool) {
		all = append(all, TopicID{topic, r.topicIDs[topic], derived, truth})
	}
	for _, s := range r.layout.Streams {
		add(r.layout.Topic(s), !s.External, false)
	}
	for _, p := range r.layout.Plans {
		if len(p.Tables) > 0 {
			add(p.Changelog, !p.SourceOfTruth, p.SourceOfTruth)
		}
	}
	return all
}

// ForgetStore implements topology.Runtime.ForgetStore, which documents it.
func (r *Runtime) ForgetStore(ctx context.Context, sink, id string) error {
	group := r.layout.Name(sink, true) + "." + id
	members, err := r.client.Members(ctx, group)
	if err != nil {
		return err
	}
	if members > 0 {
		return fmt.Errorf("group %s still has members", group)
	}
	err = r.client.DeleteGroup(ctx, group)
	if errors.Is(err, sarama.ErrGroupAuthorizationFailed) {
		r.config.Logger.Warn("Kafka denies Delete on a group that is no longer used", "group", group)
		return nil
	}
	return err
}
