package run

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/IBM/sarama"
	"github.com/lovoo/goka"

	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/task"
)

// Config has the fields of topology.Config, which documents them.
type Config struct {
	Brokers        []string
	Dir            string
	Namespace      string
	Generation     int
	Standby        bool
	Succeeds       int
	Alone          bool
	Guard          func(ctx context.Context) error
	Vouch          func(ctx context.Context, topics []TopicID) error
	Runs           map[string]int
	OwnCluster     bool
	ViewsOnly      bool
	Observe        func(task.Report)
	Partitions     int32
	CacheBytes     int
	SessionTimeout time.Duration
	Sarama         func(*sarama.Config)
	Logger         *slog.Logger
}

func (c Config) withDefaults() Config {
	c.Namespace = cmp.Or(c.Namespace, "freshet")
	c.Generation = cmp.Or(c.Generation, 1)
	c.Partitions = cmp.Or(c.Partitions, 4)
	c.CacheBytes = cmp.Or(c.CacheBytes, 128<<20)
	c.SessionTimeout = cmp.Or(c.SessionTimeout, 10*time.Second)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	return c
}

// SaramaConfig implements topology.Config.SaramaConfig, which documents it.
func (c Config) SaramaConfig() *sarama.Config {
	c = c.withDefaults()
	s := sarama.NewConfig()
	s.Version = sarama.V2_8_0_0
	s.ClientID = c.Namespace
	s.Net.DialTimeout = 5 * time.Second
	s.Net.ReadTimeout = 3*c.SessionTimeout + 5*time.Second // A join waits for the whole rebalance.
	s.Metadata.Full = false
	s.Metadata.AllowAutoTopicCreation = false
	s.Metadata.Retry.Backoff = 100 * time.Millisecond

	s.Producer.RequiredAcks = sarama.WaitForAll
	s.Producer.Return.Successes = true
	s.Producer.Compression = sarama.CompressionLZ4

	// sarama fetches for all partitions of a broker at once, and adds a partition only between fetches.
	s.Consumer.MaxWaitTime = 250 * time.Millisecond
	s.Consumer.MaxProcessingTime = 500 * time.Millisecond
	s.Consumer.Retry.Backoff = 250 * time.Millisecond
	s.ChannelBufferSize = 128
	s.Consumer.IsolationLevel = sarama.ReadCommitted
	s.Consumer.Return.Errors = true
	s.Consumer.Offsets.Initial = sarama.OffsetOldest

	group := &s.Consumer.Group
	group.Rebalance.GroupStrategies = []sarama.BalanceStrategy{goka.CopartitioningStrategy}
	group.Rebalance.Timeout = 2 * c.SessionTimeout
	group.Rebalance.Retry.Backoff = 100 * time.Millisecond
	group.Session.Timeout = c.SessionTimeout
	group.Heartbeat.Interval = c.SessionTimeout / 10
	group.ResetInvalidOffsets = false // Records that expired unread must not be skipped in silence.
	if c.Sarama != nil {
		c.Sarama(s)
	}
	return s
}

// bind names a graph's topics and groups as the configuration says.
func (c Config) bind(g *graph.Graph) (*graph.Layout, error) {
	return g.Bind(c.Namespace, c.Generation, c.Partitions)
}

// shared returns the common part of a layout's tasks. Their memos get half as much memory as the cache.
func (c Config) shared(l *graph.Layout) *task.Shared {
	return task.NewShared(l, c.CacheBytes/2, c.Observe)
}
