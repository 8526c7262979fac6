package cache

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"github.com/freshetfeed/freshet/topology"
)

// Redis cannot say whether it has had every write. It may have refused some, or lost them in a failover, or another server may
// have taken them. So the instances agree through Kafka on which server to believe, for each hash slot.
//
// An epoch is a stretch of time in which every write to a slot has been executed in one run of one server.
//
//  1. A fill opens an epoch if the slot has none for the run of its server. Its mark names the epoch.
//  2. After each batch, and before its offsets are committed, a sink reads the present epochs. It closes each one whose run has
//     not taken all of the batch's writes to the slot. Then it goes on, whatever Redis has done.
//  3. A read believes a mark only if it names the present epoch and comes from that epoch's run.
//  4. A sync reads the present epochs once the sinks have passed it.
//
// Suppose that instance X still pushes to a deposed master A, while instance Y fills a timeline on its successor B. The fill
// opens an epoch for B. If X checked a batch before that, then the batch's entries existed before the fill began, and the fill
// has them. If X checks it afterwards, it finds that A is not the epoch's run, and closes the epoch. Y learns of that no later
// than in the sync that covers the batch, and reads the search index.

// EpochTopic is <namespace>.epochs. Its keys are hash slots.
var EpochTopic = topology.NewStream("epochs", topology.JSON[epoch](), topology.External(), topology.Compacted(), topology.Partitions(1))

// epoch is the state of one slot. Its id and its run are empty while the slot has no open epoch.
type epoch struct {
	Version int    `json:"version"`
	ID      string `json:"id,omitempty"`
	Run     string `json:"run,omitempty"`
}

func (e epoch) open() bool { return e.Run != "" }

// unreadable stands for a record that this release cannot read. No server has its run, so reads miss and writes close it.
var unreadable = epoch{Run: "unreadable"}

// Epochs is this instance's copy of the present epochs. It is safe for concurrent use.
type Epochs struct {
	runtime *topology.Runtime // nil if no other process shares the epochs
	log     *slog.Logger

	mu     sync.RWMutex
	bySlot map[int]epoch
	next   int64 // the first offset that has not been applied

	stop    context.CancelFunc
	running sync.WaitGroup
}

// localEpochs returns epochs that live and end with this process.
func localEpochs() *Epochs { return &Epochs{bySlot: map[int]epoch{}, log: slog.Default()} }

// FollowEpochs reads [EpochTopic], and follows it until it is closed.
func FollowEpochs(ctx context.Context, runtime *topology.Runtime, log *slog.Logger) (*Epochs, error) {
	e := &Epochs{runtime: runtime, log: log, bySlot: map[int]epoch{}}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	e.stop = stop
	e.running.Go(func() { _ = EpochTopic.Follow(life, runtime, 0, e.apply) })
	if err := e.refresh(ctx); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

// Close stops following the topic.
func (e *Epochs) Close() error {
	e.stop()
	e.running.Wait()
	return nil
}

func (e *Epochs) apply(r topology.Record[epoch], err error) {
	if err != nil || r.Value.Version != 1 {
		r.Value = unreadable
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.next = r.Offset + 1
	if slot, err := strconv.Atoi(r.Key); err == nil {
		e.bySlot[slot] = r.Value
	}
}

func (e *Epochs) of(slot int) epoch {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.bySlot[slot]
}

func (e *Epochs) position() int64 {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.next
}

// refresh returns once this copy has every change that was made before the call.
func (e *Epochs) refresh(ctx context.Context) error {
	if e.runtime == nil {
		return nil
	}
	applied := e.position()
	end, err := EpochTopic.End(ctx, e.runtime, "")
	if err != nil {
		return fmt.Errorf("read the cache's epochs: %w", err)
	}
	if end < applied {
		return errors.New("the topic of the cache's epochs has lost records: restart this instance")
	}
	for e.position() < end {
		if !topology.Sleep(ctx, time.Millisecond) {
			return fmt.Errorf("read the cache's epochs: %w", context.Cause(ctx))
		}
	}
	return nil
}

// publish changes some slots for all instances, and returns once this copy shows it.
func (e *Epochs) publish(ctx context.Context, changes map[int]epoch) error {
	if len(changes) == 0 {
		return nil
	}
	records := make([]topology.Record[epoch], 0, len(changes))
	for slot, changed := range changes {
		changed.Version = 1
		records = append(records, topology.Record[epoch]{Key: strconv.Itoa(slot), Value: changed})
	}
	if e.runtime == nil {
		for _, r := range records {
			e.apply(r, nil)
		}
		return nil
	}
	if err := EpochTopic.Publish(ctx, e.runtime, records...); err != nil {
		return fmt.Errorf("write the cache's epochs: %w", err)
	}
	return e.refresh(ctx)
}

// openFor gives each of some slots an epoch for a run, unless it has one. It passes over empty runs.
func (e *Epochs) openFor(ctx context.Context, runs map[int]string) error {
	if err := e.refresh(ctx); err != nil {
		return err
	}
	opened := map[int]epoch{}
	for slot, run := range runs {
		if run != "" && e.of(slot).Run != run {
			opened[slot] = epoch{ID: rand.Text()[:12], Run: run}
		}
	}
	return e.publish(ctx, opened)
}

// closeUnless closes the epoch of each of some slots, unless it is that of a run. cause says why, for the log.
func (e *Epochs) closeUnless(ctx context.Context, runs map[int]string, cause error) error {
	if err := e.refresh(ctx); err != nil {
		return err
	}
	closed := map[int]epoch{}
	for slot, run := range runs {
		present := e.of(slot)
		if present.open() && present.Run != run {
			closed[slot] = epoch{}
		}
	}
	if len(closed) > 0 {
		e.log.Warn("Redis has missed writes, so reads do without what it holds until that is filled again", "slots", len(closed), "cause", cause)
	}
	return e.publish(ctx, closed)
}

// UseEpochs has the cache agree with other processes. It must be called before the cache is used.
func (t *Timelines) UseEpochs(epochs *Epochs) { t.epochs = epochs }

// Refresh returns once this instance's reads believe no mark that a sink had given up before the call.
func (t *Timelines) Refresh(ctx context.Context) error { return t.epochs.refresh(ctx) }

// Invalidate closes every epoch. A sink calls it before it gives up a record without knowing which keys it was for.
func (t *Timelines) Invalidate(ctx context.Context) error {
	none := make(map[int]string, clusterSlots)
	for slot := range clusterSlots {
		none[slot] = ""
	}
	return t.epochs.closeUnless(ctx, none, errors.New("a record has gone to the dead-letter queue"))
}
