package topology

import (
	"context"
	"log/slog"
	"time"

	"github.com/IBM/sarama"
	"github.com/lovoo/goka"

	"github.com/freshetfeed/freshet/topology/internal/broker"
	"github.com/freshetfeed/freshet/topology/internal/run"
	"github.com/freshetfeed/freshet/topology/internal/task"
)

// Config says where and under which names a topology runs.
type Config struct {
	Brokers []string
	// Dir holds this instance's local state and identity. Only runtimes of different generations may share it. Losing it
	// costs only the time to restore tables from Kafka.
	Dir string
	// Namespace is the prefix of topics and groups. The default is "freshet".
	Namespace string
	// Generation is part of the name of everything derived, so a new one starts afresh from the external streams and
	// the sources of truth. The default is 1.
	Generation int
	// Standby leaves out the [LiveOnly] groups until [Runtime.GoLive], so that this generation can run beside the live one.
	Standby bool
	// Succeeds is the generation that this one takes over from, if any.
	Succeeds int
	// Alone says that no other process can be running that one.
	Alone bool
	// Guard, if set, is asked whenever a live-only group has joined, and fails if this generation is no longer the live one.
	Guard func(ctx context.Context) error
	// Vouch, if set, is shown the topics before any group starts, and can refuse them.
	Vouch func(ctx context.Context, topics []TopicID) error
	// Runs holds, by group, the last run that was given to [Runtime.Rerun].
	Runs map[string]int
	// OwnCluster says that no other program uses the cluster. The topics that streams name with [Topic] are then created
	// here, and kept for ever.
	OwnCluster bool
	// ViewsOnly leaves the groups to other instances.
	ViewsOnly bool
	// Observe, if set, is told of each commit. It must not block.
	Observe func(Commit)
	// Partitions is the number of partitions of streams that give none. The default is 4.
	Partitions int32
	// CacheBytes bounds the one cache in front of all tables and views. Their stores take up to twice as much of the heap
	// beside it, and every [Memo] together up to half as much. The default is 128 MiB.
	CacheBytes int
	// SessionTimeout is how long a dead instance keeps its partitions and its open transaction. The default is 10 s.
	SessionTimeout time.Duration
	// Sarama adjusts every client's configuration, for TLS and SASL.
	Sarama func(*sarama.Config)
	// Logger defaults to slog's. It is quiet while all is well.
	Logger *slog.Logger
}

// internal converts the configuration for package run.
func (c Config) internal() run.Config {
	config := run.Config{
		Brokers: c.Brokers, Dir: c.Dir, Namespace: c.Namespace, Generation: c.Generation, Standby: c.Standby, Succeeds: c.Succeeds,
		Alone: c.Alone, Guard: c.Guard, Runs: c.Runs, ViewsOnly: c.ViewsOnly, Partitions: c.Partitions, CacheBytes: c.CacheBytes,
		SessionTimeout: c.SessionTimeout, Sarama: c.Sarama, Logger: c.Logger, OwnCluster: c.OwnCluster,
	}
	if c.Vouch != nil {
		config.Vouch = func(ctx context.Context, topics []run.TopicID) error {
			return c.Vouch(ctx, convert(topics, func(t run.TopicID) TopicID {
				return TopicID{Name: t.Name, ID: t.Identity.String(), Derived: t.Derived, Truth: t.Truth, identity: t.Identity}
			}))
		}
	}
	if c.Observe != nil {
		config.Observe = func(r task.Report) { c.Observe(Commit(r)) }
	}
	return config
}

// SaramaConfig returns the configuration of the runtime's clients. A plain goka program needs the same isolation
// level to read streams and tables without seeing aborted records.
func (c Config) SaramaConfig() *sarama.Config { return c.internal().SaramaConfig() }

// GokaTopicManager is the [goka.TopicManagerBuilder] that a plain goka program needs to view, join or look up tables
// that are written in transactions. It creates no topics.
func (c Config) GokaTopicManager(brokers []string) (goka.TopicManager, error) {
	return c.internal().GokaTopicManager(brokers)
}

// DropLocal deletes this instance's local state of all generations but some.
func (c Config) DropLocal(keep ...int) error { return c.internal().DropLocal(keep...) }

// WipeLocal deletes all local state of the namespace, and keeps the instance's name.
func (c Config) WipeLocal() error { return c.internal().WipeLocal() }

// Commit is what [Config.Observe] is told of one task's epoch, once it has committed.
type Commit struct {
	Group string
	// Records is how many it finished, and Dead how many dead letters it wrote.
	Records, Dead int
	// Latency is the time from the writing of the first of them to the commit.
	Latency time.Duration
}

// TopicID names one incarnation of a topic.
type TopicID struct {
	Name, ID string
	// Derived is set if the topic belongs to the generation, and Truth if it holds the tables of a source of truth.
	Derived, Truth bool

	identity broker.Identity
}

// Is reports whether this is the topic that had an ID at an earlier start. The two can differ: on a cluster that gives
// topics no ids, an ID is made of a setting of the topic, and the cluster may have been upgraded since.
func (t TopicID) Is(earlier string) bool { return t.identity.Is(earlier) }
