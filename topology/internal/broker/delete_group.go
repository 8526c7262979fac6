package broker

import (
	"context"
	"fmt"

	"github.com/IBM/sarama"
)

// DeleteGroup deletes a consumer group and its offsets, if it exists. Kafka refuses while the group has members.
func (c *Client) DeleteGroup(ctx context.Context, group string) error {
	return c.askGroup(ctx, group, func(b *sarama.Broker) error {
		response, err := b.DeleteGroups(&sarama.DeleteGroupsRequest{Version: 1, Groups: []string{group}})
		if err != nil {
			return err
		}
		code := response.GroupErrorCodes[group]
		if code != sarama.ErrNoError && code != sarama.ErrGroupIDNotFound {
			return fmt.Errorf("delete group %s: %w", group, code)
		}
		return nil
	})
}
