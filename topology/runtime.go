package topology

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
	"github.com/freshetfeed/freshet/topology/internal/store"
	"github.com/freshetfeed/freshet/topology/internal/wait"
)

// Runtime is one instance of a topology on Kafka. Instances with the same namespace share each group's partitions.
// It rides out failures by itself: a group that cannot go on logs why and keeps trying from what it has committed.
type Runtime struct {
	layout    *layout
	instance  string
	started   time.Time
	client    *broker.Client
	cache     *store.Cache
	topicIDs  map[string]broker.Identity
	limits    broker.Limits
	warning   atomic.Value        // a string; see [Runtime.Warnings]
	replicas  map[string]*replica // by changelog
	held      sync.Map            // the hold of each *worker whose handler keeps failing
	publisher *wait.Merger[broker.Records]
	shift     atomic.Pointer[shift] // nil on standby
	replaying sync.Mutex

	passesMu sync.Mutex
	passes   map[groupSet]*wait.Merger[struct{}] // see await

	life    context.Context
	stop    context.CancelCauseFunc
	running sync.WaitGroup
	closers []func() error // called in reverse, once nothing runs
}

// sharedLines is how many connections to each broker the barriers, joins and clocks of all groups share.
const sharedLines = 8

var errClosed = errors.New("the topology is stopping")

// Start creates the topics that are missing and starts every group and view. It refuses topics of the wrong shape
// and groups whose history is gone. It waits up to 2 minutes for a cluster that is down or still starting, and returns
// before tables are restored: [Runtime.Sync] waits for that. ctx bounds only the start.
func Start(ctx context.Context, t *Topology, config Config) (*Runtime, error) {
	deadline := time.Now().Add(startPatience)
	for attempt := 1; ; attempt++ {
		r, err := startOnce(ctx, t, config)
		if !broker.Unavailable(err) || time.Now().After(deadline) {
			return r, err
		}
		if attempt%10 == 2 { // A busy broker may need more than one attempt to make many topics.
			config.withDefaults().Logger.Warn("waiting for Kafka", "brokers", config.Brokers, "error", err)
		}
		if !wait.Sleep(ctx, wait.Reconnect.Pause(attempt)) {
			return nil, errors.Join(context.Cause(ctx), err)
		}
	}
}

// startPatience covers a cluster that is started together with its clients, on a slow machine.
const startPatience = 2 * time.Minute

func startOnce(ctx context.Context, t *Topology, config Config) (_ *Runtime, err error) {
	l, err := t.bind(config)
	if err != nil {
		return nil, err
	}
	r := &Runtime{layout: l, replicas: map[string]*replica{}, passes: map[groupSet]*wait.Merger[struct{}]{}}
	r.started = time.Now()
	r.life, r.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	defer func() {
		if err != nil {
			_ = r.Close()
		}
	}()
	if err := r.claimDir(); err != nil {
		return nil, err
	}
	r.cache = store.NewCache(l.config.CacheBytes, l.stores())
	r.closers = append(r.closers, r.cache.Close)
	if r.client, err = r.dial(nil); err != nil {
		return nil, err
	}
	r.client.Widen(sharedLines)
	if r.topicIDs, err = r.client.EnsureTopics(ctx, l.topics(), l.name("start", false)); err != nil {
		return nil, err
	}
	if l.config.Vouch != nil {
		if err := l.config.Vouch(ctx, r.identities()); err != nil {
			return nil, err
		}
	}
	for _, p := range l.plans {
		if err := r.prepare(ctx, p); err != nil {
			return nil, fmt.Errorf("%s: %w", p.name, err)
		}
	}
	for _, p := range l.plans {
		r.awaitRestore(p)
	}
	if !l.config.Standby {
		if err := r.GoLive(ctx); err != nil {
			return nil, err
		}
	}
	if err := r.startGroups(ctx, r.life, &r.running, func(g *groupDef) bool { return !g.onlyLive() }); err != nil {
		return nil, err
	}
	publisher, err := r.dial(nil)
	if err != nil {
		return nil, err
	}
	r.pruneCopies(time.Now())
	r.running.Go(r.runPruner)
	r.running.Go(r.runReplicator)
	r.publisher = newPublisher(r.life, publisher)
	return r, nil
}

