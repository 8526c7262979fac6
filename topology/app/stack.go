package app

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app/control"
	"github.com/freshetfeed/freshet/topology/app/web"
)

// stack is all of one generation on this instance: its topology, and the features on top. Each feature sees it through a
// [Generation] of its own, which differs from the others only in when its routes are ready.
type stack struct {
	// root is the generation as the instance's own routes see it.
	root     *Generation
	features []*openFeature
	graph    *topology.Topology
	runtime  *topology.Runtime // nil in a driver
	// essential names the groups that readiness needs, and foreground those of them that are not background groups.
	essential, foreground []string

	hooks    GenerationHooks
	services []Service
	slots    map[any]any
	lifetime lifetime

	requests atomic.Int64 // under way
	restored atomic.Bool  // the essential groups have caught up once
	// retired ends when syncs should go to its successor.
	retired  context.Context
	retire   context.CancelFunc
	onRetire []func() error
}

// openFeature is one feature in one generation.
type openFeature struct {
	Feature
	generation *Generation
	open       func(ctx context.Context) error
	groups     []string
	// caughtUp is the roster's term in which its groups last caught up.
	caughtUp atomic.Int64
	// wake gets a signal when they should catch up.
	wake chan struct{}
}

type host interface {
	topology.Host
	Close() error
}

func (in *Instance) newStack(number int) *stack {
	st := &stack{slots: map[any]any{}}
	st.retired, st.retire = context.WithCancel(context.Background())
	config := web.Config{Guard: in.Hooks.Guard, StatusOf: in.Hooks.StatusOf, AdminOnly: !slices.Contains(in.Options.Roles, roleAPI), Log: in.Log}
	if config.Guard == nil {
		config.Guard = web.KeyGuard(in.Key)
	}
	router := web.NewRouter(config)
	router.Ready = in.ready
	st.root = &Generation{Router: router, Number: number, Instance: in, Log: in.Log, stack: st}
	for _, feature := range in.features {
		f := &openFeature{Feature: feature, generation: new(*st.root), wake: make(chan struct{}, 1)}
		f.generation.Router = new(*router)
		f.generation.Ready = func() error { return in.featureReady(f) }
		st.features = append(st.features, f)
	}
	return st
}

// prepare gathers the features' parts into the topology, and works out which groups each wait covers.
func (st *stack) prepare() (_ *topology.Topology, err error) {
	var parts []topology.Part
	for _, f := range st.features {
		if f.Prepare != nil {
			prepared, err := f.Prepare(f.generation)
			if err != nil {
				return nil, err
			}
			f.Parts, f.open = slices.Concat(f.Parts, prepared.Parts), prepared.Open
		}
		parts = append(parts, f.Parts...)
	}
	if st.graph, err = topology.New(parts...); err != nil {
		return nil, err
	}
	for _, f := range st.features {
		f.groups = st.graph.GroupsOf(f.Parts...)
		if f.Essential {
			st.essential = append(st.essential, f.groups...)
		}
	}
	for _, node := range st.graph.Nodes() {
		if !node.Background && slices.Contains(st.essential, node.Name) {
			st.foreground = append(st.foreground, node.Name)
		}
	}
	return st.graph, nil
}

// open has run start the topology, and puts the features on top.
func (st *stack) open(ctx context.Context, run func(*topology.Topology) (host, error)) error {
	graph, err := st.prepare()
	if err != nil {
		return err
	}
	running, err := run(graph)
	if err != nil {
		return err
	}
	st.lifetime.onClose(running.Close)
	st.root.Host = running
	st.addCommonRoutes()
	for _, f := range st.features {
		f.generation.Host = running
		if f.open != nil {
			err = f.open(ctx)
		}
		if f.Routes != nil && err == nil {
			err = f.Routes(f.generation)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// openStack runs a generation on Kafka.
func (in *Instance) openStack(ctx context.Context, number int, plan control.Plan) (*stack, error) {
	st := in.newStack(number)
	err := st.open(ctx, func(graph *topology.Topology) (_ host, err error) {
		st.runtime, err = topology.Start(ctx, graph, in.configOf(st, plan))
		return st.runtime, err
	})
	if err == nil {
		err = in.addOperatorRoutes(st)
	}
	if err != nil {
		return nil, errors.Join(err, st.lifetime.close())
	}
	for _, f := range st.features {
		if f.hasOwnReadiness() {
			st.lifetime.run(func(ctx context.Context) { in.maintainFeatureReadiness(ctx, f) })
		}
	}
	return st, nil
}

func (in *Instance) configOf(st *stack, plan control.Plan) topology.Config {
	config, number := in.kafka, st.root.Number
	config.Generation, config.Runs = number, in.Board.Runs(number)
	config.Standby = number != plan.Live
	if config.Standby {
		config.Succeeds = plan.Live
	} else {
		config.Succeeds, config.Alone = plan.Previous, len(in.Options.Kafka) == 0
	}
	config.Observe = func(commit topology.Commit) {
		if in.live.Load() != st { // A generation on standby reads records that are as old as their topics.
			return
		}
		in.Metrics.Committed(commit)
		if st.hooks.Committed != nil {
			st.hooks.Committed(commit)
		}
	}
	config.Vouch = func(ctx context.Context, topics []topology.TopicID) error {
		return in.Board.Vouch(ctx, number, topics)
	}
	config.Guard = func(ctx context.Context) error {
		if err := in.Board.Refresh(ctx); err != nil || in.Board.Plan().Live == number {
			return err
		}
		return fmt.Errorf("generation %d is not the live one", number)
	}
	return config
}

// noteReset makes the features that have a group wait for it again.
func (st *stack) noteReset(group string) {
	for _, f := range st.features {
		if slices.Contains(f.groups, group) {
			f.caughtUp.Store(0)
		}
	}
	call(st.hooks.Outdate)
}

// call calls a hook if it is set.
func call(hook func()) {
	if hook != nil {
		hook()
	}
}
