package metrics

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"

	appmetrics "github.com/freshetfeed/freshet/topology/app/metrics"
)

// slowTrip is the time from which a round trip counts as slow.
const slowTrip = 100 * time.Millisecond

// Redis returns the hook for a cache's client.
func (m *Metrics) Redis() redis.Hook { return m.redis }

// redisHook measures round trips, and does not allocate.
type redisHook struct {
	read, write trips
	written     prometheus.Counter
}

type trips struct {
	call
	commands, slow prometheus.Counter
}

func (m *Metrics) newRedisHook() *redisHook {
	seconds := m.registry.Histograms("freshet_redis_trip_seconds", "Time of a round trip to Redis: one command, or a pipeline.", appmetrics.CallBuckets, "kind")
	failed := m.registry.Counters("freshet_redis_errors_total", "Round trips to Redis that failed.", "kind")
	commands := m.registry.Counters("freshet_redis_commands_total", "Commands sent to Redis.", "kind")
	slow := m.registry.Counters("freshet_redis_slow_trips_total", "Round trips to Redis that took 100 ms or more.", "kind")
	of := func(kind string) trips {
		return trips{call{seconds.WithLabelValues(kind), failed.WithLabelValues(kind)}, commands.WithLabelValues(kind), slow.WithLabelValues(kind)}
	}
	return &redisHook{of("read"), of("write"), m.registry.Counters("freshet_redis_written_bytes_total", "Bytes of the arguments of writes to Redis.").WithLabelValues()}
}

func (h *redisHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (h *redisHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, command redis.Cmder) error {
		began := time.Now()
		err := next(ctx, command)
		h.count(time.Since(began), err, command)
		return err
	}
}

func (h *redisHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		began := time.Now()
		err := next(ctx, commands)
		h.count(time.Since(began), err, commands...)
		return err
	}
}

func (h *redisHook) count(took time.Duration, err error, commands ...redis.Cmder) {
	kind := &h.read
	if writes(commands) {
		kind = &h.write
		h.written.Add(float64(size(commands)))
	}
	if errors.Is(err, redis.Nil) {
		err = nil
	}
	kind.commands.Add(float64(len(commands)))
	kind.done(took, err)
	if took >= slowTrip {
		kind.slow.Inc()
	}
}

// writes reports whether a trip changes anything. It avoids Cmder.Name, which allocates for a name in upper case.
func writes(commands []redis.Cmder) bool {
	for _, command := range commands {
		switch name, _ := command.Args()[0].(string); name {
		case "ZADD", "zadd", "zrem", "zremrangebyrank", "zremrangebyscore", "set", "hset", "del", "unlink":
			return true
		}
	}
	return false
}

// size takes a number for 8 bytes.
func size(commands []redis.Cmder) (bytes int) {
	for _, command := range commands {
		for _, argument := range command.Args() {
			switch a := argument.(type) {
			case string:
				bytes += len(a)
			case []byte:
				bytes += len(a)
			default:
				bytes += 8
			}
		}
	}
	return bytes
}
