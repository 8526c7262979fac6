package run

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/freshetfeed/freshet/topology/internal/broker"
	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/store"
	"github.com/freshetfeed/freshet/topology/internal/task"
	"github.com/freshetfeed/freshet/topology/internal/wait"
)

// Driver runs the tasks of a graph over topics in memory, on its caller's goroutine and with a clock that is moved by hand.
type Driver struct {
	layout *graph.Layout
	shared *task.Shared

	mu        sync.Mutex
	now       time.Time
	logs      map[broker.Partition][]*graph.Message
	positions map[*graph.Plan]map[broker.Partition]broker.Position
	replicas  map[string]*Replica
	followers map[broker.Partition][]*store.Follower
	tasks     []*driven
	stores    []*store.DB // of tasks
}

// driven is a task in a driver.
type driven struct {
	*task.Task
	pending []*graph.Message
	read    []int64 // by source
	held    error
	retryAt time.Time
}

// NewDriver starts a driver. Its clock begins at the present time.
func NewDriver(g *graph.Graph, config Config) (*Driver, error) {
	config = config.withDefaults()
	l, err := config.bind(g)
	if err != nil {
		return nil, err
	}
	d := &Driver{
		layout: l, shared: config.shared(l), now: time.Now().UTC().Truncate(time.Millisecond), logs: map[broker.Partition][]*graph.Message{},
		positions: map[*graph.Plan]map[broker.Partition]broker.Position{}, replicas: map[string]*Replica{},
	}
	for _, p := range l.Plans {
		d.positions[p] = map[broker.Partition]broker.Position{}
		if p.OpenStore != nil {
			_, err = p.OpenStore(context.Background(), "driver")
		}
		if len(p.Copied) > 0 && err == nil {
			if d.replicas[p.Changelog], err = openReplica(p, store.Options{}); err == nil {
				d.replicas[p.Changelog].Ready.Store(true)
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
	for _, p := range d.layout.Plans {
		for partition := range p.Partitions {
			if err := d.startTask(p, partition); err != nil {
				return err
			}
		}
	}
	return d.settle()
}

func (d *Driver) startTask(p *graph.Plan, partition int32) error {
	l, t := d.layout, &driven{}
	var from []task.Progress
	for _, source := range p.Sources {
		at, err := task.ProgressAt(d.positions[p][broker.Partition{Topic: source.Topic, Index: partition}])
		if err != nil {
			return err
		}
		from = append(from, at)
		t.read = append(t.read, at.Next)
	}
	var db *store.DB
	if len(p.Tables) > 0 {
		own, err := d.restore(broker.Partition{Topic: p.Changelog, Index: partition})
		if err != nil {
			return err
		}
		db = own.DB
	}
	copies := map[string]task.Copy{}
	for _, table := range p.Joins {
		joined := broker.Partition{Topic: l.Keeper(table).Changelog, Index: partition}
		follower, err := d.restore(joined)
		if err != nil {
			return err
		}
		d.followers[joined] = append(d.followers[joined], follower)
		copies[table.Name] = task.Copy{DB: follower.DB, Space: l.Space(table)}
	}
	for _, table := range p.Lookups {
		copies[table.Name] = task.Copy{DB: d.replicas[l.Keeper(table).Changelog].DB, Space: l.Space(table)}
	}
	t.Task = task.New(task.Setup{
		Life: context.Background(), Now: func() time.Time { return d.now }, Shared: d.shared, Plan: p, Partition: partition,
		From: from, DB: db, Copies: copies,
	})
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

func follow(f *store.Follower, records []*graph.Message) (err error) {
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

// Advance implements topology.Driver.Advance, which documents it.
func (d *Driver) Advance(by time.Duration) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for until := d.now.Add(by); d.now.Before(until); {
		next := until
		for _, t := range d.tasks {
			if at, set := t.NextTimer(); set && at.After(d.now) && at.Before(next) {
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

// Sync returns the errors that hold partitions. There is never anything to wait for.
func (d *Driver) Sync() error { return d.holds(d.layout.All) }

// CatchUp is Sync for one group.
func (d *Driver) CatchUp(group string) error {
	set, err := d.layout.Only(group)
	if err != nil {
		return err
	}
	return d.holds(set)
}

// Await is Sync for some groups and all that feed them.
func (d *Driver) Await(groups ...string) error {
	set, err := d.layout.Upstream(groups)
	if err != nil {
		return err
	}
	return d.holds(set)
}

// holds returns the errors that hold partitions of some groups.
func (d *Driver) holds(set graph.Set) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, t := range d.tasks {
		if set.Has(t.Plan) && t.held != nil {
			err = errors.Join(err, hold{plan: t.Plan, partition: t.Partition, cause: t.held})
		}
	}
	return err
}

// Close releases the driver's stores.
func (d *Driver) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, r := range d.replicas {
		d.stores = append(d.stores, r.DB)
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
	if d.now.Before(t.retryAt) || d.mustWait(t.Plan) {
		return false, nil
	}
	for i, source := range t.Plan.Sources {
		log := d.logs[broker.Partition{Topic: source.Topic, Index: t.Partition}]
		t.pending = append(t.pending, log[t.read[i]:]...)
		t.read[i] = int64(len(log))
	}
	if t.Plan.Timed {
		gates, err := task.GatesFor(t.Plan, []int32{t.Partition}, d.Committed, d.ends)
		if err != nil {
			return false, err
		}
		t.Offer(gates[t.Partition])
	}
	t.pending, t.held = t.Step(t.pending)
	if task.IsFatal(t.held) {
		return false, t.held
	}
	if t.held != nil {
		t.retryAt = d.now.Add(wait.Retry.Pause(t.Failures))
	}
	e := t.Seal()
	if e == nil {
		return false, nil
	}
	w := task.WritesOf([]*task.Epoch{e}, d.now)
	maps.Copy(d.positions[t.Plan], w.Positions)
	return true, errors.Join(d.append(w.Outputs), d.append(w.Changelog), e.Store(int64(len(d.logs[e.Changelog()]))))
}

// behind reports whether a task has records left to handle.
func (d *Driver) behind(t *driven) bool {
	for i, source := range t.Plan.Sources {
		if t.read[i] < int64(len(d.logs[broker.Partition{Topic: source.Topic, Index: t.Partition}])) {
			return true
		}
	}
	return len(t.pending) > 0
}

// Committed returns a group's progress in every partition of every input.
func (d *Driver) Committed(p *graph.Plan) (all []task.Progress, err error) {
	for _, in := range p.InputPartitions() {
		at, err := task.ProgressAt(d.positions[p][in])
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
	for p, batches := range records {
		old := len(d.logs[p])
		for i, r := range slices.Concat(batches...) {
			d.logs[p] = append(d.logs[p], &graph.Message{
				Topic: p.Topic, Partition: p.Index, Offset: int64(old + i), Timestamp: d.now, Key: r.Key, Value: r.Value, Headers: r.Headers,
			})
		}
		for _, f := range d.followers[p] {
			err = errors.Join(err, follow(f, d.logs[p][old:]))
		}
	}
	return err
}

// Layout implements [Host].
func (d *Driver) Layout() *graph.Layout { return d.layout }

// Replica implements [Host].
func (d *Driver) Replica(topic string) *Replica { return d.replicas[topic] }

// Publish implements [Host].
func (d *Driver) Publish(_ context.Context, records broker.Records) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return errors.Join(d.append(records), d.settle())
}

func (d *Driver) log(p broker.Partition) []*graph.Message {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.logs[p]
}

// End implements [Host].
func (d *Driver) End(_ context.Context, p broker.Partition) (int64, error) {
	return int64(len(d.log(p))), nil
}

// OffsetAt implements [Host].
func (d *Driver) OffsetAt(_ context.Context, p broker.Partition, at time.Time) (int64, error) {
	i, _ := slices.BinarySearchFunc(d.log(p), at, func(m *graph.Message, at time.Time) int { return m.Timestamp.Compare(at) })
	return int64(i), nil
}

// Read implements [Host].
func (d *Driver) Read(_ context.Context, p broker.Partition, from, to int64, visit func(*graph.Message) bool) error {
	log := d.log(p)
	for offset := from; offset < min(to, int64(len(log))); offset++ {
		if !visit(log[offset]) {
			break
		}
	}
	return nil
}

// mustWait reports whether a group that a processor's topology.After options cover has records left to handle.
func (d *Driver) mustWait(p *graph.Plan) bool {
	if len(p.After) == 0 {
		return false
	}
	for _, t := range d.tasks {
		if p.WaitsFor.Has(t.Plan) && d.behind(t) {
			return true
		}
	}
	return false
}
