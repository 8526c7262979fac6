package testenv

import (
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// RedisCluster is a Redis Cluster that lasts as long as the test.
type RedisCluster struct {
	// URL has no credentials.
	URL string
	// Nodes are the three first masters, and then any replicas.
	Nodes []*RedisServer

	setup RedisSetup
}

// StartCluster starts three masters with some arguments.
func StartCluster(t testing.TB, args ...string) *RedisCluster {
	return RedisSetup{Args: args}.StartCluster(t)
}

// StartCluster starts three masters, and returns once they serve every slot.
func (setup RedisSetup) StartCluster(t testing.TB) *RedisCluster {
	t.Helper()
	const masters, slots = 3, 16384
	c := &RedisCluster{setup: setup}
	for i := range masters {
		node := c.node(t)
		node.Do("cluster", "set-config-epoch", i+1)
		add := []any{"cluster", "addslots"} // Redis 6 has no ADDSLOTSRANGE.
		for slot := i * slots / masters; slot < (i+1)*slots/masters; slot++ {
			add = append(add, slot)
		}
		node.Do(add...)
		c.join(node)
	}
	for _, node := range c.Nodes {
		node.AwaitAnswer("cluster_state:ok", "cluster", "info")
	}
	c.URL = setup.scheme() + "+cluster://" + c.Nodes[0].Addr + "?addr=" + c.Nodes[1].Addr + "&addr=" + c.Nodes[2].Addr
	return c
}

func (c *RedisCluster) node(t testing.TB) *RedisServer {
	args := []string{"--cluster-enabled", "yes", "--cluster-node-timeout", "2000", "--repl-ping-replica-period", "1"}
	version, _ := exec.CommandContext(t.Context(), os.Getenv("FRESHET_REDIS_SERVER"), "--version").Output()
	setup, bus := c.setup, freePort(t)
	if strings.Contains(string(version), " v=6.") { // Its bus is always 10,000 above its port.
		Await(t, "two free ports", func() bool {
			bus = freePort(t)
			number, _ := strconv.Atoi(bus)
			setup.port = strconv.Itoa(number - 10_000)
			return isFree(t, setup.port)
		})
	} else {
		args = append(args, "--cluster-port", bus)
	}
	node := setup.data(t, args...)
	node.bus = bus
	return node
}

func (c *RedisCluster) join(node *RedisServer) {
	for _, other := range c.Nodes {
		node.Do("cluster", "meet", "127.0.0.1", other.port, other.bus)
	}
	c.Nodes = append(c.Nodes, node)
}

func (s *RedisServer) id() string { return s.Do("cluster", "myid") }

// AddReplica starts a replica of a master, and returns once it could take over.
func (c *RedisCluster) AddReplica(master *RedisServer) *RedisServer {
	replica := c.node(master.t)
	c.join(replica)
	replica.AwaitAnswer(master.id(), "cluster", "nodes")
	replica.Do("cluster", "replicate", master.id())
	replica.AwaitAnswer("master_link_status:up", "info", "replication")
	for _, node := range c.Nodes {
		node.AwaitAnswer(replica.id(), "cluster", "replicas", master.id())
	}
	return replica
}

func (c *RedisCluster) running() []*RedisServer {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(node *RedisServer) bool { return node.process == nil })
}

// Owner waits until the running nodes agree that one of them serves a key, and returns it.
func (c *RedisCluster) Owner(key string) (owner *RedisServer) {
	nodes := c.running()
	t := nodes[0].t
	slot, err := strconv.Atoi(nodes[0].Do("cluster", "keyslot", key))
	require.NoError(t, err)
	Await(t, "one owner of "+key, func() bool {
		var named []string
		for _, node := range nodes {
			for _, span := range node.Client.ClusterSlots(t.Context()).Val() { //nolint:staticcheck // It alone names each slot's owner outright.
				if span.Start <= slot && slot <= span.End && strings.Contains(node.Do("cluster", "info"), "cluster_state:ok") {
					named = append(named, span.Nodes[0].Addr)
				}
			}
		}
		return len(named) == len(nodes) && len(slices.Compact(named)) == 1 && slices.ContainsFunc(nodes, func(node *RedisServer) bool {
			owner = node
			return node.Addr == named[0]
		})
	})
	return owner
}

// Move reshards a key's slot to a master. It calls meanwhile when the keys have moved and the slot has not.
func (c *RedisCluster) Move(key string, to *RedisServer, meanwhile func()) {
	from := c.Owner(key)
	slot := from.Do("cluster", "keyslot", key)
	to.Do("cluster", "setslot", slot, "importing", from.id())
	from.Do("cluster", "setslot", slot, "migrating", to.id())
	keys, err := from.Client.Do(from.t.Context(), "cluster", "getkeysinslot", slot, 1<<20).Slice()
	require.NoError(from.t, err)
	command := []any{"migrate", "127.0.0.1", to.port, "", 0, 5000}
	if c.setup.Password != "" {
		command = append(command, "auth", c.setup.Password)
	}
	from.Do(append(append(command, "keys"), keys...)...)
	meanwhile()
	for _, node := range []*RedisServer{to, from} {
		node.Do("cluster", "setslot", slot, "node", to.id())
	}
	Await(to.t, "the slot to move", func() bool { return c.Owner(key) == to })
}
