package topology_test

import (
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/topology"
)

func TestOneKeyIsReadBetweenTwoTimes(t *testing.T) {
	stream := topology.NewStream("one", topology.Int64, topology.External(), topology.Partitions(1))
	onBoth(t, func() []topology.Part { return []topology.Part{stream, summing(nil)} }, func(t *testing.T, host topology.Host) {
		ctx := testenv.Context(t)
		for n := range int64(3) {
			send(t, host, stream, "a", 2*n, 2*n+1)
			send(t, host, stream, "b", -1)
			if d, ok := host.(*topology.Driver); ok {
				require.NoError(t, d.Advance(time.Second))
			}
			time.Sleep(2 * time.Millisecond) // Timestamps count milliseconds.
		}
		all := records(t, host, stream)
		between := func(from, to time.Time) (found []int64) {
			first, err := stream.OffsetAt(ctx, host, "a", from)
			require.NoError(t, err)
			end, err := stream.OffsetAt(ctx, host, "a", to)
			require.NoError(t, err)
			for r, err := range stream.ReadKey(ctx, host, "a", first, end) {
				require.NoError(t, err)
				found = append(found, r.Value)
			}
			return found
		}
		require.Equal(t, []int64{2, 3}, between(all[2].Timestamp, all[4].Timestamp))
		require.Equal(t, []int64{4, 5}, between(all[2].Timestamp.Add(time.Microsecond), time.Now().Add(time.Hour)))
		require.Equal(t, []int64{0, 1}, between(time.Time{}, all[2].Timestamp))
		end, err := stream.End(ctx, host, "a")
		require.NoError(t, err)
		require.EqualValues(t, 9, end)
		_, err = sums.Changes().End(ctx, host, "a")
		require.ErrorContains(t, err, "foreign or a table")
	})
}

func TestAStreamHasItsCompressionAndEnforcedRetention(t *testing.T) {
	t.Parallel()
	config := onKafka(t)
	client, err := sarama.NewClient(config.Brokers, config.SaramaConfig())
	require.NoError(t, err)
	admin, err := sarama.NewClusterAdminFromClient(client)
	require.NoError(t, err)
	defer func() { _ = admin.Close() }()
	topic := config.Namespace + ".kept"
	for keep, millis := range map[time.Duration]string{time.Hour: "3600000", 2 * time.Hour: "7200000"} {
		stream := topology.NewStream("kept", topology.Int64, topology.External(), topology.Partitions(1), topology.Snappy(), topology.EnforcedRetention(keep))
		r := start(t, config, stream, topology.Processor("copy", topology.Output(stream),
			topology.Input(numbers, func(ctx *topology.Context, key string, n int64) error { stream.Emit(ctx, key, n); return nil })))
		send(t, r, numbers, "a", 1)
		settle(t, r)
		require.NoError(t, r.Close())
		eventually(t, "the retention is "+millis, func() bool {
			resource := &sarama.ConfigResource{Type: sarama.TopicResource, Name: topic, ConfigNames: []string{"retention.ms"}}
			found, err := admin.DescribeConfigs([]*sarama.ConfigResource{resource}, sarama.DescribeConfigsOptions{})
			return err == nil && len(found[0].Configs) == 1 && found[0].Configs[0].Value == millis
		})
	}
	leader, err := client.Leader(topic, 0)
	require.NoError(t, err)
	request := &sarama.FetchRequest{Version: 10, MaxBytes: 1 << 20, SessionEpoch: -1}
	request.AddBlock(topic, 0, 0, 1<<20, -1)
	response, err := leader.Fetch(request)
	require.NoError(t, err)
	require.Equal(t, sarama.CompressionSnappy, response.GetBlock(topic, 0).RecordsSet[0].RecordBatch.Codec)
}
