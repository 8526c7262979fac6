package run

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
	"github.com/lovoo/goka/storage"

	"github.com/freshetfeed/freshet/topology/internal/broker"
	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/store"
	"github.com/freshetfeed/freshet/topology/internal/task"
	"github.com/freshetfeed/freshet/topology/internal/wait"
)

// member is this instance's part in one group. It is the consumer group that goka's processor is given.
type member struct {
	sarama.ConsumerGroup
	runtime *Runtime
	plan    *graph.Plan
	log     *slog.Logger
	client  *broker.Client // for commits
	hangs   map[task.Item]int
	session atomic.Pointer[session]
	failure atomic.Pointer[error] // why the last session ended

	mu     sync.Mutex
	stores map[broker.Partition]*store.Follower // those that goka has opened in this session
}

// Consume runs one session after another until ctx ends. Returning in between would cost goka's fixed sleep of 5
// seconds, and returning an error would stop the processor for good.
func (m *member) Consume(ctx context.Context, topics []string, gokaHandler sarama.ConsumerGroupHandler) error {
	for failures := 0; ctx.Err() == nil; {
		began := time.Now()
		err := m.consumeOnce(ctx, topics, gokaHandler)
		if time.Since(began) > m.runtime.config.SessionTimeout {
			failures = 0
		}
		if err != nil && ctx.Err() == nil && !errors.Is(err, errRerun) {
			m.failure.Store(&err)
			m.log.Warn("starting again from the last commit", "error", err)
			wait.Sleep(ctx, wait.Retry.Pause(failures))
			failures++
		}
	}
	m.leave(ctx)
	return nil
}

func (m *member) consumeOnce(ctx context.Context, topics []string, gokaHandler sarama.ConsumerGroupHandler) error {
	config, transactionalID := m.runtime.config, ""
	if m.plan.Delivery == graph.ExactlyOnce {
		transactionalID = m.plan.ID + "." + m.runtime.instance
	}
	if err := m.awaitPredecessor(ctx); err != nil {
		return err
	}
	// This settles any transaction that the last session left open, before the next one reads offsets and state.
	writer, err := m.client.NewWriter(ctx, transactionalID, config.SessionTimeout)
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	m.stores = map[broker.Partition]*store.Follower{}
	s := &session{member: m, gokaHandler: gokaHandler, writer: writer, fail: fail}
	m.session.Store(s)
	s.reset = m.runtime.stateOf(m.plan).reset.Load() // A later Rerun ends this session.
	err = errors.Join(m.ConsumerGroup.Consume(ctx, topics, s), context.Cause(ctx))
	if errors.Is(err, errStaleAssignment) {
		m.leave(ctx)
	}
	return err
}

// currentWorkers returns the workers of the present session, if it has started. The member may be nil.
func (m *member) currentWorkers() map[int32]*worker {
	if m == nil {
		return nil
	}
	if s := m.session.Load(); s != nil && s.started.Load() {
		return s.workers
	}
	return nil
}

func (m *member) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if err := m.client.Leave(ctx, m.plan.ID, m.runtime.instance); err != nil {
		m.log.Debug("could not leave the group", "error", err)
	}
}

// openStore is goka's storage builder, for the group's own changelog and for those that it joins.
func (m *member) openStore(topic string, partition int32) (storage.Storage, error) {
	r, keep := m.runtime, func(string) bool { return true }
	if topic != m.plan.Changelog {
		keep = r.layout.KeyFilter(m.plan.Joined()[topic])
	}
	db, err := store.Open(r.storeOptions(r.taskDir(m.plan, topic, partition)))
	if err != nil {
		return nil, err
	}
	follower, err := db.Follow(partition, keep, true)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stores[broker.Partition{Topic: topic, Index: partition}] = follower
	return follower, nil
}
