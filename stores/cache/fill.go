package cache

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"math"

	"github.com/redis/go-redis/v9"

	"github.com/freshetfeed/freshet/codecs"
)

// Fill is a mark that is pending.
type Fill struct {
	key, mark string
	run       string // of the mark's tenure
}

// IsFull reports whether a fill has failed because Redis is out of memory. The set is then left without a valid mark.
func IsFull(err error) bool { return redis.IsOOMError(err) || errors.Is(err, errMarkRefused) }

// errMarkRefused stands for EXECABORT, behind which go-redis hides the cause. The server has just taken a removal.
var errMarkRefused = errors.New("the Redis server has refused to add a mark, as it does when it is out of memory")

// Begin replaces the marks of some readers with pending ones. tokens has each reader's token. Begin returns the fills that it
// could begin, by reader, even with an error for the others.
func (t *Timelines) Begin(ctx context.Context, tokens map[string]string) (map[string]Fill, error) {
	return t.begin(ctx, tokens, t.key, pendingScore)
}

// begin replaces all that some sets have from a score up with a pending mark. keyOf gives the key for each name in tokens.
func (t *Timelines) begin(ctx context.Context, tokens map[string]string, keyOf func(string) string, from float64) (map[string]Fill, error) {
	// The run is learnt through a write, so that no tenure is opened for a server that takes none.
	w := t.newWriter()
	for name := range tokens {
		key := keyOf(name)
		w.add(ctx, key, 1, removeFrom(ctx, key, from))
	}
	w.flush(ctx)
	if err := t.tenures.openFor(ctx, w.runs); err != nil {
		return nil, err
	}
	fills, failure := map[string]Fill{}, w.cause
	for name, token := range tokens {
		key := keyOf(name)
		slot := t.slot(key)
		present := t.tenures.of(slot)
		if !present.open() || present.Run != w.runs[slot] {
			failure = cmp.Or(failure, errRunEnded)
			continue
		}
		fill := Fill{key, markStart(present, token) + rand.Text()[:10], present.Run}
		// In one transaction, so that two fills at once cannot leave two marks.
		_, err := t.client.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
			return pipe.BatchProcess(ctx, removeFrom(ctx, key, from), redis.NewIntCmd(ctx, "zadd", key, pendingScore, fill.mark), expire(ctx, key))
		})
		switch {
		case err == nil:
			fills[name] = fill
		case redis.IsExecAbortError(err):
			failure = cmp.Or(failure, errMarkRefused)
		default:
			return fills, err
		}
	}
	return fills, failure
}

func removeFrom(ctx context.Context, key string, score float64) redis.Cmder {
	return redis.NewIntCmd(ctx, "zremrangebyscore", key, score, "+inf")
}

var errRunEnded = errors.New("the Redis server has changed during a fill")

// Finish adds the newest Cap entries of the timeline, or all if there are fewer, and validates the mark.
func (t *Timelines) Finish(ctx context.Context, fill Fill, newest []codecs.Ref) error {
	if len(newest) > 0 {
		add := append(make([]any, 0, 2+2*len(newest)), "zadd", fill.key)
		for _, ref := range newest {
			add = append(add, int64(ref.At), ref.Member())
		}
		if err := t.step(ctx, fill, redis.NewIntCmd(ctx, add...), t.trim(ctx, fill.key), expire(ctx, fill.key)); err != nil {
			return err
		}
	}
	return t.validate(ctx, fill)
}

// validate makes a mark valid if it is still there. It has a round trip of its own, since it must not happen if the entries
// were refused.
func (t *Timelines) validate(ctx context.Context, fill Fill) error {
	return t.step(ctx, fill, redis.NewIntCmd(ctx, "zadd", fill.key, "xx", math.Inf(1), fill.mark))
}

// step sends commands of a fill, and fails unless the fill's run has executed them all.
func (t *Timelines) step(ctx context.Context, fill Fill, commands ...redis.Cmder) error {
	node, err := t.node(ctx, fill.key)
	if err != nil {
		return err
	}
	server, err := t.exchange(ctx, node, commands)
	err = cmp.Or(err, firstError(commands))
	if err == nil && server.run != fill.run {
		return errRunEnded
	}
	return err
}
