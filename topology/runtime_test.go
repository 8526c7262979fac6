package topology_test

import (
	"context"
	"fmt"
	"hash/crc32"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/topology"
)

func admin(t *testing.T, config topology.Config) sarama.ClusterAdmin {
	t.Helper()
	a, err := sarama.NewClusterAdmin(config.Brokers, config.SaramaConfig())
	require.NoError(t, err)
	t.Cleanup(func() { _ = a.Close() })
	return a
}

func createTopic(t *testing.T, config topology.Config, name string, partitions int32, policy string) {
	t.Helper()
	a := admin(t, config)
	require.NoError(t, a.CreateTopic(name, &sarama.TopicDetail{
		NumPartitions: partitions, ReplicationFactor: 1, ConfigEntries: map[string]*string{"cleanup.policy": &policy},
	}, false))
	eventually(t, "the topic exists", func() bool {
		found, err := a.DescribeTopics([]string{name})
		return err == nil && len(found[0].Partitions) > 0
	})
}

// produce writes as a client that knows nothing of this package.
func produce(t *testing.T, config topology.Config, partitioner sarama.PartitionerConstructor, messages ...*sarama.ProducerMessage) {
	t.Helper()
	settings := config.SaramaConfig()
	settings.Producer.Partitioner = partitioner
	producer, err := sarama.NewSyncProducer(config.Brokers, settings)
	require.NoError(t, err)
	require.NoError(t, producer.SendMessages(messages))
	require.NoError(t, producer.Close())
}

func number(topic, key string, n int) *sarama.ProducerMessage {
	return &sarama.ProducerMessage{Topic: topic, Key: sarama.StringEncoder(key), Value: sarama.StringEncoder(fmt.Sprint(n))}
}

func TestTopicsOfTheWrongShapeAreRefusedByName(t *testing.T) {
	t.Parallel()
	config := onKafka(t)
	ns := config.Namespace
	createTopic(t, config, ns+".numbers", 3, "delete")
	createTopic(t, config, ns+".g1.sums-table", 4, "delete")
	_, err := tryStart(t, config, summing(nil), topology.NewStream("theirs", topology.Int64, topology.Topic(ns+".theirs")))
	require.ErrorContains(t, err, "topic "+ns+".numbers has 3 partitions but 4 are configured")
	require.ErrorContains(t, err, "topic "+ns+".g1.sums-table has cleanup.policy=delete but needs compact")
	require.ErrorContains(t, err, "topic "+ns+".theirs does not exist: create it")
}

func TestAFolderServesOneInstance(t *testing.T) {
	t.Parallel()
	config := onKafka(t)
	start(t, config, summing(nil))
	_, err := tryStart(t, config, summing(nil))
	require.ErrorContains(t, err, "is in use by another instance")
}

func TestALateProcessorCatchesUpOrIsRefused(t *testing.T) {
	t.Parallel()
	config := onKafka(t)
	config.Partitions = 1
	writer := start(t, config, numbers)
	send(t, writer, numbers, "k", 1)
	send(t, writer, numbers, "k", 10)
	sumFrom := func(generation int, from topology.StartAt) (map[string]int64, error) {
		next := elsewhere(t, config)
		next.Generation = generation
		r, err := tryStart(t, next, summing(nil, topology.From(from)), topology.Serve(sums))
		if err != nil {
			return nil, err
		}
		settle(t, r)
		send(t, writer, numbers, fmt.Sprint("after ", generation), 0)
		settle(t, r)
		return contents(t, r, sums), r.Close()
	}
	require.Equal(t, map[string]int64{"k": 11, "after 1": 0}, must(sumFrom(1, topology.Beginning)))

	require.NoError(t, admin(t, config).DeleteRecords(numbers.Topic(writer), map[int32]int64{0: 1}))
	_, err := sumFrom(2, topology.Beginning)
	require.ErrorContains(t, err, "sums: records 0 to 0 of "+numbers.Topic(writer)+"/0 expired before the group read them: give it topology.From")
	require.Equal(t, map[string]int64{"k": 10, "after 1": 0, "after 3": 0}, must(sumFrom(3, topology.Oldest)))
	require.Equal(t, map[string]int64{"after 4": 0}, must(sumFrom(4, topology.Now)))
}

func TestAStreamThatWasReadToItsEndMayExpire(t *testing.T) {
	t.Parallel()
	config := onKafka(t)
	config.Partitions = 1
	parts := append(twoHops(topology.ExactlyOnce), topology.Serve(totals))
	first := start(t, config, parts...)
	send(t, first, numbers, "k", 1)
	settle(t, first)
	require.NoError(t, first.Close())
	require.NoError(t, admin(t, config).DeleteRecords(regrouped.Topic(first), map[int32]int64{0: 2}), "the record and its marker")

	second := start(t, config, parts...)
	send(t, second, numbers, "k", 1)
	settle(t, second)
	require.Equal(t, map[string]int64{"group 1": 1, "group 2": 2}, contents(t, second, totals))
}

func TestStateWithoutOffsetsIsRefused(t *testing.T) {
	t.Parallel()
	config := onKafka(t)
	r := start(t, config, summing(nil))
	send(t, r, numbers, "k", 1)
	settle(t, r)
	require.NoError(t, r.Close())
	require.NoError(t, admin(t, config).DeleteConsumerGroup(config.Namespace+".g1.sums"))
	_, err := tryStart(t, config, summing(nil))
	require.ErrorContains(t, err, "holds state, but Kafka no longer has the offsets")
}

