package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshetfeed/freshet/internal/embedded"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app/control"
	"github.com/freshetfeed/freshet/topology/app/metrics"
	"github.com/freshetfeed/freshet/topology/app/roster"
	"github.com/freshetfeed/freshet/topology/app/web"
)

// Instance is one process that serves a job. It outlasts generations.
type Instance struct {
	// URL is where it listens.
	URL string
	// Key is the service key.
	Key string
	// Ready is closed once the essential features have caught up for the first time.
	Ready chan struct{}

	Options Options
	Log     *slog.Logger
	Metrics *metrics.Metrics
	// Hooks are set in a feature's Start.
	Hooks InstanceHooks
	// LastAudit is the last audit that this instance has made.
	LastAudit atomic.Pointer[Audit]

	// Shared runs the streams that belong to no generation. Board holds the facts that all instances share, and Roster knows
	// those instances. The three are nil until [InstanceHooks.Connected] is called, and in a test driver.
	Shared *topology.Runtime
	Board  *control.Board
	Roster *roster.Roster

	job        Job
	features   []Feature
	kafka      topology.Config
	agreements []Agreement
	background []func(context.Context)
	questions  questions
	sizes      sizes

	live, standby, leaving atomic.Pointer[stack]
	applying               sync.Mutex // orders what is read from the board
	draining               atomic.Bool
	lifetime               lifetime
}

// shutdownGrace is how long requests may take to finish when the instance, or a generation, stops.
const shutdownGrace = 5 * time.Second

func newInstance(job Job, o Options, log *slog.Logger) (*Instance, error) {
	features, err := job.chosen(o)
	if err != nil {
		return nil, err
	}
	in := &Instance{Key: o.APIKey, Ready: make(chan struct{}), Options: o, Log: log, Metrics: metrics.New(), job: job, features: features}
	in.Require(sameFormat(job.Format))
	in.Require(Same("--without is", strings.Join(slices.Compact(slices.Sorted(slices.Values(o.Without))), ",")))
	return in, nil
}

// Start starts an instance and returns once it answers HTTP. ctx bounds only the start.
func Start(ctx context.Context, job Job, o Options, log *slog.Logger) (*Instance, error) {
	in, err := newInstance(job, o, log)
	if err != nil {
		return nil, err
	}
	if err := in.start(ctx); err != nil {
		return nil, errors.Join(err, in.Close())
	}
	return in, nil
}

// Drive is [Start] with the topology in a test driver, no listener, and none of an operator's routes.
func Drive(ctx context.Context, job Job, o Options, log *slog.Logger) (*Instance, *topology.Driver, error) {
	in, err := newInstance(job, o, log)
	if err != nil {
		return nil, nil, err
	}
	if err := in.startFeatures(ctx); err != nil {
		return nil, nil, errors.Join(err, in.Close())
	}
	st := in.newStack(1)
	in.OnClose(st.lifetime.close)
	var driver *topology.Driver
	err = st.open(ctx, func(graph *topology.Topology) (_ host, err error) {
		driver, err = graph.Drive(topology.Config{Namespace: o.Namespace, Partitions: o.Partitions})
		return driver, err
	})
	if err != nil {
		return nil, nil, errors.Join(err, in.Close())
	}
	in.live.Store(st)
	return in, driver, nil
}

// driven reports whether the topology runs in a test driver, where there is no board and no roster.
func (in *Instance) driven() bool { return in.Roster == nil }

// Close lets requests finish, commits what has been handled, and stops the embedded services.
func (in *Instance) Close() error { return in.lifetime.close() }

// OnClose has a function called when the instance closes, after everything that was opened later.
func (in *Instance) OnClose(closer func() error) { in.lifetime.onClose(closer) }

// Go has work run from when the first generation is open until the instance closes. A test driver does not run it.
func (in *Instance) Go(work ...func(ctx context.Context)) {
	in.background = append(in.background, work...)
}

// Has reports whether the instance runs the feature with a name.
func (in *Instance) Has(feature string) bool {
	return slices.ContainsFunc(in.features, func(f Feature) bool { return f.Name == feature })
}

// Live returns the generation that answers requests now, or nil while the instance starts.
func (in *Instance) Live() *Generation {
	if st := in.live.Load(); st != nil {
		return st.root
	}
	return nil
}

// KafkaConfig returns how the instance reaches Kafka, for a feature that runs a topology of its own.
func (in *Instance) KafkaConfig() topology.Config { return in.kafka }

