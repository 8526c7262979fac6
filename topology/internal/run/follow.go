package run

import (
	"context"
	"fmt"

	"github.com/IBM/sarama"

	"github.com/freshetfeed/freshet/topology/internal/broker"
	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/wait"
)

// Follow visits the records of a stream with one partition, from an offset on and then as they come, until ctx ends. It
// joins no group, so every caller sees them all. It rides out Kafka's outages.
func (r *Runtime) Follow(ctx context.Context, s *graph.Stream, from int64, visit func(*graph.Message)) error {
	topic, partitions, err := r.layout.Locate(s)
	if err != nil {
		return err
	}
	if partitions != 1 {
		return fmt.Errorf("%s has %d partitions, and only a stream with 1 can be followed", s.Name, partitions)
	}
	config := r.config.SaramaConfig()
	config.Consumer.Return.Errors = false
	for failures := 0; ctx.Err() == nil; failures++ {
		err := consume(ctx, r.config.Brokers, config, broker.Partition{Topic: topic}, from, func(m *graph.Message) {
			from = m.Offset + 1
			failures = 0
			visit(m)
		})
		r.config.Logger.Debug("following a stream again", "topic", topic, "error", err)
		wait.Sleep(ctx, wait.Reconnect.Pause(failures))
	}
	return context.Cause(ctx)
}

func consume(ctx context.Context, brokers []string, config *sarama.Config, p broker.Partition, from int64, visit func(*graph.Message)) error {
	client, err := broker.Dial(brokers, config)
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	starts, err := client.Starts(ctx, []broker.Partition{p})
	if err != nil {
		return err
	}
	consumer, err := sarama.NewConsumerFromClient(client)
	if err != nil {
		return err
	}
	records, err := consumer.ConsumePartition(p.Topic, p.Index, max(from, starts[p]))
	if err != nil {
		return err
	}
	defer func() { _ = records.Close() }()
	for {
		select {
		case m, open := <-records.Messages():
			if !open {
				return sarama.ErrClosedClient
			}
			visit(m)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