func TestASourceOfTruthOutlivesItsGeneration(t *testing.T) {
	t.Parallel()
	firsts := topology.Processor("sums", topology.SourceOfTruth(), topology.Persist(sums), topology.Output(results),
		topology.Input(numbers, func(ctx *topology.Context, key string, n int64) error {
			if !sums.Has(ctx, key) {
				sums.Set(ctx, key, n)
				results.Emit(ctx, key, n)
			}
			return nil
		}))
	config := onKafka(t)
	for generation, key := range []string{"a", "b"} {
		config.Generation = generation + 1
		r := start(t, config, firsts)
		send(t, r, numbers, key, int64(generation))
		settle(t, r)
		require.Equal(t, []int64{int64(generation)}, values(t, r, results))
		require.NoError(t, r.Close())
	}
}

func TestASinkRefillsANewTarget(t *testing.T) {
	t.Parallel()
	config := onKafka(t)
	run := func(target string, add ...int64) (written []int64) {
		var mu sync.Mutex
		r := start(t, config, topology.Sink("copy",
			topology.Into(func(context.Context, string) (string, error) { return target, nil }),
			topology.Batch(numbers, func(_ context.Context, batch []topology.Record[int64]) error {
				mu.Lock()
				defer mu.Unlock()
				for _, r := range batch {
					written = append(written, r.Value)
				}
				return nil
			})))
		send(t, r, numbers, "k", add...)
		settle(t, r)
		require.NoError(t, r.Close())
		return written
	}
	require.Equal(t, []int64{1}, run("old", 1))
	require.Equal(t, []int64{2}, run("old", 2))
	require.Equal(t, []int64{1, 2, 3}, run("new", 3))
}

// crcPartitioner places keys as librdkafka does by default.
type crcPartitioner struct{}

func (crcPartitioner) RequiresConsistency() bool { return true }

func (crcPartitioner) Partition(m *sarama.ProducerMessage, partitions int32) (int32, error) {
	key, err := m.Key.Encode()
	return int32(crc32.ChecksumIEEE(key) % uint32(partitions)), err
}

func TestForeignInputRestoresCorrectly(t *testing.T) {
	t.Parallel()
	for name, partitioner := range map[string]sarama.PartitionerConstructor{
		"java":       sarama.NewMurmur2Partitioner,
		"librdkafka": func(string) sarama.Partitioner { return crcPartitioner{} },
	} {
		t.Run(name, func(t *testing.T) {
			config, want := onKafka(t), map[string]int64{}
			for range 2 {
				r := start(t, elsewhere(t, config), summing(nil), topology.Serve(sums))
				var batch []*sarama.ProducerMessage
				for i := range 40 {
					batch = append(batch, number(numbers.Topic(r), fmt.Sprint("k", i), 1))
					want[fmt.Sprint("k", i)]++
				}
				produce(t, config, partitioner, batch...)
				settle(t, r)
				require.Equal(t, want, contents(t, r, sums))
				require.NoError(t, r.Close())
			}
		})
	}
}

// goka's own views answer from half-restored state, and wait for ever on a table that ends in a transaction's marker.
func TestAViewWaitsForAnOpenTransactionAndSkipsAnAbortedTail(t *testing.T) {
	t.Parallel()
	config := onKafka(t)
	config.Partitions = 1
	first := start(t, config, summing(nil))
	send(t, first, numbers, "k", 7)
	settle(t, first)
	require.NoError(t, first.Close())

	settings := config.SaramaConfig()
	settings.Producer.Idempotent, settings.Producer.Transaction.ID, settings.Net.MaxOpenRequests = true, config.Namespace, 1
	zombie, err := sarama.NewSyncProducer(config.Brokers, settings)
	require.NoError(t, err)
	defer func() { require.NoError(t, zombie.Close()) }()
	require.NoError(t, zombie.BeginTxn())
	for range 30 {
		_, _, err = zombie.SendMessage(number(sums.Changes().Topic(first), "k", 999))
		require.NoError(t, err)
	}

	second := start(t, elsewhere(t, config), summing(nil), topology.Serve(sums))
	ctx, cancel := context.WithTimeout(testenv.Context(t), time.Second)
	defer cancel()
	require.ErrorIs(t, second.Sync(ctx), context.DeadlineExceeded)
	_, err = must(sums.View(second)).Get("k")
	require.ErrorIs(t, err, topology.ErrNotReady)

	require.NoError(t, zombie.AbortTxn())
	send(t, second, numbers, "k", 1)
	settle(t, second)
	require.Equal(t, map[string]int64{"k": 8}, contents(t, second, sums))
}

func TestAnInstanceThatGainsAnInputReadsIt(t *testing.T) {
	t.Parallel()
	config := onKafka(t)
	config.SessionTimeout = 30 * time.Second
	old := startChild(t, child{Config: config, Graph: "sums"})
	watcher := start(t, elsewhere(t, config), numbers, results)
	send(t, watcher, numbers, "k", 1)
	eventually(t, "the first version runs", func() bool { return len(values(t, watcher, results)) == 1 })
	old.kill(t) // It stays in the group as a static member.

	r := start(t, config, summing(nil, topology.Input(words, func(ctx *topology.Context, key, word string) error {
		results.Emit(ctx, key, int64(len(word)))
		return nil
	})))
	send(t, r, words, "k", "four")
	settle(t, r)
	require.Equal(t, []int64{1, 4}, values(t, r, results))
}
