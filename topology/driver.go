package topology

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/freshetfeed/freshet/topology/internal/broker"
	"github.com/freshetfeed/freshet/topology/internal/store"
	"github.com/freshetfeed/freshet/topology/internal/wait"
)

// Driver runs a topology in memory, for tests. It has real partitions, codecs, state, timers and error handling, but
// no broker and no goroutines: a call returns when everything that follows from it has happened. Its clock stands
// still until [Driver.Advance] moves it.
//
// It cannot show what happens when a commit is cut short. That is the same for every processor, and this package's
// own tests cover it on real brokers.
type Driver struct {
	layout *layout

	mu        sync.Mutex
	now       time.Time
	logs      map[broker.Partition][]*message
	positions map[*plan]map[broker.Partition]broker.Position
	replicas  map[string]*replica
	followers map[broker.Partition][]*store.Follower
	tasks     []*driven
	stores    []*store.DB // of tasks
}

// driven is a task in a driver.
type driven struct {
	*task
	pending []*message
	read    []int64 // by source
	held    error
	retryAt time.Time
}

// NewDriver starts a topology of the given parts with 4 partitions. The clock starts at the present time.
func NewDriver(parts ...Part) (*Driver, error) {
	t, _ := New(parts...)
	return t.Drive(Config{})
}

// Drive is [NewDriver] for a topology that is already built, or for another number of partitions.
func (t *Topology) Drive(config Config) (*Driver, error) {
	l, err := t.bind(config)
	if err != nil {
		return nil, err
	}
	d := &Driver{
		layout: l, now: time.Now().UTC().Truncate(time.Millisecond), logs: map[broker.Partition][]*message{},
		positions: map[*plan]map[broker.Partition]broker.Position{}, replicas: map[string]*replica{},
	}
	for _, p := range l.plans {
		d.positions[p] = map[broker.Partition]broker.Position{}
		if p.target != nil {
			_, err = p.target(context.Background(), "driver")
		}
		if len(p.copied) > 0 && err == nil {
			if d.replicas[p.changelog], err = openReplica(p, store.Options{}); err == nil {
				d.replicas[p.changelog].ready.Store(true)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return d, d.Restart()
}

// Restart drops every task's memory and local state and restores them from the changelogs, as a new owner would.
func (d *Driver) Restart() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.closeTasks(); err != nil {
		return err
	}
	for topic, r := range d.replicas {
		for p, f := range r.byPartition(topic) {
			d.followers[p] = append(d.followers[p], f)
		}
	}
	for _, p := range d.layout.plans {
		for partition := range p.partitions {
			if err := d.startTask(p, partition); err != nil {
				return err
			}
		}
	}
	return d.settle()
}

func (d *Driver) startTask(p *plan, partition int32) error {
	l, t := d.layout, &driven{}
	var from []progress
	for _, source := range p.sources {
		at, err := progressAt(d.positions[p][broker.Partition{Topic: source.topic, Index: partition}])
		if err != nil {
			return err
		}
		from, t.read = append(from, at), append(t.read, at.next)
	}
	var db *store.DB
	if len(p.tables) > 0 {
		own, err := d.restore(broker.Partition{Topic: p.changelog, Index: partition})
		if err != nil {
			return err
		}
		db = own.DB
	}
	t.task = newTask(context.Background(), p, partition, db, from, func() time.Time { return d.now })
	t.copies = map[string]tableCopy{}
	for _, table := range p.joins {
		joined := broker.Partition{Topic: l.keeper(table).changelog, Index: partition}
		follower, err := d.restore(joined)
		if err != nil {
			return err
		}
		d.followers[joined], t.copies[table.name] = append(d.followers[joined], follower), tableCopy{follower.DB, l.space(table)}
	}
	for _, table := range p.lookups {
		t.copies[table.name] = tableCopy{d.replicas[l.keeper(table).changelog].db, l.space(table)}
	}
	d.tasks = append(d.tasks, t)
	return nil
}

func (d *Driver) restore(p broker.Partition) (*store.Follower, error) {
	db, err := store.Open(store.Options{})
	if err != nil {
		return nil, err
	}
	d.stores = append(d.stores, db)
	follower, err := db.Follow(p.Index, func(string) bool { return true }, false)
	if err != nil {
		return nil, err
	}
	return follower, follow(follower, d.logs[p])
}

func follow(f *store.Follower, records []*message) (err error) {
	for _, m := range records {
		err = errors.Join(err, f.Set(string(m.Key), m.Value), f.SetOffset(m.Offset))
	}
	return errors.Join(err, f.MarkRecovered())
}

// Now returns the driver's clock.
func (d *Driver) Now() time.Time {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.now
}

// Advance moves the clock. Processing-time timers fire at their own times on the way, held records are tried again,
// and inputs that have been silent for long enough become idle.
func (d *Driver) Advance(by time.Duration) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for until := d.now.Add(by); d.now.Before(until); {
		next := until
		for _, t := range d.tasks {
			if at := time.UnixMicro(min(t.clocks[ProcessingTime].next, until.UnixMicro())).UTC(); at.After(d.now) && at.Before(next) {
				next = at
			}
		}
		d.now = next
		if err := d.settle(); err != nil {
			return err
		}
	}
	return nil
}

// Sync implements [Host]. There is never anything to wait for, so it reports the errors that hold partitions.
func (d *Driver) Sync(context.Context) error { return d.holds(d.layout.all) }

// SyncForeground implements [Host].
func (d *Driver) SyncForeground(ctx context.Context) error { return d.Sync(ctx) }

// CatchUp implements [Host].
func (d *Driver) CatchUp(_ context.Context, group string) error {
	set, err := d.layout.only(group)
	if err != nil {
		return err
	}
	return d.holds(set)
}

// Await implements [Host].
func (d *Driver) Await(_ context.Context, groups ...string) error {
	set, err := d.layout.upstream(groups)
	if err != nil {
		return err
	}
	return d.holds(set)
}

// holds returns the errors that hold partitions of some groups.
func (d *Driver) holds(set groupSet) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, t := range d.tasks {
		if set.has(t.plan) && t.held != nil {
			err = errors.Join(err, hold{plan: t.plan, partition: t.partition, cause: t.held})
		}
	}
	return err
}

