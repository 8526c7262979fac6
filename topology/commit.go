package topology

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"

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

// haste is how soon a task's epoch should be committed.
type haste int

const (
	whenOld haste = iota
	whenAllowed
	atOnce
	hastes
)

func (s *session) ready(h haste) {
	for _, signal := range s.asked[:h+1] {
		wait.Notify(signal)
	}
}

// hurry has this instance commit what a group has done as soon as it can, until done is called.
func (p *plan) hurry() (done func()) {
	p.awaited.Add(1)
	for _, w := range p.member.Load().working() {
		w.flushSoon()
	}
	return func() { p.awaited.Add(-1) }
}

// runCommitter commits whenever a task goes idle with something to show, an epoch is full or one is old, and once more when the session ends.
func (s *session) runCommitter() {
	// A commit is not cut short when the session ends: the member keeps its generation until Cleanup returns.
	ctx, age := context.WithoutCancel(s.life), maxEpochAge
	if s.plan.relaxed {
		age = relaxedEpochAge
	}
	allowance := rate.NewLimiter(commitsPerSecond, commitBurst)
	paced := slices.ContainsFunc(s.plan.inputs, func(in *input) bool { return in.stream.external })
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
			s.crossGaps(ctx)
		case <-s.asked[whenOld]:
			await(s.asked[whenAllowed], age)
			delay := gatherTime
			if paced {
				delay = max(delay, time.Duration((1-allowance.Tokens())/commitsPerSecond*float64(time.Second)))
			}
			await(s.asked[atOnce], delay)
		}
		began := time.Now()
		if made, err := s.commit(ctx); err != nil {
			s.fail(fmt.Errorf("commit: %w", err))
			return
		} else if made {
			allowance.AllowN(began, 1)
		}
		wait.Sleep(s.life, minCommitGap-time.Since(began))
	}
}

func (s *session) runGapCrosser() {
	for s.crossGaps(s.life); wait.Sleep(s.life, gapInterval); {
		s.crossGaps(s.life)
	}
}

// crossGaps moves offsets past the transaction markers after the last records, which a consumer never sees. Once a quiet
// topic has expired, an offset that stood before them would look like one before lost records.
func (s *session) crossGaps(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 250*time.Millisecond)
	defer cancel()
	gaps, err := s.runtime.client.Gaps(ctx, s.claimed)
	if err != nil {
		s.log.Debug("could not find the inputs' ends", "error", err)
	}
	for in, gap := range gaps {
		source, _ := s.plan.source(in.Topic)
		s.workers[in.Index].cross(source, gap)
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
	var epochs []*epoch
	for _, w := range s.workers {
		if e := w.seal(); e != nil {
			epochs = append(epochs, e)
		}
	}
	if len(epochs) == 0 {
		return false, nil
	}
	now := time.Now()
	w := writesOf(epochs, now)
	ends, err := s.writer.Commit(ctx, s.identity, now, w.positions, w.outputs, w.changelog)
	if err != nil {
		return false, err
	}
	for _, e := range epochs {
		if err := e.store(ends[e.changelog()]); err != nil {
			return false, err
		}
	}
	return true, nil
}
