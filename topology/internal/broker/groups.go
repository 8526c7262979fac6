package broker

import (
	"context"
	"fmt"

	"github.com/IBM/sarama"
)

// Member identifies a consumer in one generation of its group. The coordinator refuses offsets from an earlier one.
type Member struct {
	Group, ID, Instance string
	Generation          int32
}

// Position is a group's next offset in a partition, with a note of the group's own.
type Position struct {
	Offset int64
	Note   string
}

// Positions returns the positions that a group has committed. Partitions without one are left out.
func (c *Client) Positions(ctx context.Context, group string, partitions []Partition) (map[Partition]Position, error) {
	positions := map[Partition]Position{}
	return positions, c.askGroup(ctx, group, func(b *sarama.Broker) error {
		response, err := b.FetchOffset(sarama.NewOffsetFetchRequest(sarama.V2_5_0_0, group, byTopic(partitions)))
		if err != nil {
			return err
		}
		if response.Err == sarama.ErrGroupIDNotFound {
			return nil
		}
		if err := check(response.Err); err != nil {
			return fmt.Errorf("fetch offsets of %s: %w", group, err)
		}
		for _, p := range partitions {
			block := response.GetBlock(p.Topic, p.Index)
			if block == nil {
				continue
			}
			if err := check(block.Err); err != nil {
				return fmt.Errorf("fetch offset of %s in %s: %w", group, p, err)
			}
			if block.Offset >= 0 {
				positions[p] = Position{block.Offset, block.Metadata}
			}
		}
		return nil
	})
}

// Commit stores positions outside any transaction.
func (c *Client) Commit(ctx context.Context, m Member, positions map[Partition]Position) error {
	request := &sarama.OffsetCommitRequest{
		Version: 7, ConsumerGroup: m.Group, ConsumerGroupGeneration: m.Generation, ConsumerID: m.ID, GroupInstanceId: &m.Instance,
	}
	for p, at := range positions {
		request.AddBlockWithLeaderEpoch(p.Topic, p.Index, at.Offset, -1, 0, at.Note)
	}
	return c.askGroup(ctx, m.Group, func(b *sarama.Broker) error {
		response, err := b.CommitOffset(request)
		if err != nil {
			return err
		}
		for topic, codes := range response.Errors {
			for index, code := range codes {
				if err := check(code); err != nil {
					return fmt.Errorf("commit offset of %s: %w", Partition{topic, index}, err)
				}
			}
		}
		return nil
	})
}

// Leave takes a static member out of its group, so that the others need not wait for its session to expire. sarama
// never does this for static members.
func (c *Client) Leave(ctx context.Context, group, instance string) error {
	return c.askGroup(ctx, group, func(b *sarama.Broker) error {
		_, err := b.LeaveGroup(&sarama.LeaveGroupRequest{
			Version: 3, GroupId: group, Members: []sarama.MemberIdentity{{GroupInstanceId: &instance}},
		})
		return err
	})
}
