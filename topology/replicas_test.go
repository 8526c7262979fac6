//go:build scale

package topology_test

import (
	"fmt"
	"testing"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/topology"
)

// replication returns the distinct shapes of the partitions of a namespace's topics.
func replication(t *testing.T, cluster sarama.ClusterAdmin) map[string]bool {
	t.Helper()
	shapes := map[string]bool{}
	for name, detail := range must(cluster.ListTopics()) {
		if name[0] == '_' { // It is one of Kafka's own.
			continue
		}
		for _, p := range must(cluster.DescribeTopics([]string{name}))[0].Partitions {
			shapes[fmt.Sprintf("%d replicas, %d in sync, %s needed", len(p.Replicas), len(p.Isr), *detail.ConfigEntries["min.insync.replicas"])] = true
		}
	}
	return shapes
}

func TestTopicsGetThreeReplicasHoweverTheClusterGrew(t *testing.T) {
	testenv.NeedBrokers(t)
	brokers := testenv.BrokerSetup{Late: 2}.Start(t, 3, 0)
	config := onBrokers(t, brokers.Direct[:1])
	cluster := admin(t, config)
	r := start(t, config, summing(nil), topology.Serve(sums))
	send(t, r, numbers, "k", 1)
	settle(t, r)
	require.Equal(t, map[string]bool{"1 replicas, 1 in sync, 1 needed": true}, replication(t, cluster))

	brokers.Nodes[1].Start()
	brokers.Nodes[2].Start()
	whole := func() bool {
		shapes := replication(t, cluster)
		return len(shapes) == 1 && shapes["3 replicas, 3 in sync, 2 needed"] && len(r.Warnings()) == 0
	}
	eventually(t, "the topics have been copied", whole)
	send(t, r, numbers, "k", 2)
	settle(t, r)
	require.Equal(t, map[string]int64{"k": 3}, contents(t, r, sums))

	// Two brokers are down at another namespace's first start.
	brokers.Nodes[1].Kill()
	brokers.Nodes[2].Kill()
	eventually(t, "the cluster lists one broker", func() bool {
		up, _, err := cluster.DescribeCluster()
		return err == nil && len(up) == 1
	})
	other := onBrokers(t, brokers.Direct[:1])
	second := start(t, other, summing(nil))
	send(t, second, numbers, "k", 1)
	settle(t, second)
	require.True(t, replication(t, cluster)["3 replicas, 1 in sync, 1 needed"])
	brokers.Nodes[1].Start()
	brokers.Nodes[2].Start()
	eventually(t, "the new topics need two replicas too", whole)
}

func TestAStartWaitsForTheBrokersThatANewClusterNeeds(t *testing.T) {
	testenv.NeedBrokers(t)
	brokers := testenv.BrokerSetup{Late: 2, Settings: []string{"offsets.topic.replication.factor=3"}}.Start(t, 3, 0)
	config, waiting := onBrokers(t, brokers.Direct[:1]), make(chan struct{}, 1)
	config.Logger = loggerThatSignals("offsets.topic.replication.factor", waiting)
	var r *topology.Runtime
	started := make(chan error, 1)
	go func() {
		var err error
		r, err = topology.Start(testenv.Context(t), must(topology.New(summing(nil))), config)
		started <- err
	}()
	select {
	case <-waiting:
	case err := <-started:
		require.FailNow(t, "the start did not wait", "%v", err)
	}
	brokers.Nodes[1].Start()
	brokers.Nodes[2].Start()
	require.NoError(t, <-started)
	defer func() { require.NoError(t, r.Close()) }()
	for shape := range replication(t, admin(t, config)) {
		require.Contains(t, shape, "3 replicas")
	}
}
