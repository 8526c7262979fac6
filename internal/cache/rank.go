package cache

import (
	"context"
	"errors"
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

// SetRanks gives members their keys in the global list and in their scope's. A key of -Inf removes the member.
func (t *Timelines) SetRanks(ctx context.Context, keys map[string]float64) error {
	pipe, shrunk := t.client.Pipeline(), map[string]bool{}
	for member, key := range keys {
		scope, _, _ := strings.Cut(member, "\x00")
		for _, list := range slices.Compact([]string{t.rankKey(""), t.rankKey(scope)}) {
			if math.IsInf(key, -1) {
				pipe.ZRem(ctx, list, member)
				shrunk[list] = true
			} else {
				pipe.ZAdd(ctx, list, redis.Z{Score: key, Member: member})
			}
		}
		if pipe.Len() >= pipelineEntries {
			if _, err := pipe.Exec(ctx); err != nil {
				return err
			}
		}
	}
	sizes := map[string]*redis.IntCmd{}
	for list := range shrunk {
		sizes[list] = pipe.ZCard(ctx, list)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	for list, size := range sizes {
		if size.Val() == 1 { // A mark alone would keep the key for ever, and losing one is always safe.
			pipe.ZRemRangeByScore(ctx, list, "+inf", "+inf")
		}
	}
	_, err := pipe.Exec(ctx)
	return err
}

// TopRanks returns the first n members of a hot list. ok is false if it has no valid mark for the token.
func (t *Timelines) TopRanks(ctx context.Context, scope, token string, n int) (members []string, ok bool, err error) {
	mark, found, err := t.top(ctx, t.rankKey(scope), n)
	if err != nil || !mark.vouches(token) {
		return nil, false, err
	}
	for _, z := range found {
		members = append(members, z.Member.(string))
	}
	return members, true, nil
}

// Ranks returns all of a hot list with its keys. ok is false if it has no valid mark for the token.
func (t *Timelines) Ranks(ctx context.Context, scope, token string) (keys map[string]float64, ok bool, err error) {
	mark, found, err := t.top(ctx, t.rankKey(scope), -1)
	if err != nil || !mark.vouches(token) {
		return nil, false, err
	}
	keys = make(map[string]float64, len(found))
	for _, z := range found {
		keys[z.Member.(string)] = z.Score
	}
	return keys, true, nil
}

// BeginRanks empties a hot list and gives it a pending mark.
func (t *Timelines) BeginRanks(ctx context.Context, scope, token string) (Fill, error) {
	return t.begin(ctx, t.rankKey(scope), token, "-inf")
}

// FinishRanks adds the members that have not been set since the list was emptied, and validates the mark.
func (t *Timelines) FinishRanks(ctx context.Context, fill Fill, keys map[string]float64) error {
	members := make([]redis.Z, 0, len(keys))
	for member, key := range keys {
		members = append(members, redis.Z{Score: key, Member: member})
	}
	if len(members) == 0 {
		return t.client.ZRem(ctx, fill.key, fill.mark).Err()
	}
	for some := range slices.Chunk(members, pipelineEntries) {
		if err := t.client.ZAddNX(ctx, fill.key, some...).Err(); err != nil {
			return err
		}
	}
	return t.client.ZAddXX(ctx, fill.key, redis.Z{Score: math.Inf(1), Member: fill.mark}).Err()
}

// Claim reports whether the caller is the first to claim a turn at a job. Turns must not recur.
func (t *Timelines) Claim(ctx context.Context, job, turn string) (bool, error) {
	last, err := t.client.SetArgs(ctx, t.prefix+"turn:"+job, turn, redis.SetArgs{Get: true}).Result()
	if errors.Is(err, redis.Nil) {
		return true, nil
	}
	return err == nil && last != turn, err
}
