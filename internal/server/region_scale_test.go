//go:build scale

package server_test

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/internal/region"
	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/topology"
)

// java starts a class with a properties file as its last argument, and stops it when the test ends.
func java(t *testing.T, jars, properties string, args ...string) *exec.Cmd {
	dir := t.TempDir()
	file, logFile := filepath.Join(dir, "properties"), filepath.Join(dir, "log")
	require.NoError(t, os.WriteFile(file, []byte(properties), 0o600))
	log, err := os.Create(logFile)
	require.NoError(t, err)
	flags := []string{"-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", jars + "/*"}
	cmd := exec.Command(filepath.Join(os.Getenv("FRESHET_KAFKA_JARS"), "../conda/bin/java"), append(append(flags, args...), file)...) //nolint:noctx // It must outlast the servers.
	cmd.Stdout, cmd.Stderr = log, log
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_, _, _ = cmd.Process.Kill(), cmd.Wait(), log.Close()
		if text, _ := os.ReadFile(logFile); t.Failed() {
			t.Logf("%s:\n%s", args[0], text[max(len(text)-3000, 0):])
		}
	})
	return cmd
}

func unusedAddress(t *testing.T) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	return listener.Addr().String()
}

func ownBroker(t *testing.T, clusterID string) []string {
	jars, address := os.Getenv("FRESHET_KAFKA_JARS"), unusedAddress(t)
	properties := fmt.Sprintf(`process.roles=broker,controller
node.id=1
controller.quorum.voters=1@%[2]s
listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s
controller.listener.names=CONTROLLER
log.dirs=%[3]s
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
log.index.size.max.bytes=65536
log.cleaner.dedupe.buffer.size=4194304
`, address, unusedAddress(t), t.TempDir())
	require.NoError(t, java(t, jars, properties, "kafka.tools.StorageTool", "format", "--cluster-id", clusterID, "--config").Wait())
	java(t, jars, properties, "kafka.Kafka")
	testenv.Await(t, "the broker", func() bool {
		client, err := sarama.NewClient([]string{address}, nil)
		return err == nil && client.Close() == nil
	})
	return []string{address}
}

// awaitTopic has the patience for MirrorMaker's start on a busy machine.
func awaitTopic(t *testing.T, brokers []string, topic string) {
	admin, err := sarama.NewClusterAdmin(brokers, topology.Config{}.SaramaConfig())
	require.NoError(t, err)
	defer func() { _ = admin.Close() }()
	require.Eventually(t, func() bool {
		found, err := admin.DescribeTopics([]string{topic})
		return err == nil && found[0].Err == sarama.ErrNoError
	}, 4*time.Minute, time.Second, topic)
}

// abort leaves an aborted record in the log, as a crash does.
func abort(t *testing.T, brokers []string, text string) {
	config := topology.Config{}.SaramaConfig()
	config.Producer.Idempotent, config.Producer.Transaction.ID, config.Net.MaxOpenRequests = true, "crashed", 1
	producer, err := sarama.NewSyncProducer(brokers, config)
	require.NoError(t, err)
	require.NoError(t, producer.BeginTxn())
	_, _, err = producer.SendMessage(&sarama.ProducerMessage{Topic: "freshet.log-table", Key: sarama.StringEncoder("\xffnone:"), Value: sarama.StringEncoder(text)})
	require.NoError(t, errors.Join(err, producer.AbortTxn(), producer.Close()))
}

// overtakeBacklog has live events pass what a long split has left.
func (p *pair) overtakeBacklog() {
	const size = 20_000
	p.cut()
	follows := make([]feedtest.Event, size)
	for i := range follows {
		follows[i] = event(0, fmt.Sprint("fan", i), "follow", fmt.Sprint("idol", i%1000))
	}
	p.us.Send(follows...)
	p.us.Sync()
	p.carry(p.flows[0])
	lag := func() int64 { return answer[region.Status](p.eu.running, get, "/admin/region", "").Relays[0].Lag }
	testenv.Await(p.t, "the backlog", func() bool { return lag() > size/4 })
	began := time.Now()
	var waits []time.Duration
	for lag() > 0 {
		sent := time.Now()
		p.eu.Expect(http.StatusOK, post, "/events?wait=true", `{"actorId":"live","verb":"post"}`)
		waits = append(waits, time.Since(sent))
	}
	require.Greater(p.t, len(waits), 2, "each would have waited for the whole backlog")
	slices.Sort(waits)
	p.t.Logf("the backlog took %s; %d live posts showed after a median of %s, at most %s", time.Since(began), len(waits), waits[len(waits)/2], waits[len(waits)-1])
	p.heal()
	require.Contains(p.t, p.eu.Expect(http.StatusOK, get, "/users/idol7/followers", "").Body, `"count":20,`)
}

// It runs two brokers and MirrorMaker with the shipped properties. A split is MirrorMaker being paused.
func TestRegionsOnMirrorMaker(t *testing.T) {
	jars := os.Getenv("FRESHET_MIRROR_JARS")
	if jars == "" || os.Getenv("FRESHET_KAFKA_JARS") == "" {
		t.Skip("FRESHET_MIRROR_JARS and FRESHET_KAFKA_JARS must name the jars: see docs/regions.md")
	}
	shipped, err := os.ReadFile("../../deploy/mirrormaker.properties")
	require.NoError(t, err)
	eu, us := ownBroker(t, "ZnJlc2hldC1yZWdpb24tZQ"), ownBroker(t, "ZnJlc2hldC1yZWdpb24tdQ")
	properties := strings.NewReplacer("kafka.eu.example:9092", eu[0], "kafka.us.example:9092", us[0], "factor = 3", "factor = 1").Replace(string(shipped))
	p := newPair(t, eu, us)
	abort(t, eu, "never committed")
	abort(t, us, "never committed")
	var mirror *exec.Cmd
	p.cut = func() { require.NoError(t, mirror.Process.Signal(syscall.SIGSTOP)) }
	p.carry = func(f flow) {
		if mirror == nil {
			mirror = java(t, jars, properties, "org.apache.kafka.connect.mirror.MirrorMaker")
			awaitTopic(t, eu, "us.freshet.log-table")
			awaitTopic(t, us, "eu.freshet.log-table")
		}
		require.NoError(t, mirror.Process.Signal(syscall.SIGCONT))
		want := len(f.original())
		testenv.Await(t, "the copy "+f.topic, func() bool { return len(f.copied()) >= want })
	}
	p.converge()
	for _, f := range p.flows {
		p.requireCompactsAway(f, "never committed")
	}
	p.shareWebhooks()
	p.overtakeBacklog()

	admin, err := sarama.NewClusterAdmin(eu, topology.Config{}.SaramaConfig())
	require.NoError(t, err)
	defer func() { _ = admin.Close() }()
	settings := func(topic string) map[string]string {
		names := []string{"cleanup.policy", "retention.ms", "delete.retention.ms", "max.compaction.lag.ms", "message.timestamp.type"}
		found, err := admin.DescribeConfigs([]*sarama.ConfigResource{{Type: sarama.TopicResource, Name: topic, ConfigNames: names}}, sarama.DescribeConfigsOptions{})
		require.NoError(t, err)
		entries := found[0].Configs
		require.Len(t, entries, len(names))
		values := map[string]string{}
		for _, entry := range entries {
			values[entry.Name] = entry.Value
		}
		return values
	}
	for topic := range mirroredTopics {
		require.Equal(t, settings(topic), settings("us."+topic), "a copy must lose text when its topic does")
	}
}
