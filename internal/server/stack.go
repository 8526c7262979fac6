package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/repair"
	"github.com/freshetfeed/freshet/processors"
	"github.com/freshetfeed/freshet/processors/cachesink"
	"github.com/freshetfeed/freshet/processors/fanout"
	"github.com/freshetfeed/freshet/processors/pace"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/processors/push"
	"github.com/freshetfeed/freshet/processors/tiers"
	"github.com/freshetfeed/freshet/stores/search"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app/control"
	"github.com/freshetfeed/freshet/views"
	"github.com/freshetfeed/freshet/views/api"
)

// The slow lanes keep about this much work in front of a live event, and never less than so many events or followers.
const (
	laneTarget, laneEvents    = 500 * time.Millisecond, 1000
	pushTarget, pushFollowers = 250 * time.Millisecond, 10_000
)

// stack is one generation on this instance: its stores, its topology, and the views and routes on top.
type stack struct {
	*api.API
	tools      *repair.Tools
	generation int
	config     processors.Config
	runtime    *topology.Runtime // nil in a driver
	log        *slog.Logger
	lifetime

	requests atomic.Int64 // under way
	warm     atomic.Bool  // it has caught up once
	// retired ends when syncs should go to its successor.
	retired  context.Context
	retire   context.CancelFunc
	onRetire []func() error
}

type host interface {
	topology.Host
	Close() error
}

// Graph returns the standard topology with some extensions, to be looked at and not run.
func Graph(extensions []Extension) (*topology.Topology, error) {
	return graphOf(processors.Config{}, features(Defaults(), processors.Config{}), extensions)
}

func graphOf(config processors.Config, features []feature, extensions []Extension) (*topology.Topology, error) {
	parts := slices.Concat(processors.Standard(config), views.Parts())
	for _, f := range features {
		parts = append(parts, f.parts...)
	}
	for _, e := range extensions {
		parts = append(parts, e.Parts...)
	}
	return topology.New(parts...)
}

func (s *Server) newStack(generation int) *stack {
	st := &stack{generation: generation, log: s.log}
	st.retired, st.retire = context.WithCancel(context.Background())
	var pushes *pace.Pacer
	if !s.options.OneLane {
		st.config.Lane, pushes = pace.New(laneTarget, laneEvents), pace.New(pushTarget, pushFollowers)
	}
	st.config.CardBytes = s.options.cardBytes()
	st.config.Push = push.NewGovernor(s.options.push(), pushes)
	return st
}

// openStack runs a generation on Kafka.
func (s *Server) openStack(ctx context.Context, generation int, plan control.Plan) (*stack, error) {
	st, kafka := s.newStack(generation), s.kafka
	st.config.Push.Set(s.pushSettings())
	st.config.Began = codecs.TimeOf(s.board.Began(generation))
	st.config.FirstEvent = func() int64 { return s.board.Logged(generation) - 1 } // One record again gives ingest its progress.
	if s.board.NeedsUpgrade(generation) {
		st.config.Upgrade = func(ctx context.Context) error {
			if err := posts.Upgrade(ctx, st.runtime); err != nil {
				return err
			}
			return s.board.Upgraded(ctx, generation)
		}
	}
	kafka.Generation, kafka.Runs = generation, s.board.Runs(generation)
	if kafka.Standby = generation != plan.Live; kafka.Standby {
		kafka.Succeeds = plan.Live
	} else {
		kafka.Succeeds, kafka.Alone = plan.Previous, len(s.options.Kafka) == 0
	}
	kafka.Observe = s.observeCommits(st)
	kafka.Vouch = func(ctx context.Context, topics []topology.TopicID) error {
		return s.board.Vouch(ctx, generation, topics)
	}
	kafka.Guard = func(ctx context.Context) error {
		if err := s.board.Refresh(ctx); err != nil || s.board.Plan().Live == generation {
			return err
		}
		return fmt.Errorf("generation %d is not the live one", generation)
	}
	instance := api.Instance{Ready: s.roster.Ready, Draining: s.draining.Load, Sync: s.sync, Inbox: s.inbox, AdminOnly: !slices.Contains(s.options.Roles, roleAPI)}
	err := s.assemble(ctx, st, instance, func(graph *topology.Topology) (_ host, err error) {
		st.runtime, err = topology.Start(ctx, graph, kafka)
		return st.runtime, err
	})
	if err != nil {
		return nil, errors.Join(err, st.Close())
	}
	s.addAdminRoutes(st)
	st.HandleOpenAPI()
	s.addMetrics(st)
	st.run(st.paceEvents, st.pacePushes, st.governPushes)
	return st, nil
}

// assemble opens the stores, has run start the topology, and puts the views and routes on top.
func (s *Server) assemble(ctx context.Context, st *stack, instance api.Instance, run func(*topology.Topology) (host, error)) (err error) {
	o, config := s.options, &st.config
	if config.Cache, err = o.openCache(o.keyPrefix(st.generation), o.FeedCap); err != nil {
		return err
	}
	st.onClose(config.Cache.Close)
	config.Cache.Share(s.redis)
	config.Cache.AddHook(s.meters.Redis())
	if config.Index, err = o.openIndex(st.generation); err != nil {
		return err
	}
	st.onClose(config.Index.Close)
	config.Index = s.meters.Index(config.Index)
	standard := features(o, *config)
	graph, err := graphOf(*config, standard, s.extensions)
	if err != nil {
		return err
	}
	running, err := run(graph)
	if err != nil {
		return err
	}
	st.onClose(running.Close)
	feeds, err := views.Open(ctx, running, *config, s.log)
	if err != nil {
		return err
	}
	st.onClose(feeds.Close)
	if st.tools, err = repair.New(running, feeds, *config); err != nil {
		return err
	}
	st.API = api.New(running, graph, feeds, s.access, instance, s.log)
	for _, f := range standard {
		if err == nil {
			err = f.open(ctx, st)
		}
	}
	for _, e := range s.extensions {
		if e.Routes != nil && err == nil {
			err = st.Extend(e.Routes)
		}
	}
	return err
}

func (s *Server) inbox() (topology.Host, *pace.Pacer) {
	st := s.live.Load()
	return st.Host, st.config.Lane
}

func (o Options) keyPrefix(generation int) string {
	return fmt.Sprintf("%s:g%d:", o.Namespace, generation)
}

func (o Options) bleveDir() string { return filepath.Join(o.DataDir, searchDir, o.Namespace) }

func (o Options) openIndex(generation int) (search.Index, error) {
	if o.Elasticsearch == "" {
		return search.Guarded(search.NewBleve(o.bleveDir(), generation)), nil
	}
	index, err := o.openElastic(fmt.Sprintf("%s.g%d.", o.Namespace, generation))
	return search.Guarded(index), err
}

func (st *stack) paceEvents(ctx context.Context) { st.config.Lane.Run(ctx, st.Host.SyncForeground) }

func (st *stack) pacePushes(ctx context.Context) {
	st.config.Push.Pacer.Run(ctx, func(ctx context.Context) error {
		if err := st.Host.CatchUp(ctx, fanout.Name); err != nil {
			return err
		}
		return st.Host.CatchUp(ctx, cachesink.Name)
	})
}

func (st *stack) governPushes(ctx context.Context) {
	st.config.Push.Run(ctx, func(ctx context.Context) error { return tiers.Review(ctx, st.Host) })
}
