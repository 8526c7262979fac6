package topology_test

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/topology"
)

// onOwnCluster returns a fake cluster that a test may make misbehave, and the configuration of an instance on it.
func onOwnCluster(t *testing.T, options ...kfake.Opt) (*kfake.Cluster, topology.Config) {
	t.Helper()
	cluster, err := kfake.NewCluster(append([]kfake.Opt{kfake.NumBrokers(1), kfake.GroupMinSessionTimeout(time.Second)}, options...)...)
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	return cluster, onBrokers(t, cluster.ListenAddrs())
}

// refuseLimitsAbove has a cluster answer a higher max.message.bytes as a managed service does.
func refuseLimitsAbove(cluster *kfake.Cluster, bound int) {
	tooHigh := func(name string, value *string) bool {
		return name == "max.message.bytes" && must(strconv.Atoi(*value)) > bound
	}
	cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.CreateTopics, kmsg.IncrementalAlterConfigs}, Err: kerr.PolicyViolation, Count: -1,
		When: func(request kmsg.Request) (refused bool) {
			switch request := request.(type) {
			case *kmsg.CreateTopicsRequest:
				for _, topic := range request.Topics {
					for _, c := range topic.Configs {
						refused = refused || tooHigh(c.Name, c.Value)
					}
				}
			case *kmsg.IncrementalAlterConfigsRequest:
				for _, topic := range request.Resources {
					for _, c := range topic.Configs {
						refused = refused || tooHigh(c.Name, c.Value)
					}
				}
			}
			return refused
		}})
}

// noise returns text that does not compress.
func noise(bytes int) string {
	data := make([]byte, bytes)
	_, _ = rand.Read(data) // It never fails.
	return string(data)
}

func setTopic(t *testing.T, config topology.Config, topic, name, value string) {
	t.Helper()
	entry := sarama.IncrementalAlterConfigsEntry{Operation: sarama.IncrementalAlterConfigsOperationSet, Value: &value}
	require.NoError(t, admin(t, config).IncrementalAlterConfig(sarama.TopicResource, topic, map[string]sarama.IncrementalAlterConfigsEntry{name: entry}, false))
}

func openLetters(t *testing.T, r *topology.Runtime) (letters []topology.Letter) {
	t.Helper()
	for letter, err := range topology.Letters(testenv.Context(t), r) {
		require.NoError(t, err)
		letters = append(letters, letter)
	}
	return letters
}

func TestALargeRecordIsDeadLetteredAndReplayedWholeUnderAnyLimit(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		bound, topicsOwn, recordBytes int
		truncated                     bool
	}{
		{bound: 8 << 20, recordBytes: 990_000},
		{bound: 2 << 20, recordBytes: 990_000},
		{bound: 1 << 20, recordBytes: 990_000, truncated: true},
		{bound: 8 << 20, topicsOwn: 100_000, recordBytes: 90_000, truncated: true},
	} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			cluster, config := onOwnCluster(t)
			refuseLimitsAbove(cluster, c.bound)
			if c.topicsOwn > 0 {
				require.NoError(t, start(t, config, noter()).Close())
				for _, topic := range []string{"words", "g1.notes-table", "dead-letters"} {
					setTopic(t, config, config.Namespace+"."+topic, "max.message.bytes", fmt.Sprint(c.topicsOwn))
				}
			}
			var mended atomic.Bool
			r := start(t, config, topology.Serve(notes), topology.Processor("notes", topology.Persist(notes),
				topology.Input(words, func(ctx *topology.Context, key, word string) error {
					if key == "large" && !mended.Load() {
						return topology.Permanent(errors.New("a bug"))
					}
					notes.Set(ctx, key, word)
					return nil
				})))
			large := noise(c.recordBytes)
			send(t, r, words, "large", large)
			send(t, r, words, "many", noise(60_000), noise(60_000), noise(60_000), "last")
			settle(t, r)
			letters := openLetters(t, r)
			require.Len(t, letters, 1)
			require.Equal(t, c.truncated, letters[0].Truncated)

			mended.Store(true)
			require.Equal(t, []topology.Replayed{{ID: letters[0].ID}}, must(r.Replay(testenv.Context(t), letters[0].ID)))
			settle(t, r)
			all := contents(t, r, notes)
			require.Equal(t, sha256.Sum256([]byte(large)), sha256.Sum256([]byte(all["large"])))
			require.Equal(t, "last", all["many"])
		})
	}
}

