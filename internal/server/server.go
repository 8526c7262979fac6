// Package server wires the stores, the topology and the HTTP API into one running instance.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/freshetfeed/freshet/internal/embedded"
	"github.com/freshetfeed/freshet/internal/embeddedredis"
	"github.com/freshetfeed/freshet/stores/cache"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app/control"
	"github.com/freshetfeed/freshet/topology/app/roster"
	"github.com/freshetfeed/freshet/views/api"
)

// Extension is what a program adds to the standard server.
type Extension struct {
	// Parts are its processors, sinks and views.
	Parts []topology.Part
	// Routes, if set, adds its HTTP routes once the topology runs. It is called again for each new generation.
	Routes func(app *api.API) error
}

// Server is a running instance. It outlasts generations, each of which runs in a stack.
type Server struct {
	// URL is where it listens.
	URL string
	// Key is the service key.
	Key string
	// Ready is closed once reads are right for the first time.
	Ready chan struct{}

	options    Options
	extensions []Extension
	log        *slog.Logger
	access     access
	kafka      topology.Config
	redis      *cache.Timelines // for what belongs to no generation
	base       *topology.Runtime
	board      *control.Board
	roster     *roster.Roster
	meters     *meters
	questions

	live, standby, leaving atomic.Pointer[stack]
	applying               sync.Mutex // orders what is read from the board
	draining               atomic.Bool
	audit                  atomic.Pointer[Audit]
	lifetime
}

// lifetime owns some goroutines and what must be closed.
type lifetime struct{ closers []func() error }

func (l *lifetime) onClose(closer func() error) { l.closers = append(l.closers, closer) }

// run runs work until its turn to be closed comes.
func (l *lifetime) run(work ...func(ctx context.Context)) {
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, one := range work {
		running.Go(func() { one(ctx) })
	}
	l.onClose(func() error { stop(); running.Wait(); return nil })
}

// Close closes everything, the latest first. For a server, that lets requests finish, commits what has been handled, and
// stops the embedded services.
func (l *lifetime) Close() error {
	var errs []error
	for _, closer := range slices.Backward(l.closers) {
		errs = append(errs, closer())
	}
	l.closers = nil
	return errors.Join(errs...)
}

// shutdownGrace is how long requests may take to finish when the server, or a generation, stops.
const shutdownGrace = 5 * time.Second

func init() { redis.SetLogger(redisLog{}) }

// redisLog takes go-redis's messages, which repeat the errors that it returns.
type redisLog struct{}

func (redisLog) Printf(ctx context.Context, format string, args ...any) {
	slog.DebugContext(ctx, fmt.Sprintf(format, args...))
}

// Start starts an instance and returns once it answers HTTP. ctx bounds only the start.
func Start(ctx context.Context, o Options, log *slog.Logger, extensions ...Extension) (*Server, error) {
	s := &Server{Key: o.APIKey, Ready: make(chan struct{}), options: o, extensions: extensions, log: log, meters: newMeters()}
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Drive is [Start] with the topology in a test driver, no listener, and none of an operator's routes.
func Drive(ctx context.Context, o Options, log *slog.Logger, extensions ...Extension) (*Server, *topology.Driver, error) {
	o.OneLane = true
	s := &Server{Key: o.APIKey, options: o, extensions: extensions, log: log, meters: newMeters()}
	var driver *topology.Driver
	st, err := s.newStack(1), s.claim(ctx)
	if s.onClose(st.Close); err == nil {
		instance := api.Instance{
			Ready: func() bool { return true }, Draining: s.draining.Load, Inbox: s.inbox, Sync: func(ctx context.Context, _ bool) error { return st.Feeds.Sync(ctx) },
		}
		err = s.assemble(ctx, st, instance, func(graph *topology.Topology) (_ host, err error) {
			driver, err = graph.Drive(topology.Config{Namespace: o.Namespace, Partitions: o.Partitions})
			return driver, err
		})
	}
	if err != nil {
		return nil, nil, errors.Join(err, s.Close())
	}
	s.live.Store(st)
	return s, driver, nil
}

// API returns the routes, the views and the topology of the generation that is live now.
func (s *Server) API() *api.API { return s.live.Load().API }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	st := s.live.Load()
	st.requests.Add(1)
	defer st.requests.Add(-1)
	st.ServeHTTP(w, r)
}

