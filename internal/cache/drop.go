package cache

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// eachNode visits every server that holds keys.
func (t *Timelines) eachNode(ctx context.Context, visit func(context.Context, *redis.Client) error) error {
	if cluster, ok := t.client.(*redis.ClusterClient); ok {
		return cluster.ForEachMaster(ctx, visit)
	}
	return visit(ctx, t.client.(*redis.Client))
}

// Drop deletes every key that has a prefix, which must not hold a pattern's characters.
func (t *Timelines) Drop(ctx context.Context, prefix string) error {
	return t.eachNode(ctx, func(ctx context.Context, node *redis.Client) error {
		// Embedded Redis counts a cursor from the first key that is left, so it takes several rounds.
		for found := true; found; {
			found = false
			keys, pipe := node.Scan(ctx, 0, prefix+"*", pipelineEntries).Iterator(), node.Pipeline()
			for keys.Next(ctx) {
				if found = pipe.Unlink(ctx, keys.Val()) != nil; pipe.Len() < pipelineEntries {
					continue
				} else if _, err := pipe.Exec(ctx); err != nil {
					return err
				}
			}
			if _, err := pipe.Exec(ctx); err != nil {
				return err
			} else if err := keys.Err(); err != nil {
				return err
			}
		}
		return nil
	})
}

// Leave puts a word in Redis for a minute, so that another instance can tell whether it uses the same server.
func (t *Timelines) Leave(ctx context.Context, word string) error {
	return t.client.Set(ctx, t.prefix+"probe:"+word, "", time.Minute).Err()
}

// Left reports whether a word has been left here.
func (t *Timelines) Left(ctx context.Context, word string) (bool, error) {
	n, err := t.client.Exists(ctx, t.prefix+"probe:"+word).Result()
	return n > 0, err
}
