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
// A tenure is a stretch of time in which every write to a slot has been executed in one run of one server.
//
//  1. A fill opens a tenure if the slot has none for the run of its server. Its mark names the tenure.
//  2. After each batch, and before its offsets are committed, a sink reads the present tenures. It closes each one whose run has
//     not taken all of the batch's writes to the slot. Then it goes on, whatever Redis has done.
//  3. A read believes a mark only if it names the present tenure and comes from that tenure's run.
//  4. A sync reads the present tenures once the sinks have passed it.
//
// Suppose that instance X still pushes to a deposed master A, while instance Y fills a timeline on its successor B. The fill
// opens a tenure for B. If X checked a batch before that, then the batch's entries existed before the fill began, and the fill
// has them. If X checks it afterwards, it finds that A is not the tenure's run, and closes the tenure. Y learns of that no later
// than in the sync that covers the batch, and reads the search index.

// TenureTopic is <namespace>.epochs, after an earlier name for tenures. Its keys are hash slots.
var TenureTopic = topology.NewStream("epochs", topology.JSON[tenure](), topology.External(), topology.Compacted(), topology.Partitions(1))

// tenure is the state of one slot. Its id and its run are empty while the slot has no open tenure.
type tenure struct {
	Version int    `json:"version"`
	ID      string `json:"id,omitempty"`
	Run     string `json:"run,omitempty"`
}

func (t tenure) open() bool { return t.Run != "" }

// unreadable stands for a record that this release cannot read. No server has its run, so reads miss and writes close it.
var unreadable = tenure{Run: "unreadable"}

// Tenures is this instance's copy of the present tenures. It is safe for concurrent use.
type Tenures struct {
	runtime *topology.Runtime // nil if no other process shares the tenures
	log     *slog.Logger

	mu     sync.RWMutex
	bySlot map[int]tenure
	next   int64 // the first offset that has not been applied

	stop    context.CancelFunc
	running sync.WaitGroup
}

// localTenures returns tenures that live and end with this process.
func localTenures() *Tenures { return &Tenures{bySlot: map[int]tenure{}, log: slog.Default()} }

// FollowTenures reads [TenureTopic], and follows it until it is closed.
func FollowTenures(ctx context.Context, runtime *topology.Runtime, log *slog.Logger) (*Tenures, error) {
	t := &Tenures{runtime: runtime, log: log, bySlot: map[int]tenure{}}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	t.stop = stop
	t.running.Go(func() { _ = TenureTopic.Follow(life, runtime, 0, t.apply) })
	if err := t.refresh(ctx); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

// Close stops following the topic.
func (t *Tenures) Close() error {
	t.stop()
	t.running.Wait()
	return nil
}

func (t *Tenures) apply(r topology.Record[tenure], err error) {
	if err != nil || r.Value.Version != 1 {
		r.Value = unreadable
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.next = r.Offset + 1
	if slot, err := strconv.Atoi(r.Key); err == nil {
		t.bySlot[slot] = r.Value
	}
}

func (t *Tenures) of(slot int) tenure {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.bySlot[slot]
}

func (t *Tenures) position() int64 {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.next
}

// refresh returns once this copy has every change that was made before the call.
func (t *Tenures) refresh(ctx context.Context) error {
	if t.runtime == nil {
		return nil
	}
	applied := t.position()
	end, err := TenureTopic.End(ctx, t.runtime, "")
	if err != nil {
		return fmt.Errorf("read the cache's tenures: %w", err)
	}
	if end < applied {
		return errors.New("the topic of the cache's tenures has lost records: restart this instance")
	}
	for t.position() < end {
		if !topology.Sleep(ctx, time.Millisecond) {
			return fmt.Errorf("read the cache's tenures: %w", context.Cause(ctx))
		}
	}
	return nil
}

// publish changes some slots for all instances, and returns once this copy shows it.
func (t *Tenures) publish(ctx context.Context, changes map[int]tenure) error {
	if len(changes) == 0 {
		return nil
	}
	records := make([]topology.Record[tenure], 0, len(changes))
	for slot, changed := range changes {
		changed.Version = 1
		records = append(records, topology.Record[tenure]{Key: strconv.Itoa(slot), Value: changed})
	}
	if t.runtime == nil {
		for _, r := range records {
			t.apply(r, nil)
		}
		return nil
	}
	if err := TenureTopic.Publish(ctx, t.runtime, records...); err != nil {
		return fmt.Errorf("write the cache's tenures: %w", err)
	}
	return t.refresh(ctx)
}

// openFor gives each of some slots a tenure for a run, unless it has one. It passes over empty runs.
func (t *Tenures) openFor(ctx context.Context, runs map[int]string) error {
	if err := t.refresh(ctx); err != nil {
		return err
	}
	opened := map[int]tenure{}
	for slot, run := range runs {
		if run != "" && t.of(slot).Run != run {
			opened[slot] = tenure{ID: rand.Text()[:12], Run: run}
		}
	}
	return t.publish(ctx, opened)
}

// closeUnless closes the tenure of each of some slots, unless it is that of a run. cause says why, for the log.
func (t *Tenures) closeUnless(ctx context.Context, runs map[int]string, cause error) error {
	if err := t.refresh(ctx); err != nil {
		return err
	}
	closed := map[int]tenure{}
	for slot, run := range runs {
		present := t.of(slot)
		if present.open() && present.Run != run {
			closed[slot] = tenure{}
		}
	}
	if len(closed) > 0 {
		t.log.Warn("Redis has missed writes, so reads do without what it holds until that is filled again", "slots", len(closed), "cause", cause)
	}
	return t.publish(ctx, closed)
}

// UseTenures has the cache agree with other processes. It must be called before the cache is used.
func (t *Timelines) UseTenures(tenures *Tenures) { t.tenures = tenures }

// Refresh returns once this instance's reads believe no mark that a sink had given up before the call.
func (t *Timelines) Refresh(ctx context.Context) error { return t.tenures.refresh(ctx) }

// Invalidate closes every tenure. A sink calls it before it gives up a record without knowing which keys it was for.
func (t *Timelines) Invalidate(ctx context.Context) error {
	none := make(map[int]string, clusterSlots)
	for slot := range clusterSlots {
		none[slot] = ""
	}
	return t.tenures.closeUnless(ctx, none, errors.New("a record has gone to the dead-letter queue"))
}
