package testenv

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Brokers is a Kafka cluster that lasts as long as the test, from the jars that FRESHET_KAFKA_JARS names.
type Brokers struct {
	Nodes []*Broker
	// Direct are addresses that pass no proxy.
	Direct []string
	// Guarded are the addresses that ask for the password of [BrokerSetup.User].
	Guarded []string
	// Routes are separate ways in, each with a proxy to every broker. A client that enters by one stays on it.
	Routes [][]*Proxy
}

// Broker is a broker and, unless it is late, a controller.
type Broker struct {
	t       testing.TB
	dir     string
	process *exec.Cmd
}

// brokerSettings make a failover take seconds.
const brokerSettings = `process.roles=broker,controller
controller.listener.names=CONTROLLER
inter.broker.listener.name=DIRECT
auto.create.topics.enable=false
offsets.topic.num.partitions=3
transaction.state.log.num.partitions=3
transaction.abort.timed.out.transaction.cleanup.interval.ms=1000
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
group.coordinator.append.linger.ms=0
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=4000
replica.lag.time.max.ms=10000
leader.imbalance.check.interval.seconds=20
log.index.size.max.bytes=1048576
log.cleaner.dedupe.buffer.size=16777216
num.network.threads=1
num.io.threads=2
`

const authorizerSettings = `authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS
sasl.enabled.mechanisms=PLAIN
listener.name.guarded.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_%s="%s";`

// BrokerSetup says how a cluster differs from the usual one.
type BrokerSetup struct {
	// Settings are lines of server.properties, which override the usual ones.
	Settings []string
	// User and Password add a listener with SASL PLAIN, and Kafka's standard authorizer. The user may do only what ACLs
	// allow; a client of the other listeners may do everything.
	User, Password string
	// Late is how many brokers, the last ones, are left for the test to start. Only the others are controllers.
	Late int
}

// StartBrokers returns once a cluster of some size answers.
func StartBrokers(t testing.TB, size, routes int) *Brokers {
	t.Helper()
	return BrokerSetup{}.Start(t, size, routes)
}

// Start is [StartBrokers] with a setup.
func (s BrokerSetup) Start(t testing.TB, size, routes int) *Brokers {
	t.Helper()
	early := size - s.Late
	c, voters, controllers := &Brokers{Routes: make([][]*Proxy, routes)}, []string{}, []string{}
	for id := range early {
		controllers = append(controllers, FreeAddr(t))
		voters = append(voters, fmt.Sprint(id, "@", controllers[id]))
	}
	var formats []*exec.Cmd
	clusterID := base64.RawURLEncoding.EncodeToString([]byte(rand.Text()[:16]))
	for id := range size {
		b, direct := &Broker{t: t, dir: t.TempDir()}, FreeAddr(t)
		listeners, advertised, protocols := "DIRECT://"+direct, "DIRECT://"+direct, "DIRECT:PLAINTEXT,CONTROLLER:PLAINTEXT"
		for i := range routes {
			behind := fmt.Sprintf("ROUTE%d://%s", i, FreeAddr(t))
			proxy := NewProxy(t, behind)
			c.Routes[i] = append(c.Routes[i], proxy)
			listeners, advertised = listeners+","+behind, fmt.Sprintf("%s,ROUTE%d://%s", advertised, i, proxy.Addr)
			protocols += fmt.Sprintf(",ROUTE%d:PLAINTEXT", i)
		}
		var more []string
		if s.User != "" {
			guarded := FreeAddr(t)
			c.Guarded = append(c.Guarded, guarded)
			listeners += ",GUARDED://" + guarded
			advertised += ",GUARDED://" + guarded
			protocols += ",GUARDED:SASL_PLAINTEXT"
			more = append(more, fmt.Sprintf(authorizerSettings, s.User, s.Password))
		}
		if id < early {
			listeners += ",CONTROLLER://" + controllers[id]
		} else {
			more = append(more, "process.roles=broker")
		}
		settings := fmt.Appendf([]byte(brokerSettings), `node.id=%d
log.dirs=data
controller.quorum.voters=%s
listeners=%s
advertised.listeners=%s
listener.security.protocol.map=%s
offsets.topic.replication.factor=%[6]d
transaction.state.log.replication.factor=%[6]d
transaction.state.log.min.isr=%[7]d
min.insync.replicas=%[7]d
%[8]s
`, id, strings.Join(voters, ","), listeners, advertised, protocols, early, max(early-1, 1), strings.Join(append(more, s.Settings...), "\n"))
		require.NoError(t, os.WriteFile(filepath.Join(b.dir, "settings"), settings, 0o600))
		formats = append(formats, b.java("kafka.tools.StorageTool", "format", "--cluster-id", clusterID, "--config", "settings"))
		c.Nodes, c.Direct = append(c.Nodes, b), append(c.Direct, direct)
		t.Cleanup(b.Kill)
	}
	for i, b := range c.Nodes {
		require.NoError(t, formats[i].Wait(), "format a broker: %s", b.log())
		if i < early {
			b.Start()
		}
	}
	for _, b := range c.Nodes[:early] {
		Await(t, "a broker to start", b.Started)
	}
	return c
}