func TestALimitThatIsLoweredHoldsNoPartition(t *testing.T) {
	t.Parallel()
	config := onKafka(t)
	config.Partitions = 1
	r := start(t, config, noter(), topology.Serve(notes))
	settle(t, r)
	for _, topic := range []string{notes.Changes().Topic(r), topology.DeadLetters.Topic(r)} {
		setTopic(t, config, topic, "max.message.bytes", "50000")
		eventually(t, "the broker has the limit", func() bool {
			found := must(admin(t, config).DescribeConfigs([]*sarama.ConfigResource{{Type: sarama.TopicResource, Name: topic, ConfigNames: []string{"max.message.bytes"}}}, sarama.DescribeConfigsOptions{}))
			return found[0].Configs[0].Value == "50000"
		})
	}
	require.NoError(t, words.Publish(testenv.Context(t), r,
		topology.Record[string]{Key: "large", Value: noise(200_000)},
		topology.Record[string]{Key: "a", Value: noise(40_000)}, topology.Record[string]{Key: "b", Value: noise(40_000)}))
	settle(t, r)
	require.Len(t, contents(t, r, notes), 2)
	letters := openLetters(t, r)
	require.Len(t, letters, 1)
	require.Contains(t, letters[0].Cause, "for notes is over the limit")
}

func TestAStartWaitsForAClusterThatIsStillForming(t *testing.T) {
	t.Parallel()
	address := testenv.FreeAddr(t)
	config, graph := onBrokers(t, []string{address}), must(topology.New(summing(nil)))
	started := make(chan error, 1)
	var r *topology.Runtime
	waiting := make(chan struct{}, 1)
	config.Logger = loggerThatSignals("waiting for Kafka", waiting)
	go func() {
		var err error
		r, err = topology.Start(testenv.Context(t), graph, config)
		started <- err
	}()
	await := func(signal <-chan struct{}) {
		select {
		case <-signal:
		case err := <-started:
			require.FailNow(t, "the start did not wait", "%v", err)
		}
	}
	await(waiting)

	// The first broker comes up alone, and for longer than a request is repeated it has no coordinator.
	listening := make(chan struct{})
	_, port, _ := net.SplitHostPort(address)
	cluster, _ := onOwnCluster(t, kfake.Ports(must(strconv.Atoi(port))), kfake.ListenFn(func(network, address string) (net.Listener, error) {
		listener, err := new(net.ListenConfig).Listen(t.Context(), network, address)
		return heldListener{listener, listening}, err
	}))
	var firstAsked time.Time
	longEnough := make(chan struct{}, 1)
	forming := cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.FindCoordinator}, Err: kerr.CoordinatorNotAvailable, Count: -1, When: func(kmsg.Request) bool {
		if firstAsked.IsZero() {
			firstAsked = time.Now()
		}
		if time.Since(firstAsked) > 6*time.Second {
			topology.Notify(longEnough)
		}
		return true
	}})
	close(listening)
	await(longEnough)
	for id := range int32(2) {
		_, _, err := cluster.AddNode(id+1, 0)
		require.NoError(t, err)
	}
	forming.Remove()

	require.NoError(t, <-started)
	defer func() { require.NoError(t, r.Close()) }()
	topic := cluster.TopicInfo(sums.Changes().Topic(r))
	require.Equal(t, 3, topic.NumReplicas)
	require.Equal(t, "2", *topic.Configs["min.insync.replicas"])
}

// loggerThatSignals returns a logger that gives a signal for each line that holds some text.
func loggerThatSignals(text string, signal chan struct{}) *slog.Logger {
	return slog.New(slog.NewTextHandler(io.Discard, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if strings.Contains(a.Value.String(), text) {
			topology.Notify(signal)
		}
		return a
	}}))
}

// heldListener accepts no connection until a channel is closed.
type heldListener struct {
	net.Listener
	open <-chan struct{}
}

