package topology

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/IBM/sarama"
	"github.com/lovoo/goka"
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

func (c Config) withDefaults() Config {
	c.Namespace = cmp.Or(c.Namespace, "freshet")
	c.Generation = cmp.Or(c.Generation, 1)
	c.Partitions = cmp.Or(c.Partitions, 4)
	c.CacheBytes = cmp.Or(c.CacheBytes, 128<<20)
	c.SessionTimeout = cmp.Or(c.SessionTimeout, 10*time.Second)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	return c
}

// SaramaConfig returns the configuration of the runtime's clients. A plain goka program needs the same isolation
// level to read streams and tables without seeing aborted records.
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
