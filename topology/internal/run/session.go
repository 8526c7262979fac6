package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"

	"github.com/freshetfeed/freshet/topology/internal/broker"
	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/store"
	"github.com/freshetfeed/freshet/topology/internal/task"
	"github.com/freshetfeed/freshet/topology/internal/wait"
)

// session is a member's work in one generation of its group. It lets goka restore and follow the tables, and runs a
// worker for each partition, a committer, a watchdog and, for event time, a reader of watermarks. If any of
// them fails the session ends, and the next starts from what Kafka has committed.
type session struct {
	*member
	gokaHandler sarama.ConsumerGroupHandler
	writer      *broker.Writer
	fail        context.CancelCauseFunc

	reset    int64       // the reset number that is wanted; see [Runtime.Rerun]
	started  atomic.Bool // the workers run
	identity broker.Member
	claimed  []broker.Partition
	life     context.Context
	restored bool // goka's Setup has been called
	workers  map[int32]*worker
	running  sync.WaitGroup

	asked [task.Urgencies]chan struct{} // for a commit
	idle  chan struct{}                 // closed once no worker adds to its epoch any more
}

var errStaleAssignment = errors.New("the group's assignment predates this member's inputs")

// Setup implements [sarama.ConsumerGroupHandler].
func (s *session) Setup(group sarama.ConsumerGroupSession) error {
	s.life = group.Context()
	s.identity = broker.Member{Group: s.plan.ID, ID: group.MemberID(), Instance: s.runtime.instance, Generation: group.GenerationID()}
	if guard := s.runtime.config.Guard; guard != nil && s.plan.OnlyLive() {
		if err := guard(s.life); err != nil {
			return err
		}
	}
	points, err := s.commitStartingPoints(group)
	if err != nil {
		return err
	}
	partitions := group.Claims()[s.plan.Sources[0].Topic]
	ends, err := s.changelogEnds(partitions)
	if err != nil {
		return err
	}
	s.restored = true
	if err := s.gokaHandler.Setup(group); err != nil {
		return err
	}
	select {
	case <-s.life.Done(): // goka has broken off the restore.
		return nil
	default:
	}
	if err := s.checkRestored(ends); err != nil {
		return err
	}
	for urgency := range s.asked {
		s.asked[urgency] = make(chan struct{}, 1)
	}
	s.idle = make(chan struct{})
	s.workers = map[int32]*worker{}
	for _, partition := range partitions {
		s.workers[partition] = s.newWorker(partition, points, len(partitions))
	}
	for _, w := range s.workers {
		go w.loop() // The watchdog waits for it, or abandons it.
	}
	s.started.Store(true)
	s.running.Go(s.runWatchdog)
	s.running.Go(s.runCommitter)
	s.running.Go(s.runGapSkipper)
	if s.plan.Timed {
		s.running.Go(s.runWatermarks)
	}
	return nil
}

// commitStartingPoints finds where the group stands in the claimed partitions, and commits that, which fixes
// where a new group began.
func (s *session) commitStartingPoints(group sarama.ConsumerGroupSession) (map[broker.Partition]task.Progress, error) {
	for topic, partitions := range group.Claims() {
		// A static member that restarts is given its old assignment, even if it now asks for other topics.
		if _, from := s.plan.Source(topic); from == nil || len(group.Claims()) != len(s.plan.Sources) {
			return nil, errStaleAssignment
		}
		for _, partition := range partitions {
			s.claimed = append(s.claimed, broker.Partition{Topic: topic, Index: partition})
		}
	}
	if len(s.claimed) == 0 {
		return nil, nil
	}
	// sarama has fetched the offsets already, and waited for any transaction that might still change them.
	points, err := s.runtime.startingPoints(s.life, s.plan, s.claimed, s.reset)
	if err != nil {
		return nil, err
	}
	positions := map[broker.Partition]broker.Position{}
	for in, point := range points {
		positions[in] = point.Position()
		group.MarkOffset(in.Topic, in.Index, point.Next, "")  // MarkOffset moves only forwards,
		group.ResetOffset(in.Topic, in.Index, point.Next, "") // and ResetOffset only backwards.
	}
	return points, s.client.Commit(s.life, s.identity, positions)
}

// changelogEnds returns what the group's tables must be restored to.
func (s *session) changelogEnds(partitions []int32) (map[broker.Partition]int64, error) {
	var own []broker.Partition
	for _, partition := range partitions {
		for topic := range s.plan.Joined() {
			s.runtime.client.Forget(broker.Partition{Topic: topic, Index: partition})
		}
		if len(s.plan.Tables) > 0 {
			p := broker.Partition{Topic: s.plan.Changelog, Index: partition}
			s.runtime.client.Forget(p)
			own = append(own, p)
		}
	}
	return s.runtime.client.Ends(s.life, own)
}

