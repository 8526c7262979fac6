// Package cache owns what is kept in Redis: cached timelines, hot lists, and the frozen orders of ranked lists.
//
// A timeline is a ZSet of refs, scored by time. Above them all sits at most one mark. Being in the same key, the mark
// is lost whenever the entries are, and a key without a valid mark is a miss however many pushes have recreated it.
//
// A valid mark promises that the newest cap entries of the set are the newest cap of the timeline's pushed entries,
// give or take some that reads filter out, and that a smaller set is the whole timeline. That stays true because
// entries are only added, or trimmed from below the newest cap. Entries below that rank prove nothing: an old entry
// may have been pushed after newer ones were trimmed.
//
// A mark is made in two steps. Begin places it as pending. The caller then waits until the source of the fill holds
// everything whose push might have been missed, and Finish adds the entries and validates the mark, but only if it is
// still there, since a push may have been lost with it.
//
// A mark names what it vouches for: the caller's token, which changes whenever pushes to the reader had a gap or a new
// author was followed; and the Redis server's run, because a restored snapshot or a promoted replica brings back marks
// whose later pushes are gone. run.go says what a run is under Sentinel and in a cluster.
//
// No command or transaction names two keys, so each stays in one slot of a cluster.
package cache

import (
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/breaker"
)

const (
	// pendingScore is above any time. A valid mark has +inf.
	pendingScore = 1e18
	// markPrefix holds the format's version. No id begins with NUL.
	markPrefix = "\x00v1:"
)

// Timelines is the cache. It is safe for concurrent use.
type Timelines struct {
	client  redis.UniversalClient
	address string
	prefix  string
	cap     int
	run     atomic.Pointer[string] // of a single server, and otherwise nil
	reads   *breaker.Breaker
	trips   trips
	trims   trimCounts
	orders  *orderMinutes
}

// Cap returns how many entries a timeline keeps.
func (t *Timelines) Cap() int { return t.cap }

// key has a hash tag, but a reader's own braces can cut it short, so nothing may count on two keys sharing a slot.
func (t *Timelines) key(reader string) string { return t.prefix + "feed:{" + reader + "}" }

func voucher(run, token string) string { return markPrefix + run + ":" + token + ":" }

// summit is a set's top member, with the run of the server that gave it.
type summit struct {
	redis.Z
	run string
}

func (s summit) vouches(token string) bool {
	return math.IsInf(s.Score, 1) && strings.HasPrefix(s.Member.(string), voucher(s.run, token))
}

// top reads a set's top member and the n below it, at one instant with some other commands on the set.
func (t *Timelines) top(ctx context.Context, key string, n int, others ...redis.Cmder) (top summit, rest []redis.Z, _ error) {
	found := redis.NewZSliceCmd(ctx, "zrevrange", key, 0, n, "withscores")
	run, err := t.read(ctx, key, n >= 0 && n <= maxShared, append(others, found))
	if err != nil || len(found.Val()) == 0 {
		return top, nil, err
	}
	return summit{found.Val()[0], run}, found.Val()[1:], nil
}

// Page is a stretch of a cached timeline with no pushed entry missing.
type Page struct {
	Refs []codecs.Ref
	// Whole is set if the timeline has no pushed entries after these.
	Whole bool
}

// Read returns up to n entries that come after a position. ok is false if the reader has no valid mark for the token.
// An empty page that is not Whole means that the cache does not reach that far back.
func (t *Timelines) Read(ctx context.Context, reader, token string, after codecs.Ref, n int) (page Page, ok bool, err error) {
	// Entries that tie with the position come again, so ask for more until some are new.
	for want := n + 1; ; want *= 4 {
		mark, newer, found, err := t.fetch(ctx, t.key(reader), after, want)
		if err != nil || !mark.vouches(token) {
			return Page{}, false, err
		}
		trusted := found[:max(min(len(found), t.cap-newer), 0)]
		page = Page{Refs: make([]codecs.Ref, 0, len(trusted)), Whole: len(found) < want && newer+len(found) < t.cap}
		for _, z := range trusted {
			if ref := codecs.RefOf(codecs.Time(z.Score), z.Member.(string)); ref.Compare(after) > 0 {
				page.Refs = append(page.Refs, ref)
			}
		}
		if len(page.Refs) > 0 || len(trusted) < want {
			return page, true, nil
		}
	}
}

// fetch reads, at one instant, a set's top member, how many entries are newer than a position, and up to n that are not.
func (t *Timelines) fetch(ctx context.Context, key string, after codecs.Ref, n int) (top summit, newer int, found []redis.Z, err error) {
	if after == codecs.Top {
		top, found, err = t.top(ctx, key, n)
		return top, 0, found, err
	}
	score := strconv.FormatInt(int64(after.At), 10)
	above := redis.NewIntCmd(ctx, "zcount", key, "("+score, "+inf")
	rest := redis.NewZSliceCmd(ctx, "zrevrangebyscore", key, score, "-inf", "withscores", "limit", 0, n)
	top, _, err = t.top(ctx, key, 0, above, rest)
	return top, int(above.Val()) - 1, rest.Val(), err
}

// Fill is a mark that is pending.
type Fill struct{ key, mark string }

// Begin replaces a reader's mark with a pending one.
func (t *Timelines) Begin(ctx context.Context, reader, token string) (Fill, error) {
	return t.begin(ctx, t.key(reader), token, fmt.Sprint(int64(pendingScore)))
}

// begin replaces all that a set has from a score up with a pending mark.
func (t *Timelines) begin(ctx context.Context, key, token, from string) (Fill, error) {
	run, err := t.atOnce(ctx, key)
	if err != nil {
		return Fill{}, err
	}
	fill, pipe := Fill{key, voucher(run, token) + rand.Text()[:10]}, t.client.TxPipeline()
	pipe.ZRemRangeByScore(ctx, fill.key, from, "+inf")
	pipe.ZAdd(ctx, fill.key, redis.Z{Score: pendingScore, Member: fill.mark})
	_, err = pipe.Exec(ctx)
	return fill, err
}

// Finish adds the newest Cap entries of the timeline, or all if there are fewer, and validates the mark.
func (t *Timelines) Finish(ctx context.Context, fill Fill, newest []codecs.Ref) error {
	if len(newest) > 0 {
		members := make([]redis.Z, len(newest))
		for i, ref := range newest {
			members[i] = redis.Z{Score: float64(ref.At), Member: ref.Member()}
		}
		// Apart from the next step, which must not run if this one fails, as it does when Redis is out of memory.
		if err := t.client.ZAdd(ctx, fill.key, members...).Err(); err != nil {
			return err
		}
	}
	pipe := t.client.Pipeline()
	t.trim(ctx, pipe, fill.key)
	pipe.ZAddXX(ctx, fill.key, redis.Z{Score: math.Inf(1), Member: fill.mark})
	_, err := pipe.Exec(ctx)
	return err
}

// trim leaves the newest cap entries and room for a mark.
func (t *Timelines) trim(ctx context.Context, pipe redis.Pipeliner, key string) {
	pipe.ZRemRangeByRank(ctx, key, 0, -int64(t.cap)-2)
}

// Free drops readers' timelines.
func (t *Timelines) Free(ctx context.Context, readers []string) error {
	pipe := t.client.Pipeline()
	for _, reader := range readers {
		pipe.Unlink(ctx, t.key(reader))
	}
	_, err := pipe.Exec(ctx)
	return err
}
