package topology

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
	"github.com/freshetfeed/freshet/topology/internal/store"
	"github.com/freshetfeed/freshet/topology/internal/wait"
)

// session is a member's work in one generation of its group. It lets goka restore and follow the tables, and runs a
// worker for each partition, a committer, a watchdog and, for event time, a timekeeper. If any of them fails the
// session ends, and the next starts from what Kafka has committed.
type session struct {
	*member
	gokas  sarama.ConsumerGroupHandler
	writer *broker.Writer
	fail   context.CancelCauseFunc

	run      int64       // see [Runtime.Rerun]
	started  atomic.Bool // the workers run
	identity broker.Member
	claimed  []broker.Partition
	life     context.Context
	restored bool // goka's Setup has been called
	workers  map[int32]*worker
	running  sync.WaitGroup

	asked [hastes]chan struct{} // for a commit
	idle  chan struct{}         // closed once no worker adds to its epoch any more
}

var errStaleAssignment = errors.New("the group's assignment predates this member's inputs")

// Setup implements [sarama.ConsumerGroupHandler].
func (s *session) Setup(group sarama.ConsumerGroupSession) error {
	s.life = group.Context()
	s.identity = broker.Member{Group: s.plan.id, ID: group.MemberID(), Instance: s.runtime.instance, Generation: group.GenerationID()}
	if guard := s.plan.layout.config.Guard; guard != nil && s.plan.onlyLive() {
		if err := guard(s.life); err != nil {
			return err
		}
	}
	points, err := s.takeUp(group)
	if err != nil {
		return err
	}
	partitions := group.Claims()[s.plan.sources[0].topic]
	ends, err := s.changelogEnds(partitions)
	if err != nil {
		return err
	}
	s.restored = true
	if err := s.gokas.Setup(group); err != nil {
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
	for h := range s.asked {
		s.asked[h] = make(chan struct{}, 1)
	}
	s.idle, s.workers = make(chan struct{}), map[int32]*worker{}
	for _, partition := range partitions {
		s.workers[partition] = s.newWorker(partition, points, len(partitions))
	}
	for _, w := range s.workers {
		go w.run() // The watchdog waits for it, or abandons it.
	}
	s.started.Store(true)
	s.running.Go(s.runWatchdog)
	s.running.Go(s.runCommitter)
	s.running.Go(s.runGapCrosser)
	if s.plan.timed {
		s.running.Go(s.runTimekeeper)
	}
	return nil
}

// takeUp finds where the group stands in the claimed partitions, and commits that, which fixes where a new group began.
func (s *session) takeUp(group sarama.ConsumerGroupSession) (map[broker.Partition]progress, error) {
	for topic, partitions := range group.Claims() {
		// A static member that restarts is given its old assignment, even if it now asks for other topics.
		if _, from := s.plan.source(topic); from == nil || len(group.Claims()) != len(s.plan.sources) {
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
	points, err := s.runtime.startingPoints(s.life, s.plan, s.claimed, s.run)
	if err != nil {
		return nil, err
	}
	positions := map[broker.Partition]broker.Position{}
	for in, point := range points {
		positions[in] = point.position()
		group.MarkOffset(in.Topic, in.Index, point.next, "")  // It moves only forwards,
		group.ResetOffset(in.Topic, in.Index, point.next, "") // and this only backwards.
	}
	return points, s.client.Commit(s.life, s.identity, positions)
}

// changelogEnds returns what the group's tables must be restored to.
func (s *session) changelogEnds(partitions []int32) (map[broker.Partition]int64, error) {
	var own []broker.Partition
	for _, partition := range partitions {
		for topic := range s.plan.joined() {
			s.runtime.client.Forget(broker.Partition{Topic: topic, Index: partition})
		}
		if p := (broker.Partition{Topic: s.plan.changelog, Index: partition}); len(s.plan.tables) > 0 {
			s.runtime.client.Forget(p)
			own = append(own, p)
		}
	}
	return s.runtime.client.Ends(s.life, own)
}

// checkRestored makes sure of the group's own tables: goka also calls a table recovered when its consumer just ends.
func (s *session) checkRestored(ends map[broker.Partition]int64) error {
	for p, end := range ends {
		if whole, err := s.stores[p].Reached(end); err != nil || !whole {
			return errors.Join(fmt.Errorf("%s was not restored to its end", p), err)
		}
	}
	return nil
}

func (s *session) newWorker(partition int32, points map[broker.Partition]progress, peers int) *worker {
	p, l := s.plan, s.plan.layout
	var from []progress
	for _, source := range p.sources {
		from = append(from, points[broker.Partition{Topic: source.topic, Index: partition}])
	}
	var db *store.DB
	if own := s.stores[broker.Partition{Topic: p.changelog, Index: partition}]; own != nil {
		db = own.DB
	}
	w := &worker{
		task: newTask(s.life, p, partition, db, from, time.Now), session: s,
		followers: map[broker.Partition]*store.Follower{}, offers: make(chan []gate, 1), trips: make(chan *trip), done: make(chan struct{}),
	}
	share := load{max(p.maxRecords/peers, 1), max(p.maxBytes/peers, 1)}
	w.peers = peers
	w.limits = p.limits(s.runtime.limits.Room)
	w.inbox.init(share)
	w.outbox.limit, w.outbox.ready = share, s.ready
	w.hangs, w.copies = maps.Clone(s.hangs), map[string]tableCopy{}
	for _, table := range p.joins {
		joined := broker.Partition{Topic: l.keeper(table).changelog, Index: partition}
		w.followers[joined], w.copies[table.name] = s.stores[joined], tableCopy{s.stores[joined].DB, l.space(table)}
	}
	for _, table := range p.lookups {
		replica := s.runtime.replicas[l.keeper(table).changelog]
		w.replicas, w.copies[table.name] = append(w.replicas, l.keeper(table)), tableCopy{replica.db, l.space(table)}
	}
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
	return s.gokas.Cleanup(group)
}

// runWatchdog abandons calls that hang, and when the session ends waits for the workers.
func (s *session) runWatchdog() {
	defer close(s.idle)
	// Its context ends a little before a call is abandoned, which gives the handler time to return.
	grace := min(s.plan.timeout/4, time.Second)
	workers := slices.Collect(maps.Values(s.workers))
	for wait.Sleep(s.life, grace) {
		workers = slices.DeleteFunc(workers, func(w *worker) bool {
			if !w.watch.abandonAfter(s.plan.timeout + grace) {
				return false
			}
			if !s.plan.sink {
				s.hangs[w.watch.unit]++
			}
			s.fail(fmt.Errorf("%w within %s, in partition %d", errAbandoned, s.plan.timeout, w.partition))
			return true
		})
	}
	for _, w := range s.workers {
		w.watch.stopped.Store(true)
		w.inbox.close()
		w.outbox.close()
	}
	deadline := time.Now().Add(2 * time.Second)
	for _, w := range workers {
		for waiting := true; waiting; {
			select {
			case <-w.done:
				waiting = false
			case <-time.After(max(time.Until(deadline), 10*time.Millisecond)):
				waiting = !w.watch.abandonAfter(0)
			}
		}
	}
}

// runTimekeeper brings the workers what committed progress says about their inputs' event time.
func (s *session) runTimekeeper() {
	committed := func(p *plan) (all []progress, err error) {
		known, err := s.runtime.committed(s.life, p)
		for _, in := range p.inputPartitions() {
			if at, begun := known[in]; begun {
				all = append(all, at)
			} else {
				all = append(all, startingAt(0))
			}
		}
		return all, err
	}
	for wait.Sleep(s.life, 250*time.Millisecond) {
		offers, err := s.plan.gates(slices.Collect(maps.Keys(s.workers)), committed, func(partitions []broker.Partition) (map[broker.Partition]int64, error) {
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
