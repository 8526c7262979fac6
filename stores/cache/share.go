package cache

import (
	"context"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/freshetfeed/freshet/internal/breaker"
)

// maxShared bounds the commands of one round trip.
const maxShared = 128

// pipelines lets the reads that come while Redis is answering share the next round trip. A lone read waits for nothing.
type pipelines struct {
	mu      sync.Mutex
	open    *pipeline
	sending sync.Mutex // held during a round trip
}

type pipeline struct {
	commands []redis.Cmder
	run      string
	err      error
	done     sync.WaitGroup
}

// guard makes a call that a request waits for, behind the circuit breaker. A refusal does not count as a failure there, since
// a server that refuses writes may answer reads.
func (t *Timelines) guard(ctx context.Context, call func(context.Context) error) error {
	var refusal error
	_, err := breaker.Call(ctx, t.reads, func(ctx context.Context) (struct{}, error) {
		err := call(ctx)
		if isRefusal(err) {
			refusal, err = err, nil
		}
		return struct{}{}, err
	})
	if err != nil {
		return err
	}
	return refusal
}

// readAlone sends commands to the server of a key, and returns its run.
func (t *Timelines) readAlone(ctx context.Context, key string, commands []redis.Cmder) (run string, _ error) {
	server, err := breaker.Call(ctx, t.reads, func(ctx context.Context) (replication, error) {
		node, err := t.node(ctx, key)
		if err != nil {
			return replication{}, err
		}
		return t.exchange(ctx, node, commands)
	})
	return server.run, err
}

// read is [Timelines.readAlone], but small reads share a pipeline, unless their keys may be on different nodes or Redis is failing.
func (t *Timelines) read(ctx context.Context, key string, small bool, commands []redis.Cmder) (run string, _ error) {
	if _, cluster := t.client.(*redis.ClusterClient); cluster || !small || !t.reads.Healthy() {
		return t.readAlone(ctx, key, commands)
	}
	t.pipelines.mu.Lock()
	next := t.pipelines.open
	leads := next == nil || len(next.commands) >= maxShared
	if leads {
		next = new(pipeline)
		next.done.Add(1)
	}
	t.pipelines.open, next.commands = next, append(next.commands, commands...)
	t.pipelines.mu.Unlock()
	if leads {
		t.pipelines.sending.Lock()
		t.pipelines.mu.Lock()
		if t.pipelines.open == next {
			t.pipelines.open = nil
		}
		t.pipelines.mu.Unlock()
		next.run, next.err = t.readAlone(context.WithoutCancel(ctx), key, next.commands)
		t.pipelines.sending.Unlock()
		next.done.Done()
	}
	next.done.Wait()
	return next.run, next.err
}
