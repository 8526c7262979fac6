package run

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
	"github.com/gofrs/flock"

	"github.com/freshetfeed/freshet/topology/internal/broker"
	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/store"
	"github.com/freshetfeed/freshet/topology/internal/task"
	"github.com/freshetfeed/freshet/topology/internal/wait"
)

// Runtime is one instance of a topology on Kafka. Instances with the same namespace share each group's partitions.
// It rides out failures by itself: a group that cannot go on logs why and keeps trying from what it has committed.
type Runtime struct {
	config    Config
	layout    *graph.Layout
	groups    []groupState // by the plan's index
	tasks     *task.Shared
	instance  string
	started   time.Time
	client    *broker.Client
	cache     *store.Cache
	topicIDs  map[string]broker.Identity
	limits    broker.Limits
	warning   atomic.Value        // a string; see [Runtime.Warnings]
	replicas  map[string]*Replica // by changelog
	held      sync.Map            // the hold of each *worker whose handler keeps failing
	publisher *wait.Merger[broker.Records]
	live      atomic.Pointer[liveGroups] // nil on standby
	replaying sync.Mutex

	passesMu sync.Mutex
	passes   map[graph.Set]*wait.Merger[struct{}] // see await

	life    context.Context
	stop    context.CancelCauseFunc
	running sync.WaitGroup
	closers []func() error // called in reverse, once nothing runs
}

// groupState is what a runtime knows of one group beyond its plan.
type groupState struct {
	member    atomic.Pointer[member] // nil unless this instance runs the group
	reset     atomic.Int64           // the reset number that is wanted; see [Runtime.Rerun]
	resetting sync.Mutex             // orders a reset and the readiness of views
	awaited   atomic.Int32           // how many passes wait for it
}

func (r *Runtime) stateOf(p *graph.Plan) *groupState { return &r.groups[p.Index] }

// sharedConnections is how many connections to each broker the barriers, joins and clocks of all groups share.
const sharedConnections = 8

var errClosed = errors.New("the topology is stopping")

// Start implements topology.Start, which documents it.
func Start(ctx context.Context, g *graph.Graph, config Config) (*Runtime, error) {
	config = config.withDefaults()
	deadline := time.Now().Add(startTimeout)
	for attempt := 1; ; attempt++ {
		r, err := startOnce(ctx, g, config)
		if !broker.Unavailable(err) || time.Now().After(deadline) {
			return r, err
		}
		if attempt%10 == 2 { // A busy broker may need more than one attempt to make many topics.
			config.Logger.Warn("waiting for Kafka", "brokers", config.Brokers, "error", err)
		}
		if !wait.Sleep(ctx, wait.Reconnect.Pause(attempt)) {
			return nil, errors.Join(context.Cause(ctx), err)
		}
	}
}

// startTimeout covers a cluster that is started together with its clients, on a slow machine.
const startTimeout = 2 * time.Minute

func startOnce(ctx context.Context, g *graph.Graph, config Config) (_ *Runtime, err error) {
	l, err := config.bind(g)
	if err != nil {
		return nil, err
	}
	r := &Runtime{config: config, layout: l, tasks: config.shared(l), replicas: map[string]*Replica{}, passes: map[graph.Set]*wait.Merger[struct{}]{}}
	r.started = time.Now()
	r.groups = make([]groupState, len(l.Plans))
	for _, p := range l.Plans {
		r.stateOf(p).reset.Store(int64(config.Runs[p.Name]))
	}
	r.life, r.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	defer func() {
		if err != nil {
			_ = r.Close()
		}
	}()
	if err := r.claimDir(); err != nil {
		return nil, err
	}
	r.cache = store.NewCache(config.CacheBytes, r.countStores())
	r.closers = append(r.closers, r.cache.Close)
	if r.client, err = r.dial(nil); err != nil {
		return nil, err
	}
	r.client.Widen(sharedConnections)
	if r.topicIDs, err = r.client.EnsureTopics(ctx, r.topics(), l.Name("start", false)); err != nil {
		return nil, err
	}
	if config.Vouch != nil {
		if err := config.Vouch(ctx, r.identities()); err != nil {
			return nil, err
		}
	}
	for _, p := range l.Plans {
		if err := r.prepare(ctx, p); err != nil {
			return nil, fmt.Errorf("%s: %w", p.Name, err)
		}
	}
	for _, p := range l.Plans {
		r.awaitRestore(p)
	}
	if !config.Standby {
		if err := r.GoLive(ctx); err != nil {
			return nil, err
		}
	}
	if err := r.startGroups(ctx, r.life, &r.running, func(g *graph.Group) bool { return !g.OnlyLive() }); err != nil {
		return nil, err
	}
	publisher, err := r.dial(nil)
	if err != nil {
		return nil, err
	}
	r.PruneCopies(time.Now())
	r.running.Go(r.runPruner)
	r.running.Go(r.runReplicator)
	r.publisher = newPublisher(r.life, publisher)
	return r, nil
}

// Instance returns the name that this instance keeps in its folder.
func (r *Runtime) Instance() string { return r.instance }

// startGroups starts some groups, unless one of them cannot go on from where it stands.
func (r *Runtime) startGroups(ctx, life context.Context, running *sync.WaitGroup, chosen func(*graph.Group) bool) error {
	plans := slices.DeleteFunc(slices.Clone(r.layout.Plans), func(p *graph.Plan) bool { return !chosen(p.Group) || r.config.ViewsOnly })
	for _, p := range plans {
		if _, err := r.startingPoints(ctx, p, p.InputPartitions(), r.stateOf(p).reset.Load()); err != nil {
			return fmt.Errorf("%s: %w", p.Name, err)
		}
	}
	for _, p := range plans {
		if err := r.startMember(life, running, p); err != nil {
			return fmt.Errorf("start %s: %w", p.Name, err)
		}
	}
	return nil
}