func (l heldListener) Accept() (net.Conn, error) {
	<-l.open
	return l.Listener.Accept()
}

func TestAStartThatIsBrokenOffNamesWhatItWaitedFor(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	address := testenv.FreeAddr(t)
	_, err := topology.Start(ctx, must(topology.New(numbers)), onBrokers(t, []string{address}))
	require.ErrorContains(t, err, address)
}

func TestReplicasThatCannotBeAddedAreReported(t *testing.T) {
	t.Parallel()
	cluster, config := onOwnCluster(t)
	r := start(t, config, summing(nil))
	require.Empty(t, r.Warnings(), "one broker can hold only one replica")
	cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.AlterPartitionAssignments}, Err: kerr.ClusterAuthorizationFailed, Count: -1})
	_, _, err := cluster.AddNode(1, 0)
	require.NoError(t, err)
	eventually(t, "there is a warning", func() bool { return strings.Contains(fmt.Sprint(r.Warnings()), "grant Alter on the cluster") })
}

func TestAReplacedTopicIsNoticedWhereTopicsHaveNoIDs(t *testing.T) {
	t.Parallel()
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(int16(kmsg.Metadata), 9) // Ids came with version 10.
	cluster, config := onOwnCluster(t, kfake.MaxVersions(versions))
	topic := config.Namespace + ".notes-table"
	var seen topology.TopicID
	config.Vouch = func(_ context.Context, topics []topology.TopicID) error {
		seen = topics[len(topics)-1]
		return nil
	}
	run := func() *topology.Runtime {
		r := start(t, config, noter(topology.SourceOfTruth()), topology.Serve(notes))
		require.Equal(t, topic, seen.Name)
		settle(t, r)
		require.NoError(t, r.Intact(testenv.Context(t)))
		return r
	}
	create := func(settings map[string]*string) {
		require.NoError(t, admin(t, config).CreateTopic(topic, &sarama.TopicDetail{NumPartitions: 4, ReplicationFactor: 1, ConfigEntries: settings}, false))
	}
	remove := func() { require.NoError(t, admin(t, config).DeleteTopic(topic)) }

	// A topic without a serial number goes on under the id that was noted for it, which is zero.
	zero := strings.Repeat("0", 32)
	create(map[string]*string{"cleanup.policy": new("compact"), "delete.retention.ms": new("604800000")})
	r := run()
	require.True(t, seen.Is(zero))
	noteEverywhere(t, r, "old")

	for range 2 { // The runtime makes the topic again itself.
		before := seen.ID
		require.NoError(t, r.Close())
		remove()
		r = run()
		require.False(t, seen.Is(before) || seen.Is(zero))
		require.Empty(t, contents(t, r, notes), "the old topic's local copy must not be trusted")
		noteEverywhere(t, r, "new")
	}
	before := seen.ID
	require.NoError(t, r.Close())
	r = run()
	require.True(t, seen.Is(before), "a restart changes nothing")

	remove()
	create(map[string]*string{"cleanup.policy": new("compact")})
	require.NotNil(t, cluster.TopicInfo(topic))
	require.ErrorIs(t, r.Intact(testenv.Context(t)), topology.ErrReplaced)
}

func TestAClusterThatBeginsToGiveIDsHasLostNoTopic(t *testing.T) {
	t.Parallel()
	versions, dir := kversion.Stable(), t.TempDir()
	versions.SetMaxKeyVersion(int16(kmsg.Metadata), 9)
	var seen []topology.TopicID
	for _, versions := range []*kversion.Versions{versions, kversion.Stable()} {
		cluster, config := onOwnCluster(t, kfake.MaxVersions(versions), kfake.DataDir(dir))
		config.Namespace = "upgraded"
		config.Vouch = func(_ context.Context, topics []topology.TopicID) error {
			seen = append(seen, topics[0])
			return nil
		}
		require.NoError(t, start(t, config, numbers).Close())
		cluster.Close()
	}
	require.NotEqual(t, seen[0].ID, seen[1].ID)
	require.True(t, seen[1].Is(seen[0].ID))
}
