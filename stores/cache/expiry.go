package cache

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// keyLife is how long a timeline or a hot list is kept after its expiry was last set. One that expires is a miss, and is filled
// again. The expiry is what lets a Redis with a volatile-* policy evict it.
const keyLife = 7 * 24 * time.Hour

// scanGap is the pause after each page of keys, which leaves the server to others most of the time.
const scanGap = 20 * time.Millisecond

func expire(ctx context.Context, key string) redis.Cmder {
	return redis.NewIntCmd(ctx, "expire", key, int(keyLife.Seconds()))
}

// SetMissingExpiries gives an expiry to each of the cache's keys that has none.
//
// A push sets the expiry only when it trims, since a second command for every push would cost too much. So a push can recreate
// an evicted key without one. The first release of Freshet set none at all.
func (t *Timelines) SetMissingExpiries(ctx context.Context) error {
	return t.eachNode(ctx, func(ctx context.Context, node *redis.Client) error {
		return scan(ctx, node, t.prefix, func(keys []string) error {
			pipe := node.Pipeline()
			lives := make([]*redis.DurationCmd, len(keys))
			for i, key := range keys {
				lives[i] = pipe.TTL(ctx, key)
			}
			if _, err := pipe.Exec(ctx); err != nil {
				return err
			}
			for i, key := range keys {
				if lives[i].Val() == -1 {
					pipe.Expire(ctx, key, keyLife)
				}
			}
			_, err := pipe.Exec(ctx)
			time.Sleep(scanGap)
			return err
		})
	})
}
