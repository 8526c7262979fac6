package cache

import (
	"context"

	"github.com/redis/go-redis/v9"
)

// scan visits a server's keys that have a prefix, a page at a time. The prefix must not hold a pattern's characters.
func scan(ctx context.Context, node *redis.Client, prefix string, visit func(keys []string) error) error {
	for cursor := uint64(0); ; {
		keys, next, err := node.Scan(ctx, cursor, prefix+"*", pipelineEntries).Result()
		if err == nil {
			err = visit(keys)
		}
		if err != nil || next == 0 {
			return err
		}
		cursor = next
	}
}

// Drop deletes every key that has a prefix, which must not hold a pattern's characters.
func (t *Timelines) Drop(ctx context.Context, prefix string) error {
	return t.eachNode(ctx, func(ctx context.Context, node *redis.Client) error {
		// Embedded Redis counts a cursor from the first key that is left, so it takes several rounds.
		for {
			found := 0
			err := scan(ctx, node, prefix, func(keys []string) error {
				found += len(keys)
				pipe := node.Pipeline()
				for _, key := range keys {
					pipe.Unlink(ctx, key)
				}
				_, err := pipe.Exec(ctx)
				return err
			})
			if err != nil || found == 0 {
				return err
			}
		}
	})
}