func (in *Instance) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	st := in.live.Load()
	st.requests.Add(1)
	defer st.requests.Add(-1)
	st.root.ServeHTTP(w, r)
}

func (in *Instance) start(ctx context.Context) error {
	if err := in.startFeatures(ctx); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", in.Options.Listen)
	if err != nil {
		return fmt.Errorf("%w (choose another address with --listen)", err)
	}
	in.URL = "http://" + listener.Addr().String()
	in.OnClose(func() error { _ = listener.Close(); return nil }) // Once served, it is closed already.
	if err := in.openKafka(ctx); err != nil {
		return err
	}
	if err := in.join(ctx); err != nil {
		return err
	}
	if in.Options.Generation > in.Board.Plan().Live {
		if err := in.Board.GoLive(ctx, in.Options.Generation, 0); err != nil {
			return err
		}
	}
	if err := in.openLive(ctx); err != nil {
		return err
	}
	in.lifetime.run(in.supervise, in.maintainReadiness, in.lead, in.auditRegularly)
	in.lifetime.run(in.background...)
	in.serve(listener)
	return nil
}

// startFeatures locks the data folder, settles the service key, and calls each feature's Start.
func (in *Instance) startFeatures(ctx context.Context) error {
	unlock, err := openDataDir(in.Options.DataDir, in.job)
	if err != nil {
		return err
	}
	in.OnClose(unlock)
	if in.Key == "" {
		if in.Key, err = generatedKey(in.Options.DataDir); err != nil {
			return err
		}
	}
	for _, f := range in.features {
		if err := in.Metrics.Register(f.Metrics...); err != nil {
			return err
		}
		if f.Start == nil {
			continue
		}
		if err := f.Start(ctx, in); err != nil {
			return err
		}
	}
	return nil
}

// openKafka reaches Kafka and reads the control topic.
func (in *Instance) openKafka(ctx context.Context) error {
	recoveries, err := in.configureKafka()
	if err != nil {
		return err
	}
	graph, err := topology.New(append([]topology.Part{control.Topic, roster.Topic}, in.Hooks.Streams...)...)
	if err != nil {
		return err
	}
	if in.Shared, err = topology.Start(ctx, graph, in.kafka); err != nil {
		return err
	}
	in.OnClose(in.Shared.Close)
	if in.Board, err = control.OpenBoard(ctx, in.Shared, in.job.Format, in.Log); err != nil {
		return err
	}
	in.OnClose(in.Board.Close)
	return in.Board.Recover(ctx, recoveries)
}

// configureKafka starts embedded Kafka unless a real one is named. It returns how often embedded Kafka has been through an
// unclean stop.
func (in *Instance) configureKafka() (recoveries int, err error) {
	o := in.Options
	in.kafka = topology.Config{
		Brokers: o.Kafka, Dir: filepath.Join(o.DataDir, stateDir), Namespace: o.Namespace, Partitions: o.Partitions, Logger: in.Log,
		CacheBytes: o.tableCacheBytes(),
		ViewsOnly:  !slices.Contains(o.Roles, roleProcessors),
	}
	if len(o.Kafka) > 0 {
		in.kafka.Sarama, err = o.secureKafka()
		return 0, err
	}
	kafka, err := embedded.StartKafka(filepath.Join(o.DataDir, kafkaDir))
	if err != nil {
		return 0, err
	}
	in.OnClose(kafka.Close)
	in.kafka.Brokers, in.kafka.Sarama = kafka.Brokers(), kafka.Authenticate
	in.kafka.OwnCluster = true
	if kafka.Recovering {
		in.Log.Info("embedded Kafka cannot go on from its last stop: deriving all state again from the log")
		err = in.kafka.WipeLocal()
	}
	return kafka.Recoveries(), err
}

// serve answers HTTP. Beside other instances it stops only after a balancer has had time to see that it is unready.
func (in *Instance) serve(listener net.Listener) {
	server := &http.Server{
		Handler: in, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(in.Log.Handler(), slog.LevelWarn),
	}
	in.lifetime.run(func(context.Context) {
		if err := web.Serve(server, listener.(*net.TCPListener)); !errors.Is(err, http.ErrServerClosed) {
			in.Log.Error("HTTP has stopped", "error", err)
		}
	})
	in.OnClose(func() error {
		in.draining.Store(true)
		if len(in.Roster.Peers()) > 0 {
			time.Sleep(in.Options.Drain)
		}
		grace, cancel := context.WithTimeout(context.Background(), shutdownGrace)
		defer cancel()
		if server.Shutdown(grace) != nil {
			return server.Close()
		}
		return nil
	})
}
