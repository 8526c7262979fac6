package topology_test

import (
	"errors"
	"testing"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/topology"
)

// skipRecord moves a stopped group past the next record of a topic with one partition, and leaves its notes.
func skipRecord(t *testing.T, config topology.Config, group, topic string, offset int64) {
	admin, err := sarama.NewClusterAdmin(config.Brokers, config.SaramaConfig())
	require.NoError(t, err)
	found, err := admin.ListConsumerGroupOffsets(group, map[string][]int32{topic: {0}})
	require.NoError(t, err)
	request := &sarama.OffsetCommitRequest{Version: 7, ConsumerGroup: group, ConsumerGroupGeneration: -1}
	request.AddBlockWithLeaderEpoch(topic, 0, offset+1, -1, 0, found.GetBlock(topic, 0).Metadata)
	coordinator, err := admin.Coordinator(group)
	require.NoError(t, err)
	response, err := coordinator.CommitOffset(request)
	require.NoError(t, errors.Join(err, admin.Close()))
	require.Equal(t, sarama.ErrNoError, response.Errors[topic][0])
}

func TestTheAuditCatchesADroppedRecord(t *testing.T) {
	t.Parallel()
	config, ctx := onKafka(t), testenv.Context(t)
	config.Partitions = 1
	reader := topology.Processor("reader", topology.Input(results, func(*topology.Context, string, int64) error { return nil }))
	audit := func(r *topology.Runtime) (emitted, consumed int64, uneven []string) {
		settle(t, r)
		balances, err := r.Audit(ctx)
		require.NoError(t, err)
		for _, b := range balances {
			if emitted, consumed = emitted+b.Emitted.Count, consumed+b.Consumed.Count; !b.Even() {
				uneven = append(uneven, b.Stream+" to "+b.Group)
			}
		}
		return emitted, consumed, uneven
	}
	r := start(t, config, summing(nil), reader)
	send(t, r, numbers, "k", 1, 2, 3)
	send(t, r, results, "from outside", 9)
	emitted, consumed, uneven := audit(r)
	require.Equal(t, []int64{3, 3}, []int64{emitted, consumed})
	require.Empty(t, uneven)
	require.NoError(t, r.Close())

	r = start(t, config, summing(nil))
	send(t, r, numbers, "k", 4, 5)
	settle(t, r)
	topic, fourth := results.Topic(r), records(t, r, results)[4]
	require.NoError(t, r.Close())
	skipRecord(t, config, config.Namespace+".g1.reader", topic, fourth.Offset)

	emitted, consumed, uneven = audit(start(t, config, summing(nil), reader))
	require.Equal(t, []int64{5, 4}, []int64{emitted, consumed})
	require.Equal(t, []string{"results to reader"}, uneven)
}
