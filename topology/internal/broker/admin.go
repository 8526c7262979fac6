package broker

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/IBM/sarama"
)

func (c *Client) askController(ctx context.Context, request func(*sarama.Broker) error) error {
	return c.askCoordinator(ctx, "", func(string) (*sarama.Broker, error) { return c.Controller() },
		func(string) error { _, err := c.RefreshController(); return err }, request)
}

// AllTopics lists the topics that the client may see.
func (c *Client) AllTopics(ctx context.Context) (names []string, _ error) {
	err := c.askController(ctx, func(b *sarama.Broker) error {
		found, err := existing(b, nil)
		names = slices.Sorted(maps.Keys(found))
		return err
	})
	return names, err
}

// Expire has the brokers discard all records of some topics at their next check of retention, by default within 5 minutes.
func (c *Client) Expire(ctx context.Context, names []string) error {
	return c.askController(ctx, func(b *sarama.Broker) error {
		return alter(b, names, map[string]string{cleanupPolicy: "delete", retentionMs: "1000"})
	})
}

// DeleteTopics deletes those of some topics that exist.
func (c *Client) DeleteTopics(ctx context.Context, names []string) error {
	return c.askController(ctx, func(b *sarama.Broker) error {
		response, err := b.DeleteTopics(&sarama.DeleteTopicsRequest{Version: 3, Topics: names, Timeout: 20 * time.Second})
		if err != nil {
			return err
		}
		for _, name := range names {
			if code := response.TopicErrorCodes[name]; code != sarama.ErrNoError && code != sarama.ErrUnknownTopicOrPartition {
				return fmt.Errorf("delete topic %s: %w", name, code)
			}
		}
		return nil
	})
}

// Members returns how many members a group has.
func (c *Client) Members(ctx context.Context, group string) (n int, _ error) {
	err := c.askGroup(ctx, group, func(b *sarama.Broker) error {
		response, err := b.DescribeGroups(&sarama.DescribeGroupsRequest{Version: 1, Groups: []string{group}})
		if err != nil || len(response.Groups) == 0 || response.Groups[0].Err == sarama.ErrGroupIDNotFound {
			return err
		}
		n = len(response.Groups[0].Members)
		return check(response.Groups[0].Err)
	})
	return n, err
}

// Bytes returns the size on disk of each of some topics, over all replicas.
func (c *Client) Bytes(partitions []Partition) (map[string]int64, error) {
	request, sizes := &sarama.DescribeLogDirsRequest{Version: 1}, map[string]int64{}
	for topic, indices := range byTopic(partitions) {
		request.DescribeTopics = append(request.DescribeTopics, sarama.DescribeLogDirsRequestTopic{Topic: topic, PartitionIDs: indices})
	}
	for _, listed := range c.Brokers() {
		b, err := c.Broker(listed.ID())
		if err != nil {
			return nil, err
		}
		response, err := b.DescribeLogDirs(request)
		if err != nil {
			return nil, err
		}
		for _, dir := range response.LogDirs {
			for _, topic := range dir.Topics {
				for _, p := range topic.Partitions {
					sizes[topic.Topic] += p.Size
				}
			}
		}
	}
	return sizes, nil
}
