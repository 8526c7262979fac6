package released_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

// A dump is loaded under another namespace, and a broker gives topics new ids. Both are named inside records, as in the
// control topic and in dead letters. Each is replaced with a text of the same length, so no format need be understood.

// createTopics creates a dump's topics in a namespace, and returns pairs of a name or an id and what replaces it.
func (k kafka) createTopics(dump kafkaDump, oldNamespace, namespace string) (renames []string) {
	require.Len(k.t, namespace, len(oldNamespace))
	request := &sarama.CreateTopicsRequest{Version: 3, Timeout: 25 * time.Second, TopicDetails: map[string]*sarama.TopicDetail{}}
	rename := strings.NewReplacer(oldNamespace, namespace).Replace
	for _, each := range dump.Topics {
		config := maps.Clone(each.Config)
		maps.Copy(config, keepAll)
		detail := &sarama.TopicDetail{NumPartitions: int32(len(each.Partitions)), ReplicationFactor: 1, ConfigEntries: map[string]*string{}}
		for name, value := range config {
			detail.ConfigEntries[name] = &value
		}
		request.TopicDetails[rename(each.Name)] = detail
	}
	controller, err := k.client.Controller()
	require.NoError(k.t, err)
	response, err := controller.CreateTopics(request)
	require.NoError(k.t, err)
	for name, outcome := range response.TopicErrors {
		require.Equal(k.t, sarama.ErrNoError, outcome.Err, "%s: %v", name, outcome)
	}

	var ids map[string]string
	await(k.t, "the topics to be listed", func() bool {
		ids = k.topicIDs(namespace)
		return len(ids) == len(dump.Topics)
	})
	renames = []string{oldNamespace, namespace}
	for _, each := range dump.Topics {
		renames = append(renames, each.ID, ids[rename(each.Name)])
	}
	return renames
}

// load writes a dump's records and markers at the offsets that they had, and commits its groups' offsets.
func (k kafka) load(dump kafkaDump, renames *strings.Replacer) {
	topics := make(chan topic, len(dump.Topics))
	for _, each := range dump.Topics {
		topics <- each
	}
	close(topics)
	var loaders errgroup.Group
	for range 8 {
		loaders.Go(func() error {
			l := loader{kafka: k, renames: renames}
			defer l.close()
			for each := range topics {
				for partition, records := range each.Partitions {
					err := l.write(renames.Replace(each.Name), int32(partition), records)
					if err != nil {
						return fmt.Errorf("load partition %d of %s: %w", partition, each.Name, err)
					}
				}
			}
			return nil
		})
	}
	require.NoError(k.t, loaders.Wait())

	for _, at := range dump.Offsets {
		group, name := renames.Replace(at.Group), renames.Replace(at.Topic)
		request := &sarama.OffsetCommitRequest{Version: 7, ConsumerGroup: group, ConsumerGroupGeneration: sarama.GroupGenerationUndefined}
		request.AddBlockWithLeaderEpoch(name, at.Partition, at.Offset, -1, 0, at.Metadata)
		coordinator, err := k.client.Coordinator(group)
		require.NoError(k.t, err)
		response, err := coordinator.CommitOffset(request)
		require.NoError(k.t, err)
		require.Equal(k.t, sarama.ErrNoError, response.Errors[name][at.Partition], group)
	}
}

// loader writes one partition at a time. It needs a producer for each transaction that is open at once.
type loader struct {
	kafka
	renames *strings.Replacer
	plain   sarama.SyncProducer
	idle    []sarama.SyncProducer
	all     []sarama.SyncProducer
}

func (l *loader) write(name string, partition int32, records []record) error {
	open := map[int64]sarama.SyncProducer{}
	for offset, r := range records {
		producer, err := l.producerFor(r, open)
		if err != nil {
			return err
		}
		if r.Marker == "" {
			err = l.send(producer, name, partition, int64(offset), r)
		} else {
			err = l.endTransaction(producer, name, partition, int64(offset), r)
			delete(open, r.Producer)
		}
		if err != nil {
			return fmt.Errorf("offset %d: %w", offset, err)
		}
	}
	if len(open) > 0 {
		return errors.New("a transaction has no marker")
	}
	return nil
}

// producerFor returns the producer that writes a record, and begins its transaction if that is not among the open ones.
func (l *loader) producerFor(r record, open map[int64]sarama.SyncProducer) (_ sarama.SyncProducer, err error) {
	if !r.Transactional {
		if l.plain == nil {
			l.plain, err = l.newProducer("")
		}
		return l.plain, err
	}
	if open[r.Producer] != nil {
		return open[r.Producer], nil
	}
	if len(l.idle) == 0 {
		producer, err := l.newProducer("fixture-" + rand.Text())
		if err != nil {
			return nil, err
		}
		l.idle = append(l.idle, producer)
	}
	open[r.Producer], l.idle = l.idle[0], l.idle[1:]
	return open[r.Producer], open[r.Producer].BeginTxn()
}

func (l *loader) newProducer(transactionalID string) (sarama.SyncProducer, error) {
	config := kafkaConfig()
	config.Net.MaxOpenRequests = 1
	config.Producer.Idempotent, config.Producer.RequiredAcks = true, sarama.WaitForAll
	config.Producer.Return.Successes, config.Producer.Partitioner = true, sarama.NewManualPartitioner
	config.Producer.Retry.Max = 600
	config.Producer.Transaction.ID = transactionalID
	config.Producer.Transaction.Retry.Max, config.Producer.Transaction.Retry.Backoff = 10_000, 5*time.Millisecond
	producer, err := sarama.NewSyncProducer(l.brokers, config)
	if err == nil {
		l.all = append(l.all, producer)
	}
	return producer, err
}

func (l *loader) send(producer sarama.SyncProducer, name string, partition int32, offset int64, r record) error {
	renamed := func(data []byte) sarama.Encoder {
		if data == nil {
			return nil
		}
		return sarama.StringEncoder(l.renames.Replace(string(data)))
	}
	_, written, err := producer.SendMessage(&sarama.ProducerMessage{
		Topic: name, Partition: partition, Timestamp: r.Time, Key: renamed(r.Key), Value: renamed(r.Value), Headers: r.Headers,
	})
	if err == nil && written != offset {
		return fmt.Errorf("the record was written at offset %d", written)
	}
	return err
}

// endTransaction returns once the marker has its offset. The broker writes it after it has answered.
func (l *loader) endTransaction(producer sarama.SyncProducer, name string, partition int32, offset int64, r record) error {
	end := producer.CommitTxn
	if r.Marker == abortMarker {
		end = producer.AbortTxn
	}
	err := end()
	if err != nil {
		return err
	}
	l.idle = append(l.idle, producer)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		next, err := l.client.GetOffset(name, partition, sarama.OffsetNewest)
		if err != nil || next > offset {
			return err
		}
	}
	return errors.New("the broker has written no marker")
}

func (l *loader) close() {
	for _, producer := range l.all {
		_ = producer.Close()
	}
}
