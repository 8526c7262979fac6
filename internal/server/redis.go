package server

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/freshetfeed/freshet/internal/embeddedredis"
	"github.com/freshetfeed/freshet/stores/cache"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app"
	"github.com/freshetfeed/freshet/views/api"
)

// expiriesEvery is the pause between two searches for keys without an expiry, and expiriesRetry that after one was not made.
const expiriesEvery, expiriesRetry = 10 * time.Minute, 30 * time.Second

func init() { redis.SetLogger(redisLog{}) }

// redisLog takes go-redis's messages, which repeat the errors that it returns.
type redisLog struct{}

func (redisLog) Printf(ctx context.Context, format string, args ...any) {
	slog.DebugContext(ctx, fmt.Sprintf(format, args...))
}

func (c *core) keyPrefix(generation int) string {
	return fmt.Sprintf("%s:g%d:", c.in.Options.Namespace, generation)
}

// openRedis starts embedded Redis unless a real one is named.
func (c *core) openRedis(ctx context.Context) (err error) {
	c.embeddedRedis = c.Redis == ""
	if c.embeddedRedis {
		server, err := embeddedredis.Start()
		if err != nil {
			return err
		}
		c.in.OnClose(func() error { server.Close(); return nil })
		c.Redis = server.URL
	}
	if c.redis, err = c.openCache(c.keyPrefix(0), c.FeedCap); err != nil {
		return err
	}
	c.in.OnClose(c.redis.Close)
	if c.embeddedRedis {
		c.redis.LimitOrders(c.memory(128)) // They stay for 12 minutes, in this process's memory.
	}
	return c.tryRedis(ctx)
}

// tryRedis refuses a Redis that is wrongly configured. One that is down does not stop the start, since reads can do without it.
func (c *core) tryRedis(ctx context.Context) error {
	err := c.redis.Ping(ctx)
	if err == nil || cache.Misconfigured(err) {
		return err
	}
	c.in.Log.Warn("starting without Redis: until it answers, reads use the search index and syncs fail", "error", err)
	return nil
}

// followTenures has the cache agree with those of other instances, and of this one's earlier starts. Embedded Redis has neither.
func (c *core) followTenures(ctx context.Context) error {
	if c.embeddedRedis {
		return nil
	}
	tenures, err := cache.FollowTenures(ctx, c.in.Shared, c.in.Log)
	if err != nil {
		return err
	}
	c.in.OnClose(tenures.Close)
	c.redis.UseTenures(tenures)
	return nil
}

// setExpiriesRegularly keeps every key evictable. Embedded Redis evicts nothing.
func (c *core) setExpiriesRegularly(ctx context.Context) {
	if c.embeddedRedis {
		return
	}
	for pause := time.Duration(0); topology.Sleep(ctx, pause); {
		pause = expiriesRetry
		if !c.in.Roster.Leads() {
			continue
		}
		err := c.live().Stores.Cache.SetMissingExpiries(ctx)
		if err == nil {
			pause = expiriesEvery
		} else {
			c.in.Log.Debug("could not give an expiry to the keys in Redis that lack one", "error", err)
		}
	}
}

// requireRedis fails a sync while Redis is down: it is the witness of instances that Kafka cannot hear.
func (c *core) requireRedis(ctx context.Context) error {
	if err := c.redis.Ping(ctx); err != nil {
		return fmt.Errorf("a dependency is down: %w", err)
	}
	return nil
}

// oneRedis is the agreement that all instances reach the same server. One leaves a value there, and the others look for it.
//
// If it cannot, only the addresses are compared. Should those lead to two servers, pages are still right: the instances close
// each other's tenures.
func (c *core) oneRedis() app.Agreement {
	offer := func(ctx context.Context) string {
		probe := rand.Text()
		if c.redis.Leave(ctx, probe) != nil {
			return ""
		}
		return probe
	}
	check := func(ctx context.Context, probe string) error {
		found, err := c.redis.Left(ctx, probe)
		if probe != "" && err == nil && !found {
			return errors.New("it uses another Redis: give all instances one --redis")
		}
		return nil
	}
	return app.Agreement{Name: "redis", Offer: offer, Check: check}
}

// carryOrders takes the frozen orders in embedded Redis across a restart, so that their cursors stay good.
func (c *core) carryOrders(ctx context.Context, a *api.API) {
	redis, path := a.Stores.Cache, filepath.Join(c.in.Options.DataDir, "orders-v1")
	if saved, err := os.ReadFile(path); err == nil {
		if err := redis.LoadOrders(ctx, bytes.NewReader(saved)); err != nil {
			a.Log.Warn("cursors of ranked lists from before the restart have expired", "error", err)
		}
	}
	a.OnClose(func() error {
		var saved bytes.Buffer
		if err := redis.SaveOrders(context.WithoutCancel(ctx), &saved); err != nil {
			return err
		}
		return os.WriteFile(path, saved.Bytes(), 0o600)
	})
}