// checkRestored fails unless the group's own tables are whole. goka also calls a table recovered when its consumer just ends.
func (s *session) checkRestored(ends map[broker.Partition]int64) error {
	for p, end := range ends {
		if whole, err := s.stores[p].Reached(end); err != nil || !whole {
			return errors.Join(fmt.Errorf("%s was not restored to its end", p), err)
		}
	}
	return nil
}

func (s *session) newWorker(partition int32, points map[broker.Partition]task.Progress, peers int) *worker {
	p, l := s.plan, s.plan.Layout
	var from []task.Progress
	for _, source := range p.Sources {
		from = append(from, points[broker.Partition{Topic: source.Topic, Index: partition}])
	}
	var db *store.DB
	if own := s.stores[broker.Partition{Topic: p.Changelog, Index: partition}]; own != nil {
		db = own.DB
	}
	w := &worker{
		session: s, followers: map[broker.Partition]*store.Follower{},
		offers: make(chan []task.Gate, 1), replays: make(chan *replayRequest), done: make(chan struct{}),
	}
	copies := map[string]task.Copy{}
	for _, table := range p.Joins {
		joined := broker.Partition{Topic: l.Keeper(table).Changelog, Index: partition}
		w.followers[joined] = s.stores[joined]
		copies[table.Name] = task.Copy{DB: s.stores[joined].DB, Space: l.Space(table)}
	}
	for _, table := range p.Lookups {
		keeper := l.Keeper(table)
		w.lookups = append(w.lookups, keeper)
		copies[table.Name] = task.Copy{DB: s.runtime.replicas[keeper.Changelog].DB, Space: l.Space(table)}
	}
	share := task.Load{Records: max(p.MaxRecords/peers, 1), Bytes: max(p.MaxBytes/peers, 1)}
	w.inbox.init(share)
	w.Task = task.New(task.Setup{
		Life: s.life, Now: time.Now, Shared: s.runtime.tasks, Plan: p, Partition: partition, From: from, DB: db, Copies: copies,
		Peers: peers, Room: s.runtime.limits.Room, EpochLimit: share, AskCommit: s.askCommit, Hangs: maps.Clone(s.hangs),
	})
	return w
}

// ConsumeClaim implements [sarama.ConsumerGroupHandler]. goka's own would mark each record's offset by itself, and
// sarama keeps the highest, so one record that finishes early would commit those before it.
func (s *session) ConsumeClaim(_ sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	w := s.workers[claim.Partition()]
	if w == nil {
		return nil
	}
	for first := range claim.Messages() {
		if !w.inbox.put(first, claim.Messages()) {
			break
		}
	}
	return nil
}

// Cleanup implements [sarama.ConsumerGroupHandler]. The last epochs commit before goka closes the stores.
func (s *session) Cleanup(group sarama.ConsumerGroupSession) error {
	s.started.Store(false)
	s.running.Wait()
	if !s.restored {
		return nil
	}
	return s.gokaHandler.Cleanup(group)
}

// runWatchdog abandons calls that hang, and when the session ends waits for the workers.
func (s *session) runWatchdog() {
	defer close(s.idle)
	// A call's context ends a little before the call is abandoned, which gives the handler time to return.
	grace := min(s.plan.Timeout/4, time.Second)
	workers := slices.Collect(maps.Values(s.workers))
	for wait.Sleep(s.life, grace) {
		workers = slices.DeleteFunc(workers, func(w *worker) bool {
			if !w.AbandonAfter(s.plan.Timeout + grace) {
				return false
			}
			if !s.plan.Sink {
				s.hangs[w.Abandoned()]++
			}
			s.fail(fmt.Errorf("%w within %s, in partition %d", task.ErrAbandoned, s.plan.Timeout, w.Partition))
			return true
		})
	}
	for _, w := range s.workers {
		w.Stop()
		w.inbox.close()
	}
	deadline := time.Now().Add(2 * time.Second)
	for _, w := range workers {
		for waiting := true; waiting; {
			select {
			case <-w.done:
				waiting = false
			case <-time.After(max(time.Until(deadline), 10*time.Millisecond)):
				waiting = !w.AbandonAfter(0)
			}
		}
	}
}

// runWatermarks brings the workers what committed progress says about their inputs' event time.
func (s *session) runWatermarks() {
	committed := func(p *graph.Plan) (all []task.Progress, err error) {
		known, err := s.runtime.committed(s.life, p)
		for _, in := range p.InputPartitions() {
			if at, begun := known[in]; begun {
				all = append(all, at)
			} else {
				all = append(all, task.StartingAt(0))
			}
		}
		return all, err
	}
	for wait.Sleep(s.life, 250*time.Millisecond) {
		offers, err := task.GatesFor(s.plan, slices.Collect(maps.Keys(s.workers)), committed, func(partitions []broker.Partition) (map[broker.Partition]int64, error) {
			return s.runtime.client.Ends(s.life, partitions)
		})
		if err != nil {
			s.log.Debug("could not read watermarks", "error", err)
		}
		for partition, gates := range offers {
			select {
			case s.workers[partition].offers <- gates:
			default:
			}
		}
	}
}
