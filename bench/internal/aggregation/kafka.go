package aggregation

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/freshetfeed/freshet/topology"
)

const partitions = 4

// cluster sets the work up and checks the results, with plain sarama.
type cluster struct {
	sarama.Client
	admin  sarama.ClusterAdmin
	prefix string // of every topic of this benchmark
}

func connect(brokers []string) (*cluster, error) {
	config := topology.Config{}.SaramaConfig()
	config.Producer.Flush.Frequency, config.Producer.Flush.Bytes = 20*time.Millisecond, 256<<10
	config.Consumer.MaxWaitTime = 20 * time.Millisecond
	client, err := sarama.NewClient(brokers, config)
	if err != nil {
		return nil, err
	}
	admin, err := sarama.NewClusterAdmin(brokers, config)
	return &cluster{client, admin, fmt.Sprint("bench", time.Now().UnixNano())}, err
}

func (c *cluster) create(topic string) error {
	if err := c.admin.CreateTopic(topic, &sarama.TopicDetail{NumPartitions: partitions, ReplicationFactor: 1}, false); err != nil {
		return err
	}
	return c.RefreshMetadata(topic)
}

// drop deletes the topics whose names begin with a prefix.
func (c *cluster) drop(prefix string) error {
	topics, err := c.admin.ListTopics()
	for topic := range topics {
		if strings.HasPrefix(topic, prefix) {
			err = errors.Join(err, c.admin.DeleteTopic(topic))
		}
	}
	return err
}

// input is a topic of amounts, with the sums that they must give.
type input struct {
	topic   string
	records int
	sums    map[string]int64
}

func (c *cluster) add(in *input, n int, key func(i int) int) error {
	producer, err := sarama.NewSyncProducerFromClient(c)
	if err != nil {
		return err
	}
	var batch []*sarama.ProducerMessage
	for i := 0; i < n && err == nil; i++ {
		name, amount := "user-"+strconv.Itoa(key(i)), int64(1+i%100)
		in.sums[name] += amount
		batch = append(batch, &sarama.ProducerMessage{Topic: in.topic, Key: sarama.StringEncoder(name), Value: sarama.StringEncoder(strconv.FormatInt(amount, 10))})
		if len(batch) == 100_000 || i == n-1 {
			err, batch = producer.SendMessages(batch), nil
		}
	}
	in.records += n
	return errors.Join(err, producer.Close())
}

// awaitCommit returns once a group has committed its whole input.
func (c *cluster) awaitCommit(ctx context.Context, group string, in *input) error {
	for ctx.Err() == nil {
		offsets, err := c.admin.ListConsumerGroupOffsets(group, nil)
		if err != nil {
			return err
		}
		var committed int64
		for p := range int32(partitions) {
			if block := offsets.GetBlock(in.topic, p); block != nil {
				committed += max(block.Offset, 0)
			}
		}
		if committed == int64(in.records) {
			return nil
		}
		time.Sleep(10 * time.Millisecond)
	}
	return context.Cause(ctx)
}

// verify checks that the output has one committed record for each input, and that each key ends at its sum.
func (c *cluster) verify(output string, in *input) error {
	consumer, err := sarama.NewConsumerFromClient(c)
	if err != nil {
		return err
	}
	sums, records := make(map[string]int64, len(in.sums)), 0
	for p := range int32(partitions) {
		partition, err := consumer.ConsumePartition(output, p, sarama.OffsetOldest)
		if err != nil {
			return err
		}
		quiet := time.NewTicker(500 * time.Millisecond)
		for seen := -1; seen < records; {
			seen = records
			for reading := true; reading; {
				select {
				case m := <-partition.Messages():
					sums[string(m.Key)], _ = strconv.ParseInt(string(m.Value), 10, 64)
					records++
				case <-quiet.C:
					reading = false
				}
			}
		}
		quiet.Stop()
		if err := partition.Close(); err != nil {
			return err
		}
	}
	if records != in.records || !maps.Equal(sums, in.sums) {
		return fmt.Errorf("wrong result: %d outputs for %d inputs, sums equal: %t", records, in.records, maps.Equal(sums, in.sums))
	}
	return consumer.Close()
}
