package cache

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// Leave puts a word in Redis for a minute, so that another instance can tell whether it uses the same server.
func (t *Timelines) Leave(ctx context.Context, word string) error {
	return t.guard(ctx, func(ctx context.Context) error {
		return t.client.Set(ctx, t.prefix+"probe:"+word, "", time.Minute).Err()
	})
}

// Left reports whether a word has been left here.
func (t *Timelines) Left(ctx context.Context, word string) (bool, error) {
	var n int64
	err := t.guard(ctx, func(ctx context.Context) (err error) {
		n, err = t.client.Exists(ctx, t.prefix+"probe:"+word).Result()
		return err
	})
	return n > 0, err
}

// replicaWait is how long a signature waits to reach the replicas.
const replicaWait = 500 * time.Millisecond

// replicaCount remembers the most replicas that a run has had. A deposed master no longer counts the one that was promoted.
type replicaCount struct {
	mu   sync.Mutex
	most replication
}

// raise takes note of a server's present state, and returns the count for its run.
func (c *replicaCount) raise(server replication) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if server.run != "" && (server.run != c.most.run || server.replicas > c.most.replicas) {
		c.most = server
	}
	return c.most.replicas
}

// Sign keeps an instance's name for a while, and returns the name that was there before, if any. A Redis that refuses the new
// name still tells the old one.
//
// signed is set if the master and each of its replicas have the name. Then none of them has been promoted, so every other
// instance that signs will find it.
func (t *Timelines) Sign(ctx context.Context, name string, life time.Duration) (before string, signed bool, _ error) {
	key := t.prefix + "signed"
	node, err := t.node(ctx, key)
	if err != nil {
		return "", false, err
	}
	swap := redis.NewStringCmd(ctx, "set", key, name, "px", life.Milliseconds(), "get")
	commands := []redis.Cmder{swap}
	replicas := t.replicas.raise(replication{})
	copies := redis.NewIntCmd(ctx, "wait", replicas, replicaWait.Milliseconds())
	if replicas > 0 {
		commands = append(commands, copies)
	}
	server, err := t.exchange(ctx, node, commands)
	if err != nil {
		return "", false, err
	}
	replicas = t.replicas.raise(server)
	if swap.Err() == nil || errors.Is(swap.Err(), redis.Nil) {
		return swap.Val(), server.run != "" && int(copies.Val()) >= replicas, nil
	}
	before, err = t.client.Get(ctx, key).Result()
	if errors.Is(err, redis.Nil) {
		return "", false, nil
	}
	return before, false, err
}
