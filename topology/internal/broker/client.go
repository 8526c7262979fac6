// Package broker holds the Kafka requests that the runtime makes beside goka's: topic checks, the end of committed
// data, group offsets, and the transactions that carry epochs.
package broker

import (
	"context"
	"fmt"
	"sync"

	"github.com/IBM/sarama"
)

// Partition names one partition of a topic.
type Partition struct {
	Topic string
	Index int32
}

func (p Partition) String() string { return fmt.Sprintf("%s/%d", p.Topic, p.Index) }

// Partitions lists the first n partitions of a topic.
func Partitions(topic string, n int32) []Partition {
	all := make([]Partition, n)
	for i := range all {
		all[i] = Partition{topic, int32(i)}
	}
	return all
}

func byTopic(partitions []Partition) map[string][]int32 {
	topics := map[string][]int32{}
	for _, p := range partitions {
		topics[p.Topic] = append(topics[p.Topic], p.Index)
	}
	return topics
}

// Client is one set of connections. A broker answers a connection's requests in order, so a Client must not be shared
// with a consumer, whose fetches wait for data.
type Client struct {
	sarama.Client
	// Snappy names the topics whose batches are compressed with snappy. It is set before the first write.
	Snappy map[string]bool
	// Limits bound the batches that are written. They may be replaced by shared ones before the first request.
	Limits *Limits

	lines lines
	mu    sync.Mutex
	ends  map[Partition]knownEnd
}

// Dial connects to a cluster.
func Dial(brokers []string, config *sarama.Config) (*Client, error) {
	client, err := sarama.NewClient(brokers, config)
	if err != nil {
		return nil, fmt.Errorf("connect to Kafka at %v: %w", brokers, err)
	}
	return &Client{Client: client, Limits: new(Limits), ends: map[Partition]knownEnd{}}, nil
}

func check(code sarama.KError) error {
	if code == sarama.ErrNoError {
		return nil
	}
	return code
}

// askLeaders sends one request to each broker that leads some of the partitions. Every broker is asked again if one
// fails.
func (c *Client) askLeaders(ctx context.Context, partitions []Partition, request func(*sarama.Broker, []Partition) error) error {
	refresh := func() error {
		var topics []string
		for topic := range byTopic(partitions) {
			topics = append(topics, topic)
		}
		return c.RefreshMetadata(topics...)
	}
	return retry(ctx, refresh, func() error {
		led := map[*sarama.Broker][]Partition{}
		for _, p := range partitions {
			leader, err := c.Leader(p.Topic, p.Index)
			if err != nil {
				return fmt.Errorf("find the leader of %s: %w", p, err)
			}
			led[leader] = append(led[leader], p)
		}
		for leader, its := range led {
			if err := c.send(leader, func(b *sarama.Broker) error { return request(b, its) }); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *Client) askCoordinator(ctx context.Context, id string, find func(string) (*sarama.Broker, error), refresh func(string) error, request func(*sarama.Broker) error) error {
	return retry(ctx, func() error { return refresh(id) }, func() error {
		coordinator, err := find(id)
		if err != nil {
			return err
		}
		return c.send(coordinator, request)
	})
}

func (c *Client) askGroup(ctx context.Context, group string, request func(*sarama.Broker) error) error {
	return c.askCoordinator(ctx, group, c.Coordinator, c.RefreshCoordinator, request)
}
