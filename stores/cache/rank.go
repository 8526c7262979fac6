package cache

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// A hot list is a ZSet of Pair(scope, post), scored by rank key, under a mark like a timeline's. The empty scope names
// the global list, which holds the members of all the others too.
func (t *Timelines) rankKey(scope string) string {
	if scope == "" {
		return t.prefix + "rank:global"
	}
	return t.prefix + "rank:scope:" + scope
}

// SetRanks gives members their keys in the global list and in their scope's. A key of -Inf removes the member. A list that does
// not get its changes is a miss from then on, so no fault of Redis's is an error.
func (t *Timelines) SetRanks(ctx context.Context, keys map[string]float64) error {
	w := t.newWriter()
	shrunk := map[string]bool{} // has every list that is written to
	for member, key := range keys {
		scope, _, _ := strings.Cut(member, "\x00")
		for _, list := range slices.Compact([]string{t.rankKey(""), t.rankKey(scope)}) {
			removed := math.IsInf(key, -1)
			if removed {
				w.add(ctx, list, 1, redis.NewIntCmd(ctx, "zrem", list, member))
			} else {
				w.add(ctx, list, 1, redis.NewIntCmd(ctx, "zadd", list, key, member))
			}
			shrunk[list] = shrunk[list] || removed
		}
	}
	sizes := map[string]*redis.IntCmd{}
	for list := range shrunk {
		w.add(ctx, list, 1, expire(ctx, list))
		if shrunk[list] {
			sizes[list] = redis.NewIntCmd(ctx, "zcard", list)
			w.add(ctx, list, 1, sizes[list])
		}
	}
	w.flush(ctx)
	for list, size := range sizes {
		if size.Val() == 1 { // A mark alone is not worth a key, and losing one is always safe.
			w.add(ctx, list, 1, removeFrom(ctx, list, math.Inf(1)))
		}
	}
	return w.commit(ctx)
}

// TopRanks returns the first n members of a hot list. ok is false if it has no valid mark for the token.
func (t *Timelines) TopRanks(ctx context.Context, scope, token string, n int) (members []string, ok bool, err error) {
	found, valid, err := t.top(ctx, t.rankKey(scope), token, n)
	if !valid {
		return nil, false, err
	}
	for _, z := range found {
		members = append(members, z.Member.(string))
	}
	return members, true, nil
}

// Ranks returns all of a hot list with its keys. ok is false if it has no valid mark for the token.
func (t *Timelines) Ranks(ctx context.Context, scope, token string) (keys map[string]float64, ok bool, err error) {
	found, valid, err := t.top(ctx, t.rankKey(scope), token, -1)
	if !valid {
		return nil, false, err
	}
	keys = make(map[string]float64, len(found))
	for _, z := range found {
		keys[z.Member.(string)] = z.Score
	}
	return keys, true, nil
}

// BeginRanks empties the hot lists of some scopes and gives each a pending mark. It returns the fills that it could begin, by
// scope, even with an error for the others.
func (t *Timelines) BeginRanks(ctx context.Context, token string, scopes ...string) (map[string]Fill, error) {
	tokens := make(map[string]string, len(scopes))
	for _, scope := range scopes {
		tokens[scope] = token
	}
	return t.begin(ctx, tokens, t.rankKey, math.Inf(-1))
}

// FinishRanks adds the members that have not been set since the list was emptied, and validates the mark.
func (t *Timelines) FinishRanks(ctx context.Context, fill Fill, keys map[string]float64) error {
	if len(keys) == 0 {
		return t.client.ZRem(ctx, fill.key, fill.mark).Err()
	}
	for members := range slices.Chunk(slices.Collect(maps.Keys(keys)), pipelineEntries) {
		add := []any{"zadd", fill.key, "nx"}
		for _, member := range members {
			add = append(add, keys[member], member)
		}
		if err := t.step(ctx, fill, redis.NewIntCmd(ctx, add...), expire(ctx, fill.key)); err != nil {
			return err
		}
	}
	return t.validate(ctx, fill)
}

// Claim reports whether the caller is the first to claim a turn at a job. Turns must not recur.
func (t *Timelines) Claim(ctx context.Context, job, turn string) (bool, error) {
	last, err := t.client.SetArgs(ctx, t.prefix+"turn:"+job, turn, redis.SetArgs{Get: true, TTL: keyLife}).Result()
	if errors.Is(err, redis.Nil) {
		return true, nil
	}
	return err == nil && last != turn, err
}
