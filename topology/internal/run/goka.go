package run

import (
	"context"
	"errors"
	"fmt"
	"hash"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
	"github.com/lovoo/goka"
	"github.com/lovoo/goka/codec"
	"github.com/lovoo/goka/storage"

	"github.com/freshetfeed/freshet/topology/internal/broker"
	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/task"
	"github.com/freshetfeed/freshet/topology/internal/wait"
)

// This file hands groups and views to goka, through its builders.

// startMember runs a goka processor for a group.
func (r *Runtime) startMember(life context.Context, running *sync.WaitGroup, p *graph.Plan) error {
	m := &member{runtime: r, plan: p, log: r.config.Logger.With("group", p.Name), hangs: map[task.Item]int{}}
	var err error
	if m.client, err = r.dial(nil); err != nil {
		return err
	}
	inputs, err := r.dial(func(c *sarama.Config) {
		c.Consumer.Group.InstanceId = r.instance
		c.Consumer.Offsets.AutoCommit.Enable = false
	})
	if err != nil {
		return err
	}
	tables, err := r.dial(nil)
	if err != nil {
		return err
	}
	var edges []goka.Edge
	for _, from := range p.Sources {
		edges = append(edges, goka.Input(goka.Stream(from.Topic), new(codec.Bytes), nil)) // A session reads the claims.
	}
	for topic := range p.Joined() {
		edges = append(edges, goka.Join(goka.Table(topic), new(codec.Bytes)))
	}
	if len(p.Tables) > 0 {
		edges = append(edges, goka.Persist(new(codec.Bytes)))
	}
	processor, err := goka.NewProcessor(nil, goka.DefineGroup(goka.Group(strings.TrimSuffix(p.Changelog, "-table")), edges...),
		goka.WithLogger(gokaLog{m.log}),
		goka.WithStorageBuilder(m.openStore),
		goka.WithTopicManagerBuilder(r.topicManager),
		goka.WithConsumerSaramaBuilder(consumerOf(tables)),
		goka.WithBackoffBuilder(newGokaBackoff),
		goka.WithProducerBuilder(func([]string, string, func() hash.Hash32) (goka.Producer, error) { return noProducer{}, nil }),
		goka.WithConsumerGroupBuilder(func([]string, string, string) (sarama.ConsumerGroup, error) {
			group, err := sarama.NewConsumerGroupFromClient(p.ID, inputs)
			m.ConsumerGroup = group
			return m, err
		}),
	)
	if err != nil {
		return err
	}
	r.stateOf(p).member.Store(m)
	r.supervise(life, running, m.log, processor.Run)
	return nil
}

// startView runs a goka view of the tables of a group that are served or looked up.
func (r *Runtime) startView(keeper *graph.Plan) error {
	replica, err := openReplica(keeper, r.storeOptions(r.viewDir(keeper)))
	if err != nil {
		return err
	}
	r.replicas[keeper.Changelog] = replica
	r.closers = append(r.closers, replica.DB.Close)
	client, err := r.dial(nil)
	if err != nil {
		return err
	}
	log := r.config.Logger.With("view", keeper.Name)
	view, err := goka.NewView(nil, goka.Table(keeper.Changelog), new(codec.Bytes),
		goka.WithViewLogger(gokaLog{log}),
		goka.WithViewAutoReconnect(),
		goka.WithViewBackoffBuilder(newGokaBackoff),
		goka.WithViewTopicManagerBuilder(r.topicManager),
		goka.WithViewConsumerSaramaBuilder(consumerOf(client)),
		goka.WithViewStorageBuilder(func(_ string, p int32) (storage.Storage, error) { return replica.followers[p], nil }),
	)
	if err != nil {
		return err
	}
	r.supervise(r.life, &r.running, log, view.Run)
	return nil
}

// awaitRestore makes a group's view ready once it has caught up. It reads the map of replicas, which must be whole by then.
func (r *Runtime) awaitRestore(keeper *graph.Plan) {
	reset := r.stateOf(keeper).reset.Load()
	r.running.Go(func() {
		for failures := 0; ; failures++ {
			err := r.awaitReplica(r.life, keeper, reset)
			if err == nil || !wait.Sleep(r.life, wait.Retry.Pause(failures)) {
				return
			}
		}
	})
}

// supervise runs something of goka's that should end only with life. If it ends sooner, so does the runtime, and
// callers of Sync and Publish learn why.
func (r *Runtime) supervise(life context.Context, running *sync.WaitGroup, log *slog.Logger, run func(context.Context) error) {
	running.Go(func() {
		if err := run(life); life.Err() == nil {
			log.Error("stopped for good", "error", err)
			r.stop(errors.Join(errClosed, err))
		}
	})
}

func consumerOf(client *broker.Client) goka.SaramaConsumerBuilder {
	return func([]string, string) (sarama.Consumer, error) { return sarama.NewConsumerFromClient(client) }
}

// gokaBackoff paces goka's attempts to reconnect to a table's topic.
type gokaBackoff struct{ failures atomic.Int32 }

func newGokaBackoff() (goka.Backoff, error) { return new(gokaBackoff), nil }

func (b *gokaBackoff) Reset() { b.failures.Store(0) }

func (b *gokaBackoff) Duration() time.Duration {
	return wait.Backoff{First: 100 * time.Millisecond, Limit: 2 * time.Second, Factor: 2}.Pause(int(b.failures.Add(1)) - 1)
}

// topics is goka's topic manager for topics that the runtime has created and checked already.
type topics struct {
	life   context.Context
	client *broker.Client
	close  func() error
}

func (r *Runtime) topicManager([]string) (goka.TopicManager, error) {
	return topics{r.life, r.client, func() error { return nil }}, nil
}

// GokaTopicManager implements topology.Config.GokaTopicManager, which documents it.
func (c Config) GokaTopicManager(brokers []string) (goka.TopicManager, error) {
	client, err := broker.Dial(brokers, c.SaramaConfig())
	if err != nil {
		return nil, err
	}
	return topics{context.Background(), client, client.Close}, nil
}

// GetOffset gives goka the end of committed data as the newest offset. goka restores a table until it has seen the
// record before that offset, and would wait for ever for a transaction's marker.
func (t topics) GetOffset(topic string, partition int32, which int64) (int64, error) {
	p, find := broker.Partition{Topic: topic, Index: partition}, t.client.Starts
	if which == sarama.OffsetNewest {
		find = t.client.Ends
	}
	offsets, err := find(t.life, []broker.Partition{p})
	return offsets[p], err
}

func (t topics) Partitions(topic string) ([]int32, error) { return t.client.Partitions(topic) }

func (topics) EnsureTableExists(string, int) error                         { return nil }
func (topics) EnsureStreamExists(string, int) error                        { return nil }
func (topics) EnsureTopicExists(string, int, int, map[string]string) error { return nil }
func (t topics) Close() error                                              { return t.close() }

// noProducer stands where goka wants a producer. goka emits only from its own callbacks, and is given none.
type noProducer struct{ goka.Producer }

func (noProducer) Close() error { return nil }

// gokaLog passes on goka's messages, which it writes for every rebalance, at debug level.
type gokaLog struct{ log *slog.Logger }

func (l gokaLog) Print(args ...any)                 { l.log.Debug(fmt.Sprint(args...)) }
func (l gokaLog) Println(args ...any)               { l.Print(args...) }
func (l gokaLog) Printf(format string, args ...any) { l.Print(fmt.Sprintf(format, args...)) }