func (r *Runtime) prepare(ctx context.Context, p *graph.Plan) error {
	if p.OpenStore != nil {
		var lineage []string
		for _, from := range p.Sources {
			lineage = append(lineage, r.topicIDs[from.Topic].Lineage())
		}
		id, err := p.OpenStore(ctx, digest(lineage...))
		if err != nil {
			return err
		}
		p.ID += "." + id
	}
	if len(p.Copied) > 0 {
		return r.startView(p)
	}
	return nil
}

// Close commits what has been handled, hands this instance's partitions over, and releases its folder.
func (r *Runtime) Close() error {
	r.stop(errClosed)
	r.Retire()
	r.running.Wait()
	var errs []error
	for _, closer := range slices.Backward(r.closers) {
		errs = append(errs, closer())
	}
	r.closers = nil
	// These come last, because only the closing of its client ends a request to a broker that has gone silent.
	if r.publisher != nil {
		r.publisher.Wait()
	}
	r.passesMu.Lock()
	all := slices.Collect(maps.Values(r.passes))
	r.passesMu.Unlock()
	for _, passes := range all {
		passes.Wait()
	}
	return errors.Join(errs...)
}

// claimDir locks the folder and reads the instance's name from it. The name is the static member id and part of the
// transactional ids, so an instance that restarts takes up its partitions, and aborts what it left open, at once.
func (r *Runtime) claimDir() error {
	dir := r.config.Dir
	if dir == "" {
		return errors.New("topology.Config.Dir must name a folder for local state")
	}
	own := r.config.generationDir(r.config.Generation)
	if len(r.layout.Plans) == 0 { // It keeps nothing but the name.
		own = dir
	}
	if err := os.MkdirAll(own, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(own, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return err
	}
	if !locked {
		return fmt.Errorf("%s is in use by another instance: give each its own folder", dir)
	}
	r.closers = append(r.closers, lock.Close)
	file := filepath.Join(dir, "instance")
	name, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(name) == 0 {
		name = []byte(strings.ToLower(rand.Text()))
		err = os.WriteFile(file, name, 0o600)
	}
	r.instance = string(name)
	return err
}

// dial opens a client that lives as long as the runtime.
func (r *Runtime) dial(adjust func(*sarama.Config)) (*broker.Client, error) {
	config := r.config.SaramaConfig()
	if adjust != nil {
		adjust(config)
	}
	client, err := broker.Dial(r.config.Brokers, config)
	if err != nil {
		return nil, err
	}
	r.closers = append(r.closers, client.Close)
	client.Snappy = map[string]bool{}
	client.Limits = &r.limits
	for _, s := range r.layout.Streams {
		client.Snappy[r.layout.Topic(s)] = s.Snappy
	}
	return client, nil
}

// countStores counts the local stores of an instance that has every partition.
func (r *Runtime) countStores() (n int) {
	for _, p := range r.layout.Plans {
		if len(p.Copied) > 0 {
			n++
		}
		if !r.config.ViewsOnly {
			n += int(p.Partitions) * (min(len(p.Tables), 1) + len(p.Joined()))
		}
	}
	return n
}

func digest(parts ...string) string {
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}

// Layout implements [Host].
func (r *Runtime) Layout() *graph.Layout { return r.layout }

// Replica implements [Host].
func (r *Runtime) Replica(topic string) *Replica { return r.replicas[topic] }

// OffsetAt implements [Host].
func (r *Runtime) OffsetAt(ctx context.Context, p broker.Partition, at time.Time) (int64, error) {
	return interruptible(ctx, r, func() (int64, error) { return r.client.OffsetAt(ctx, p, at) })
}

// End implements [Host].
func (r *Runtime) End(ctx context.Context, p broker.Partition) (int64, error) {
	high, err := interruptible(ctx, r, func() (map[broker.Partition]int64, error) { return r.client.HighWatermarks(ctx, []broker.Partition{p}) })
	return high[p], err
}

// Read implements [Host].
func (r *Runtime) Read(ctx context.Context, p broker.Partition, from, to int64, visit func(*graph.Message) bool) error {
	ends, err := r.client.Ends(ctx, []broker.Partition{p})
	if err != nil {
		return err
	}
	return r.client.Read(ctx, p, from, min(to, ends[p]), func(batch *sarama.RecordBatch, record *sarama.Record) bool {
		at := batch.FirstTimestamp.Add(record.TimestampDelta)
		if batch.LogAppendTime {
			at = batch.MaxTimestamp
		}
		return visit(&graph.Message{
			Topic: p.Topic, Partition: p.Index, Offset: batch.FirstOffset + record.OffsetDelta, Timestamp: at,
			Key: record.Key, Value: record.Value, Headers: record.Headers,
		})
	})
}

// topics returns the topology's topics. On its own cluster, nobody else is there to create a borrowed one.
func (r *Runtime) topics() []broker.Topic {
	topics := r.layout.Topics()
	for i := range topics {
		if topics[i].Borrowed && r.config.OwnCluster {
			topics[i].Borrowed, topics[i].Retention = false, 0
		}
	}
	return topics
}
