//go:build scale

package server_test

import (
	"errors"
	"fmt"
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

// startMirrorMaker runs it until the test ends.
func startMirrorMaker(t *testing.T, jars, properties string) *exec.Cmd {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "properties"), []byte(properties), 0o600))
	process := testenv.Java(t, dir, jars, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "org.apache.kafka.connect.mirror.MirrorMaker", "properties")
	t.Cleanup(func() {
		_, _ = process.Process.Kill(), process.Wait()
		if text, _ := os.ReadFile(filepath.Join(dir, "log")); t.Failed() {
			t.Logf("MirrorMaker's log ends:\n%s", text[max(len(text)-3000, 0):])
		}
	})
	return process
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
	eu, us := testenv.StartBrokers(t, 1, 0).Direct, testenv.StartBrokers(t, 1, 0).Direct
	properties := strings.NewReplacer("kafka.eu.example:9092", eu[0], "kafka.us.example:9092", us[0], "factor = 3", "factor = 1").Replace(string(shipped))
	p := newPair(t, eu, us)
	abort(t, eu, "never committed")
	abort(t, us, "never committed")
	var mirror *exec.Cmd
	p.cut = func() { require.NoError(t, mirror.Process.Signal(syscall.SIGSTOP)) }
	p.carry = func(f flow) {
		if mirror == nil {
			mirror = startMirrorMaker(t, jars, properties)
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