// Ping implements [Host].
func (d *Driver) Ping(context.Context) error { return nil }

// Close releases the driver's stores.
func (d *Driver) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, r := range d.replicas {
		d.stores = append(d.stores, r.db)
	}
	d.replicas = nil
	return d.closeTasks()
}

func (d *Driver) closeTasks() (err error) {
	for _, f := range slices.Concat(slices.Collect(maps.Values(d.followers))...) {
		err = errors.Join(err, f.Close())
	}
	for _, db := range d.stores {
		err = errors.Join(err, db.Close())
	}
	d.tasks, d.stores, d.followers = nil, nil, map[broker.Partition][]*store.Follower{}
	return err
}

// settle runs every task until none has anything left to do.
func (d *Driver) settle() error {
	for busy := true; busy; {
		busy = false
		for _, t := range d.tasks {
			worked, err := d.turn(t)
			if err != nil {
				return err
			}
			busy = busy || worked
		}
	}
	return nil
}

func (d *Driver) turn(t *driven) (worked bool, err error) {
	if d.now.Before(t.retryAt) || d.mustWait(t.plan) {
		return false, nil
	}
	for i, source := range t.plan.sources {
		log := d.logs[broker.Partition{Topic: source.topic, Index: t.partition}]
		t.pending, t.read[i] = append(t.pending, log[t.read[i]:]...), int64(len(log))
	}
	if t.plan.timed {
		gates, err := t.plan.gates([]int32{t.partition}, d.committed, d.ends)
		if err != nil {
			return false, err
		}
		t.offer(gates[t.partition])
	}
	if t.pending, t.held = t.step(t.pending); errors.As(t.held, new(fatal)) {
		return false, t.held
	} else if t.held != nil {
		t.retryAt = d.now.Add(wait.Retry.Pause(t.failures))
	}
	e := t.seal()
	if e == nil {
		return false, nil
	}
	w := writesOf([]*epoch{e}, d.now)
	maps.Copy(d.positions[t.plan], w.positions)
	return true, errors.Join(d.append(w.outputs), d.append(w.changelog), e.store(int64(len(d.logs[e.changelog()]))))
}

// behind reports whether a task has records left to handle.
func (d *Driver) behind(t *driven) bool {
	for i, source := range t.plan.sources {
		if t.read[i] < int64(len(d.logs[broker.Partition{Topic: source.topic, Index: t.partition}])) {
			return true
		}
	}
	return len(t.pending) > 0
}

func (d *Driver) committed(p *plan) (all []progress, err error) {
	for _, in := range p.inputPartitions() {
		at, err := progressAt(d.positions[p][in])
		if err != nil {
			return nil, err
		}
		all = append(all, at)
	}
	return all, nil
}

func (d *Driver) ends(partitions []broker.Partition) (map[broker.Partition]int64, error) {
	ends := map[broker.Partition]int64{}
	for _, p := range partitions {
		ends[p] = int64(len(d.logs[p]))
	}
	return ends, nil
}

func (d *Driver) append(records broker.Records) (err error) {
	for p, runs := range records {
		old := len(d.logs[p])
		for i, r := range slices.Concat(runs...) {
			d.logs[p] = append(d.logs[p], &message{
				Topic: p.Topic, Partition: p.Index, Offset: int64(old + i), Timestamp: d.now, Key: r.Key, Value: r.Value, Headers: r.Headers,
			})
		}
		for _, f := range d.followers[p] {
			err = errors.Join(err, follow(f, d.logs[p][old:]))
		}
	}
	return err
}

func (d *Driver) bound() *layout { return d.layout }

func (d *Driver) replica(topic string) *replica { return d.replicas[topic] }

func (d *Driver) publish(_ context.Context, records broker.Records) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return errors.Join(d.append(records), d.settle())
}

func (d *Driver) log(p broker.Partition) []*message {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.logs[p]
}

func (d *Driver) end(_ context.Context, p broker.Partition) (int64, error) {
	return int64(len(d.log(p))), nil
}

func (d *Driver) offsetAt(_ context.Context, p broker.Partition, at time.Time) (int64, error) {
	i, _ := slices.BinarySearchFunc(d.log(p), at, func(m *message, at time.Time) int { return m.Timestamp.Compare(at) })
	return int64(i), nil
}

func (d *Driver) read(_ context.Context, p broker.Partition, from, to int64, visit func(*message) bool) error {
	log := d.log(p)
	for offset := from; offset < min(to, int64(len(log))); offset++ {
		if !visit(log[offset]) {
			break
		}
	}
	return nil
}