// NeedBrokers skips a test that starts brokers of its own, unless the environment names Kafka's jars.
func NeedBrokers(t testing.TB) {
	t.Helper()
	if os.Getenv("FRESHET_KAFKA_JARS") == "" {
		t.Skip("FRESHET_KAFKA_JARS must name Kafka's jars: see scripts/services")
	}
}

// SharedBroker returns routes to the one real broker that the environment names, and no nodes to kill.
func SharedBroker(t testing.TB, routes int) *Brokers {
	t.Helper()
	c := &Brokers{Direct: RealKafka()}
	require.Len(t, c.Direct, 1)
	onWire := func(addr string) string { // As metadata names a broker.
		at := netip.MustParseAddrPort(addr)
		return string(binary.BigEndian.AppendUint32([]byte(at.Addr().String()), uint32(at.Port())))
	}
	for range routes {
		proxy := NewProxy(t, "kafka://"+c.Direct[0])
		proxy.Rewrite(onWire(c.Direct[0]), onWire(proxy.Addr))
		c.Routes = append(c.Routes, []*Proxy{proxy})
	}
	return c
}

func (b *Broker) java(args ...string) *exec.Cmd {
	return Java(b.t, b.dir, os.Getenv("FRESHET_KAFKA_JARS"), args...)
}

// Java starts a class from a folder of jars. It runs in dir, and writes to the file log there. The caller must end it.
func Java(t testing.TB, dir, jars string, args ...string) *exec.Cmd {
	redis := os.Getenv("FRESHET_REDIS_SERVER")
	require.True(t, jars != "" && redis != "", "FRESHET_KAFKA_JARS must name Kafka's jars, and FRESHET_REDIS_SERVER a binary with java beside it")
	log, err := os.Create(filepath.Join(dir, "log"))
	require.NoError(t, err)
	defer func() { _ = log.Close() }()
	process := exec.CommandContext(context.WithoutCancel(t.Context()), filepath.Join(filepath.Dir(redis), "java"), // It outlasts its clients.
		append([]string{"-Xms256m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", filepath.Join(jars, "*")}, args...)...)
	process.Dir, process.Stdout, process.Stderr = dir, log, log
	require.NoError(t, process.Start())
	return process
}

func (b *Broker) log() []byte {
	text, _ := os.ReadFile(filepath.Join(b.dir, "log"))
	return text
}

// Denials returns the lines in which the broker's authorizer has logged a denial since it was last started.
func (b *Broker) Denials() (lines []string) {
	for line := range strings.Lines(string(b.log())) {
		if strings.Contains(line, " is Denied ") {
			lines = append(lines, line)
		}
	}
	return lines
}

// Start starts a broker that is late or was killed, and does not wait for it.
func (b *Broker) Start() { b.process = b.java("kafka.Kafka", "settings") }

// Started reports whether the broker has come up since it was last started.
func (b *Broker) Started() bool { return bytes.Contains(b.log(), []byte("Kafka Server started")) }

// Kill ends the process at once, if it runs.
func (b *Broker) Kill() {
	if b.process != nil {
		_ = b.process.Process.Kill()
		_ = b.process.Wait()
		b.process = nil
	}
}
