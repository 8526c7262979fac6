package cache

import (
	"context"
	"strconv"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// Bytes returns the memory that Redis uses, for other prefixes too. It fails on embedded Redis, which does not say.
func (t *Timelines) Bytes(ctx context.Context) (int64, error) {
	var total atomic.Int64
	err := t.eachNode(ctx, func(ctx context.Context, node *redis.Client) error {
		info := node.InfoMap(ctx, "memory")
		if err := info.Err(); err != nil {
			return err
		}
		used, err := strconv.ParseInt(info.Item("Memory", "used_memory"), 10, 64)
		total.Add(used)
		return err
	})
	return total.Load(), err
}
