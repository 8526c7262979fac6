package run

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/task"
	"github.com/freshetfeed/freshet/topology/internal/wait"
)

const (
	// maxEpochAge is how long the effects of a busy task may wait for their commit.
	maxEpochAge     = 100 * time.Millisecond
	relaxedEpochAge = 250 * time.Millisecond
	// minCommitGap holds even while a sync waits.
	minCommitGap = 5 * time.Millisecond
	// A transaction costs milliseconds of CPU however little it holds. So a group that reads from outside, and that no sync
	// waits for, makes only so many in a second after a few at once. The groups after it then get their records as seldom.
	commitsPerSecond, commitBurst = 20, 3
	// gatherTime lets one transaction's records, which reach the partitions' tasks one after the other, leave in one again.
	gatherTime = 3 * time.Millisecond
	// gapInterval is how often offsets are moved past trailing markers.
	gapInterval = time.Minute
)

// askCommit wakes the committer from every wait that an urgency cuts short.
func (s *session) askCommit(urgency task.Urgency) {
	for _, signal := range s.asked[:urgency+1] {
		wait.Notify(signal)
	}
}

// hurry has this instance commit what a group has done as soon as it can, until done is called.
func (r *Runtime) hurry(p *graph.Plan) (done func()) {
	state := r.stateOf(p)
	state.awaited.Add(1)
	for _, w := range state.member.Load().currentWorkers() {
		w.flushSoon()
	}
	return func() { state.awaited.Add(-1) }
}

// runCommitter commits whenever a task goes idle with something to show, an epoch is full or one is old, and once more when the
// session ends.
func (s *session) runCommitter() {
	// A commit is not cut short when the session ends: the member keeps its generation until Cleanup returns.
	ctx, age := context.WithoutCancel(s.life), maxEpochAge
	if s.plan.Relaxed {
		age = relaxedEpochAge
	}
	allowance := rate.NewLimiter(commitsPerSecond, commitBurst)
	paced := slices.ContainsFunc(s.plan.Inputs, func(in *graph.Input) bool { return in.Stream.External })
	await := func(signal <-chan struct{}, longest time.Duration) {
		select {
		case <-signal:
		case <-s.idle:
		case <-time.After(longest):
		}
	}
	for last := false; !last; {
		select {
		case <-s.idle:
			last = true
			s.skipGaps(ctx)
		case <-s.asked[task.WhenOld]:
			await(s.asked[task.WhenAllowed], age)
			delay := gatherTime
			if paced {
				delay = max(delay, time.Duration((1-allowance.Tokens())/commitsPerSecond*float64(time.Second)))
			}
			await(s.asked[task.AtOnce], delay)
		}
		began := time.Now()
		made, err := s.commit(ctx)
		if err != nil {
			s.fail(fmt.Errorf("commit: %w", err))
			return
		}
		if made {
			allowance.AllowN(began, 1)
		}
		wait.Sleep(s.life, minCommitGap-time.Since(began))
	}
}

func (s *session) runGapSkipper() {
	s.skipGaps(s.life)
	for wait.Sleep(s.life, gapInterval) {
		s.skipGaps(s.life)
	}
}

// skipGaps moves offsets past the transaction markers after the last records, which a consumer never sees. Once a quiet
// topic has expired, an offset that stood before them would look like one before lost records.
func (s *session) skipGaps(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 250*time.Millisecond)
	defer cancel()
	gaps, err := s.runtime.client.Gaps(ctx, s.claimed)
	if err != nil {
		s.log.Debug("could not find the inputs' ends", "error", err)
	}
	for in, gap := range gaps {
		source, _ := s.plan.Source(in.Topic)
		s.workers[in.Index].SkipGap(source, gap)
	}
}

// commit seals the open epoch of every task and makes them durable. It is the only way in which a handler's effects
// leave memory.
//
//  1. One Kafka transaction carries the epochs' outputs and dead letters, one changelog record for each key that
//     changed, and the input offsets of every task that took part. Readers use read_committed, so they see all of it
//     or none.
//  2. Only then does each task's store take its changes, with the changelog's new end, in one batch. A store is
//     therefore never ahead of Kafka, and goka's recovery brings it level.
//  3. Commits run one at a time. After a failure there is no further one: whether the last went through is not known,
//     so the session ends, and the next learns it from Kafka.
//
// A former owner is fenced by its generation (KIP-447). The offsets name it, and the coordinator refuses them once
// the group has moved on, so the transaction cannot commit. If they were accepted in time, the new owner's offset
// fetch waits until that transaction has ended, and its recovery until the changelog is stable.
//
// Without a transaction the order is outputs, changelog, offsets, so that a crash repeats records and loses none.
func (s *session) commit(ctx context.Context) (made bool, _ error) {
	var epochs []*task.Epoch
	for _, w := range s.workers {
		if e := w.Seal(); e != nil {
			epochs = append(epochs, e)
		}
	}
	if len(epochs) == 0 {
		return false, nil
	}
	now := time.Now()
	w := task.WritesOf(epochs, now)
	ends, err := s.writer.Commit(ctx, s.identity, now, w.Positions, w.Outputs, w.Changelog)
	if err != nil {
		return false, err
	}
	for _, e := range epochs {
		if err := e.Store(ends[e.Changelog()]); err != nil {
			return false, err
		}
	}
	return true, nil
}
