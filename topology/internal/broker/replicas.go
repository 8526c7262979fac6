package broker

import (
	"context"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/IBM/sarama"
)

// A topic gets 3 replicas where the cluster has room for them, and then needs 2 of them for a write.
const wantedReplicas, wantedInSync = 3, 2

// Replicate takes one step towards as many replicas as the brokers that are up allow, for topics that were created when
// there were fewer. It returns the topics that still have too few. Kafka copies at full speed, so only one topic is given
// new replicas at a time.
func (c *Client) Replicate(ctx context.Context, names []string) (short []string, _ error) {
	err := c.askController(ctx, func(b *sarama.Broker) error {
		cluster, err := b.GetMetadata(&sarama.MetadataRequest{Version: 10, Topics: names})
		if err != nil {
			return err
		}
		racks := map[int32]string{}
		for _, up := range cluster.Brokers {
			racks[up.ID()] = up.Rack()
		}
		replicas := min(len(racks), wantedReplicas)
		lacking, copying := map[string][]*sarama.PartitionMetadata{}, false
		var inSync []string
		for _, topic := range cluster.Topics {
			fewestInSync := wantedReplicas
			for _, p := range topic.Partitions {
				if len(p.Replicas) < replicas {
					lacking[topic.Name] = append(lacking[topic.Name], p)
				}
				copying = copying || catchingUp(p, racks)
				fewestInSync = min(fewestInSync, len(p.Isr))
			}
			if topic.Err == sarama.ErrNoError && fewestInSync == wantedReplicas {
				inSync = append(inSync, topic.Name)
			}
		}
		short = slices.Sorted(maps.Keys(lacking))
		if len(short) > 0 && !copying {
			if err := addReplicas(b, short[0], lacking[short[0]], replicas, racks); err != nil {
				return err
			}
		}
		return demandInSync(b, inSync)
	})
	return short, err
}

// catchingUp reports whether a partition has a replica that is up and not in sync.
func catchingUp(p *sarama.PartitionMetadata, racks map[int32]string) bool {
	return slices.ContainsFunc(p.Replicas, func(id int32) bool {
		_, up := racks[id]
		return up && !slices.Contains(p.Isr, id)
	})
}

// addReplicas removes no replica, and every instance makes the same choice, so instances need not agree on who asks.
func addReplicas(b *sarama.Broker, topic string, partitions []*sarama.PartitionMetadata, replicas int, racks map[int32]string) error {
	request := &sarama.AlterPartitionReassignmentsRequest{TimeoutMs: int32((20 * time.Second).Milliseconds())}
	for _, p := range partitions {
		spread := crc32.ChecksumIEEE([]byte(topic)) + uint32(p.ID)
		request.AddBlock(topic, p.ID, place(p.Replicas, replicas, racks, spread))
	}
	response, err := b.AlterPartitionReassignments(request)
	if err == nil {
		err = check(response.ErrorCode)
	}
	if err != nil {
		return fmt.Errorf("add replicas to topic %s: %w", topic, err)
	}
	return nil
}

// place extends a list of replicas to a length, with brokers of other racks first. spread chooses among equals.
func place(present []int32, length int, racks map[int32]string, spread uint32) []int32 {
	brokers := slices.Sorted(maps.Keys(racks))
	first := spread % uint32(len(brokers))
	brokers = slices.Concat(brokers[first:], brokers[:first])
	placed := slices.Clone(present)
	for _, anyRack := range []bool{false, true} {
		for _, id := range brokers {
			rackTaken := slices.ContainsFunc(placed, func(other int32) bool { return racks[other] == racks[id] })
			if len(placed) < length && !slices.Contains(placed, id) && (anyRack || !rackTaken) {
				placed = append(placed, id)
			}
		}
	}
	return placed
}

// demandInSync raises min.insync.replicas of topics whose replicas are all in sync, so that it stops no write.
func demandInSync(b *sarama.Broker, topics []string) error {
	described, err := describe(b, topics)
	if err != nil {
		return err
	}
	lax := slices.DeleteFunc(topics, func(topic string) bool { return described[topic].number(minInSync, wantedInSync) >= wantedInSync })
	return alter(b, lax, map[string]string{minInSync: strconv.Itoa(wantedInSync)})
}
