// Package server wires the stores, the topology and the HTTP API into one running instance.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/freshetfeed/freshet/internal/control"
	"github.com/freshetfeed/freshet/internal/embedded"
	"github.com/freshetfeed/freshet/internal/search"
	"github.com/freshetfeed/freshet/processors"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/views"
	"github.com/freshetfeed/freshet/views/api"
)

// Extension is what a program adds to the standard server.
type Extension struct {
	// Parts are its processors, sinks and views.
	Parts []topology.Part
	// Routes, if set, adds its HTTP routes once the topology runs.
	Routes func(app *api.API) error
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

// Server is a running instance.
type Server struct {
	*api.API
	// URL is where it listens.
	URL string
	// Key is the service key.
	Key string
	// Ready is closed once reads are right.
	Ready chan struct{}

	log     *slog.Logger
	closers []func() error // called in reverse
}

// shutdownGrace is how long requests may take to finish when the server stops.
const shutdownGrace = 5 * time.Second

func init() { redis.SetLogger(redisLog{}) }

// redisLog takes go-redis's messages, which repeat the errors that it returns.
type redisLog struct{}

func (redisLog) Printf(ctx context.Context, format string, args ...any) {
	slog.DebugContext(ctx, fmt.Sprintf(format, args...))
}

// Start starts an instance and returns once it answers HTTP. ctx bounds only the start.
func Start(ctx context.Context, o Options, log *slog.Logger, extensions ...Extension) (*Server, error) {
	s := &Server{Key: o.APIKey, Ready: make(chan struct{}), log: log}
	if err := s.start(ctx, o, extensions); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Drive is [Start] with the topology in a test driver and no listener.
func Drive(ctx context.Context, o Options, log *slog.Logger, extensions ...Extension) (*Server, *topology.Driver, error) {
	s := &Server{Key: o.APIKey, log: log}
	var driver *topology.Driver
	err := s.claim(o)
	if err == nil {
		err = s.assemble(ctx, o, 1, extensions, func(graph *topology.Topology) (_ host, err error) {
			driver, err = graph.Drive(topology.Config{Namespace: o.Namespace, Partitions: o.Partitions})
			return driver, err
		})
	}
	if err != nil {
		return nil, nil, errors.Join(err, s.Close())
	}
	s.SetReady(true)
	return s, driver, nil
}

func (s *Server) start(ctx context.Context, o Options, extensions []Extension) error {
	if err := s.claim(o); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.Listen)
	if err != nil {
		return fmt.Errorf("%w (choose another address with --listen)", err)
	}
	s.URL = "http://" + listener.Addr().String()
	s.onClose(func() error { _ = listener.Close(); return nil }) // Once served, it is closed already.
	kafka, err := s.openKafka(o)
	if err != nil {
		return err
	}
	err = s.assemble(ctx, o, kafka.Generation, extensions, func(graph *topology.Topology) (host, error) { return topology.Start(ctx, graph, kafka) })
	if err == nil {
		s.serve(context.WithoutCancel(ctx), listener)
	}
	return err
}

// claim checks the options, locks the data folder and settles the key.
func (s *Server) claim(o Options) error {
	if err := o.check(); err != nil {
		return err
	}
	unlock, err := openDataDir(o.DataDir)
	if err != nil {
		return err
	}
	if s.onClose(unlock); s.Key == "" {
		s.Key, err = generatedKey(o.DataDir)
	}
	return err
}

type host interface {
	topology.Host
	Close() error
}

// assemble opens the stores, has run start the topology, and puts the views and routes on top.
func (s *Server) assemble(ctx context.Context, o Options, generation int, extensions []Extension, run func(*topology.Topology) (host, error)) error {
	config, err := s.openStores(ctx, o, generation)
	if err != nil {
		return err
	}
	standard := features(o, config)
	graph, err := graphOf(config, standard, extensions)
	if err != nil {
		return err
	}
	running, err := run(graph)
	if err != nil {
		return err
	}
	s.onClose(running.Close)
	if err := control.EnterGeneration(ctx, running, generation); err != nil {
		return err
	}
	feeds, err := views.Open(ctx, running, config, s.log)
	if err != nil {
		return err
	}
	s.onClose(feeds.Close)
	access, err := s.openAccess(ctx, o)
	if err != nil {
		return err
	}
	s.API = api.New(running, graph, feeds, access, s.log)
	for _, f := range standard {
		if f.open != nil && err == nil {
			err = f.open(ctx, s)
		}
	}
	for _, e := range extensions {
		if e.Routes != nil && err == nil {
			err = e.Routes(s.API)
		}
	}
	return err
}

func (s *Server) openKafka(o Options) (topology.Config, error) {
	config := topology.Config{
		Brokers: o.Kafka, Dir: filepath.Join(o.DataDir, stateDir), Namespace: o.Namespace, Generation: o.Generation, Partitions: o.Partitions, Logger: s.log,
	}
	if len(o.Kafka) > 0 {
		var err error
		config.Sarama, err = o.secureKafka()
		return config, err
	}
	kafka, err := embedded.StartKafka(filepath.Join(o.DataDir, kafkaDir))
	if err != nil {
		return config, err
	}
	s.onClose(kafka.Close)
	config.Brokers, config.Generation, config.Sarama = kafka.Brokers(), kafka.Generation(), kafka.Authenticate
	if kafka.Recovering {
		s.log.Info("embedded Kafka cannot go on from its last stop: deriving all state again from the log")
		err = os.RemoveAll(config.Dir)
	}
	return config, err
}

func (s *Server) openStores(ctx context.Context, o Options, generation int) (c processors.Config, err error) {
	c = processors.Config{PushLimit: o.PushLimit, ActiveWindow: o.ActiveWindow}
	if o.Redis == "" {
		server, err := embedded.StartRedis()
		if err != nil {
			return c, err
		}
		s.onClose(func() error { server.Close(); return nil })
		o.Redis = server.URL
	}
	if c.Cache, err = o.openCache(fmt.Sprintf("%s:g%d:", o.Namespace, generation), o.FeedCap); err != nil {
		return c, err
	}
	s.onClose(c.Cache.Close)
	if o.Elasticsearch == "" {
		c.Index = search.NewBleve(filepath.Join(o.DataDir, searchDir, o.Namespace))
	} else if c.Index, err = o.openElastic(fmt.Sprintf("%s.g%d.", o.Namespace, generation)); err != nil {
		return c, err
	}
	s.onClose(c.Index.Close)
	return c, c.Cache.Ping(ctx)
}

// serve answers HTTP, and declares the server ready after its first sync.
func (s *Server) serve(ctx context.Context, listener net.Listener) {
	ctx, stop := context.WithCancel(ctx)
	server := &http.Server{
		Handler: s.API, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	var running sync.WaitGroup
	running.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("HTTP has stopped", "error", err)
		}
	})
	running.Go(func() {
		for {
			err := s.Feeds.Sync(ctx)
			if err == nil {
				s.SetReady(true)
				close(s.Ready)
				return
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Second):
				s.log.Warn("not ready yet", "error", err)
			}
		}
	})
	s.onClose(func() error {
		defer running.Wait()
		stop()
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
		defer cancel()
		if server.Shutdown(grace) != nil {
			return server.Close()
		}
		return nil
	})
}

func (s *Server) onClose(closer func() error) { s.closers = append(s.closers, closer) }

// Close lets requests finish, commits what has been handled, and stops the embedded services.
func (s *Server) Close() error {
	var errs []error
	for _, closer := range slices.Backward(s.closers) {
		errs = append(errs, closer())
	}
	s.closers = nil
	return errors.Join(errs...)
}