func (s *Server) start(ctx context.Context) error {
	if err := s.claim(ctx); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.options.Listen)
	if err != nil {
		return fmt.Errorf("%w (choose another address with --listen)", err)
	}
	s.URL = "http://" + listener.Addr().String()
	s.onClose(func() error { _ = listener.Close(); return nil }) // Once served, it is closed already.
	if err := s.openKafka(ctx); err != nil {
		return err
	}
	s.onClose(s.closeStacks)
	if err := s.join(ctx); err != nil {
		return err
	}
	if floor := s.options.Generation; floor > s.board.Plan().Live {
		if err := s.board.GoLive(ctx, floor, 0); err != nil {
			return err
		}
	}
	if err := s.openLive(ctx); err != nil {
		return err
	}
	s.run(s.supervise, s.keepUp, s.lead, s.auditRegularly, s.expungeRegularly, s.pruneIndices)
	s.run(s.sampleVisibility, s.setExpiriesRegularly)
	s.serve(listener)
	return nil
}

// claim checks the options, locks the data folder, settles the keys and tries Redis.
func (s *Server) claim(ctx context.Context) error {
	o := &s.options
	if err := o.check(); err != nil {
		return err
	}
	unlock, err := openDataDir(o.DataDir)
	if err != nil {
		return err
	}
	if s.onClose(unlock); s.Key == "" {
		if s.Key, err = generatedKey(o.DataDir); err != nil {
			return err
		}
	}
	if s.access, err = s.openAccess(ctx, *o); err != nil {
		return err
	}
	if o.embeddedRedis = o.Redis == ""; o.embeddedRedis {
		server, err := embeddedredis.Start()
		if err != nil {
			return err
		}
		s.onClose(func() error { server.Close(); return nil })
		o.Redis = server.URL
	}
	if s.redis, err = o.openCache(o.keyPrefix(0), o.FeedCap); err != nil {
		return err
	}
	if s.onClose(s.redis.Close); o.embeddedRedis {
		s.redis.LimitOrders(o.MemoryMB << 20 / 128) // They stay for 12 minutes, in this process's memory.
	}
	return s.tryRedis(ctx)
}

// openKafka reaches Kafka and reads the control topic.
func (s *Server) openKafka(ctx context.Context) (err error) {
	o, recoveries := s.options, 0
	s.kafka = topology.Config{
		Brokers: o.Kafka, Dir: filepath.Join(o.DataDir, stateDir), Namespace: o.Namespace, Partitions: o.Partitions, Logger: s.log,
		CacheBytes: o.tableCacheBytes(),
		ViewsOnly:  !slices.Contains(o.Roles, roleProcessors),
	}
	if len(o.Kafka) > 0 {
		s.kafka.Sarama, err = o.secureKafka()
	} else if kafka, startErr := embedded.StartKafka(filepath.Join(o.DataDir, kafkaDir)); startErr != nil {
		return startErr
	} else {
		s.onClose(kafka.Close)
		if s.kafka.Brokers, s.kafka.Sarama, recoveries = kafka.Brokers(), kafka.Authenticate, kafka.Recoveries(); kafka.Recovering {
			s.log.Info("embedded Kafka cannot go on from its last stop: deriving all state again from the log")
			err = s.kafka.WipeLocal()
		}
	}
	graph, graphErr := topology.New(control.Topic, roster.Topic, cache.TenureTopic)
	if err := errors.Join(err, graphErr); err != nil {
		return err
	}
	if s.base, err = topology.Start(ctx, graph, s.kafka); err != nil {
		return err
	}
	s.onClose(s.base.Close)
	if err := s.followEpochs(ctx); err != nil {
		return err
	}
	if s.board, err = control.OpenBoard(ctx, s.base, s.log); err != nil {
		return err
	}
	s.onClose(s.board.Close)
	return s.board.Recover(ctx, recoveries)
}

// serve answers HTTP. Beside other instances it stops only after a balancer has had time to see that it is unready.
func (s *Server) serve(listener net.Listener) {
	server := &http.Server{
		Handler: s, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	s.run(func(context.Context) {
		if err := api.Serve(server, listener.(*net.TCPListener)); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("HTTP has stopped", "error", err)
		}
	})
	s.onClose(func() error {
		if s.draining.Store(true); len(s.roster.Peers()) > 0 {
			time.Sleep(s.options.Drain)
		}
		grace, cancel := context.WithTimeout(context.Background(), shutdownGrace)
		defer cancel()
		if server.Shutdown(grace) != nil {
			return server.Close()
		}
		return nil
	})
}
