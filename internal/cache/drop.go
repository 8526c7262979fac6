package cache

import (
	"cmp"
	"context"
	"errors"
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
			for cursor, more := uint64(0), true; more; more = cursor != 0 {
				keys, next, err := node.Scan(ctx, cursor, prefix+"*", pipelineEntries).Result()
				pipe := node.Pipeline()
				for _, key := range keys {
					pipe.Unlink(ctx, key)
				}
				if _, unlinkErr := pipe.Exec(ctx); err != nil || unlinkErr != nil {
					return cmp.Or(err, unlinkErr)
				}
				cursor, found = next, found || len(keys) > 0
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

// Sign keeps an instance's name for a while, and returns the one that it replaces, if any.
func (t *Timelines) Sign(ctx context.Context, name string, life time.Duration) (before string, _ error) {
	before, err := t.client.SetArgs(ctx, t.prefix+"signed", name, redis.SetArgs{Get: true, TTL: life}).Result()
	if errors.Is(err, redis.Nil) {
		return "", nil
	}
	return before, err
}
