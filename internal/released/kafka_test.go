package released_test

import (
	"encoding/binary"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"
)

// kafkaDump is a namespace on Kafka.
type kafkaDump struct {
	Topics  []topic
	Offsets []committedOffset
}

type topic struct {
	Name, ID   string
	Config     map[string]string
	Partitions [][]record
}

// record is what stands at one offset of a partition: a record, or the marker that ends a transaction.
type record struct {
	Time    time.Time
	Key     []byte
	Value   []byte
	Headers []sarama.RecordHeader `json:",omitempty"`
	// Transactional is set for markers and for the records of transactions. Producer then says whose they are.
	Transactional bool   `json:",omitempty"`
	Producer      int64  `json:",omitempty"`
	Marker        string `json:",omitempty"`
}

const commitMarker, abortMarker = "commit", "abort"

type committedOffset struct {
	Group, Topic string
	Partition    int32
	Offset       int64
	Metadata     string
}

// keepAll are the settings that stop a broker from expiring or compacting records with old timestamps.
var keepAll = map[string]string{"retention.ms": "-1", "segment.ms": "9223372036854775807", "max.compaction.lag.ms": "9223372036854775807"}

// kafka is a connection to a broker that fails its test on any error.
type kafka struct {
	t       *testing.T
	brokers []string
	client  sarama.Client
	admin   sarama.ClusterAdmin
}

func kafkaConfig() *sarama.Config {
	config := sarama.NewConfig()
	config.Version = sarama.V2_8_0_0
	config.Metadata.Full, config.Metadata.AllowAutoTopicCreation = false, false
	config.Metadata.Retry.Max, config.Metadata.Retry.Backoff = 600, 100*time.Millisecond
	config.Admin.Timeout = 25 * time.Second
	return config
}

func dialKafka(t *testing.T, brokers []string) kafka {
	client, err := sarama.NewClient(brokers, kafkaConfig())
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	_, err = client.RefreshController()
	require.NoError(t, err)
	admin, err := sarama.NewClusterAdminFromClient(client)
	require.NoError(t, err)
	return kafka{t, brokers, client, admin}
}

// topicIDs returns the ids of a namespace's topics by name, spelt as the control topic has them.
func (k kafka) topicIDs(namespace string) map[string]string {
	controller, err := k.client.Controller()
	require.NoError(k.t, err)
	metadata, err := controller.GetMetadata(&sarama.MetadataRequest{Version: 10})
	require.NoError(k.t, err)
	ids := map[string]string{}
	for _, found := range metadata.Topics {
		if strings.HasPrefix(found.Name, namespace+".") {
			ids[found.Name] = hex.EncodeToString(found.Uuid[:])
		}
	}
	return ids
}

// describeTopics returns a namespace's topics without their records.
func (k kafka) describeTopics(namespace string) (topics []topic) {
	ids := k.topicIDs(namespace)
	for _, name := range slices.Sorted(maps.Keys(ids)) {
		partitions, err := k.client.Partitions(name)
		require.NoError(k.t, err)
		described, err := k.admin.DescribeConfigs([]*sarama.ConfigResource{{Type: sarama.TopicResource, Name: name}}, sarama.DescribeConfigsOptions{})
		require.NoError(k.t, err)
		require.Equal(k.t, sarama.ErrNoError, described[0].ErrorCode, name)
		config := map[string]string{}
		for _, entry := range described[0].Configs {
			if entry.Source == sarama.SourceTopic {
				config[entry.Name] = entry.Value
			}
		}
		topics = append(topics, topic{name, ids[name], config, make([][]record, len(partitions))})
	}
	return topics
}

func (k kafka) keepAllRecords(topics []topic) {
	changes := map[string]sarama.IncrementalAlterConfigsEntry{}
	for name, value := range keepAll {
		changes[name] = sarama.IncrementalAlterConfigsEntry{Operation: sarama.IncrementalAlterConfigsOperationSet, Value: &value}
	}
	for _, each := range topics {
		require.NoError(k.t, k.admin.IncrementalAlterConfig(sarama.TopicResource, each.Name, changes, false))
	}
}

// dump adds their records to a namespace's topics, and reads the offsets of its groups.
func (k kafka) dump(namespace string, topics []topic) kafkaDump {
	require.Len(k.t, k.topicIDs(namespace), len(topics), "a topic was created after the start")
	dump := kafkaDump{Topics: topics}
	for _, each := range topics {
		for partition := range each.Partitions {
			each.Partitions[partition] = k.read(each.Name, int32(partition))
		}
	}
	groups, err := k.admin.ListConsumerGroups()
	require.NoError(k.t, err)
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		if !strings.HasPrefix(group, namespace+".") {
			continue
		}
		offsets, err := k.admin.ListConsumerGroupOffsets(group, nil)
		require.NoError(k.t, err)
		for name, partitions := range offsets.Blocks {
			for partition, at := range partitions {
				dump.Offsets = append(dump.Offsets, committedOffset{group, name, partition, at.Offset, at.Metadata})
			}
		}
	}
	return dump
}

// read returns all that a partition holds, aborted records and markers included. A record's index is its offset.
func (k kafka) read(name string, partition int32) (records []record) {
	end, err := k.client.GetOffset(name, partition, sarama.OffsetNewest)
	require.NoError(k.t, err)
	leader, err := k.client.Leader(name, partition)
	require.NoError(k.t, err)
	for int64(len(records)) < end {
		const maxBytes = 16 << 20
		request := &sarama.FetchRequest{Version: 10, MaxBytes: maxBytes, Isolation: sarama.ReadUncommitted, SessionEpoch: -1}
		request.AddBlock(name, partition, int64(len(records)), maxBytes, -1)
		response, err := leader.Fetch(request)
		require.NoError(k.t, err)
		block := response.GetBlock(name, partition)
		require.Equal(k.t, sarama.ErrNoError, block.Err, name)
		for _, set := range block.RecordsSet {
			batch := set.RecordBatch
			for _, found := range batch.Records {
				require.EqualValues(k.t, len(records), batch.FirstOffset+found.OffsetDelta, "%s has lost records", name)
				records = append(records, recordOf(batch, found))
			}
		}
	}
	return records
}

func recordOf(batch *sarama.RecordBatch, found *sarama.Record) record {
	var r record
	if batch.IsTransactional {
		r.Transactional, r.Producer = true, batch.ProducerID
	}
	if batch.Control {
		r.Marker = abortMarker
		if sarama.ControlRecordType(binary.BigEndian.Uint16(found.Key[2:])) == sarama.ControlRecordCommit {
			r.Marker = commitMarker
		}
		return r
	}
	r.Time, r.Key, r.Value = batch.FirstTimestamp.Add(found.TimestampDelta).UTC(), found.Key, found.Value
	for _, header := range found.Headers {
		r.Headers = append(r.Headers, *header)
	}
	return r
}