// Instance returns the name that this instance keeps in its folder.
func (r *Runtime) Instance() string { return r.instance }

// startGroups starts some groups, unless one of them cannot go on from where it stands.
func (r *Runtime) startGroups(ctx, life context.Context, running *sync.WaitGroup, chosen func(*groupDef) bool) error {
	plans := slices.DeleteFunc(slices.Clone(r.layout.plans), func(p *plan) bool { return !chosen(p.groupDef) || r.layout.config.ViewsOnly })
	for _, p := range plans {
		if _, err := r.startingPoints(ctx, p, p.inputPartitions(), p.run.Load()); err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
	}
	for _, p := range plans {
		if err := r.startMember(life, running, p); err != nil {
			return fmt.Errorf("start %s: %w", p.name, err)
		}
	}
	return nil
}

func (r *Runtime) prepare(ctx context.Context, p *plan) error {
	if p.target != nil {
		var lineage []string
		for _, from := range p.sources {
			lineage = append(lineage, r.topicIDs[from.topic].Lineage())
		}
		id, err := p.target(ctx, digest(lineage...))
		if err != nil {
			return err
		}
		p.id += "." + id
	}
	if len(p.copied) > 0 {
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
	dir := r.layout.config.Dir
	if dir == "" {
		return errors.New("topology.Config.Dir must name a folder for local state")
	}
	own := r.layout.config.generationDir(r.layout.config.Generation)
	if len(r.layout.plans) == 0 { // It keeps nothing but the name.
		own = dir
	}
	if err := os.MkdirAll(own, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(own, "lock"))
	if locked, err := lock.TryLock(); err != nil {
		return err
	} else if !locked {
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
	config := r.layout.config.SaramaConfig()
	if adjust != nil {
		adjust(config)
	}
	client, err := broker.Dial(r.layout.config.Brokers, config)
	if err != nil {
		return nil, err
	}
	r.closers, client.Snappy = append(r.closers, client.Close), map[string]bool{}
	client.Limits = &r.limits
	for _, s := range r.layout.streams {
		client.Snappy[r.layout.topic(s)] = s.snappy
	}
	return client, nil
}

// stores counts the local stores of an instance that has every partition.
func (l *layout) stores() (n int) {
	for _, p := range l.plans {
		if len(p.copied) > 0 {
			n++
		}
		if !l.config.ViewsOnly {
			n += int(p.partitions) * (min(len(p.tables), 1) + len(p.joined()))
		}
	}
	return n
}

func digest(parts ...string) string {
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}

func (r *Runtime) bound() *layout { return r.layout }

func (r *Runtime) replica(topic string) *replica { return r.replicas[topic] }

func (r *Runtime) offsetAt(ctx context.Context, p broker.Partition, at time.Time) (int64, error) {
	return promptly(ctx, r, func() (int64, error) { return r.client.OffsetAt(ctx, p, at) })
}

func (r *Runtime) end(ctx context.Context, p broker.Partition) (int64, error) {
	high, err := promptly(ctx, r, func() (map[broker.Partition]int64, error) { return r.client.HighWatermarks(ctx, []broker.Partition{p}) })
	return high[p], err
}

func (r *Runtime) read(ctx context.Context, p broker.Partition, from, to int64, visit func(*message) bool) error {
	ends, err := r.client.Ends(ctx, []broker.Partition{p})
	if err != nil {
		return err
	}
	return r.client.Read(ctx, p, from, min(to, ends[p]), func(batch *sarama.RecordBatch, record *sarama.Record) bool {
		at := batch.FirstTimestamp.Add(record.TimestampDelta)
		if batch.LogAppendTime {
			at = batch.MaxTimestamp
		}
		return visit(&message{
			Topic: p.Topic, Partition: p.Index, Offset: batch.FirstOffset + record.OffsetDelta, Timestamp: at,
			Key: record.Key, Value: record.Value, Headers: record.Headers,
		})
	})
}
