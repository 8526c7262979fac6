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
// whose later pushes are gone.
package cache

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/freshetfeed/freshet/codecs"
)

const (
	// pendingScore is above any time. A valid mark has +inf.
	pendingScore = 1e18
	// markPrefix holds the format's version. No id begins with NUL.
	markPrefix = "\x00v1:"
)

// Timelines is the cache. It is safe for concurrent use.
type Timelines struct {
	client *redis.Client
	prefix string
	cap    int
	run    atomic.Pointer[string]
	trims  trimCounts
	orders orderMinutes
}

// Open returns the cache at a redis:// URL. Keys begin with prefix, and each holds about capacity entries.
func Open(url, prefix string, capacity int) (*Timelines, error) {
	options, err := redis.ParseURL(url)
	if err != nil {
		return nil, errors.New("the Redis address must be a URL such as redis://host:6379") // err would show the password.
	}
	t := &Timelines{prefix: prefix, cap: capacity}
	t.run.Store(new(""))
	t.orders.written = map[int64]bool{}
	// Reads can do without Redis, and the sink retries by itself, so failing fast is best.
	options.MaxRetries, options.DialerRetries, options.ContextTimeoutEnabled = 1, 1, true
	options.Protocol, options.DisableIdentity = 2, true
	// A restart or failover breaks every connection, so the run is up to date before the new server answers anything.
	options.OnConnect = func(ctx context.Context, conn *redis.Conn) error {
		info := conn.InfoMap(ctx, "server")
		run := info.Item("Server", "run_id")
		if run == "" {
			return errors.Join(errors.New("INFO server gives no run_id"), info.Err())
		}
		t.run.Store(new(run[:min(len(run), 12)]))
		return nil
	}
	t.client = redis.NewClient(options)
	return t, nil
}

// Close closes the connections.
func (t *Timelines) Close() error { return t.client.Close() }

// Ping reports whether Redis answers.
func (t *Timelines) Ping(ctx context.Context) error {
	if err := t.client.Ping(ctx).Err(); err != nil {
		return fmt.Errorf("redis: %w", err)
	}
	return nil
}

// Cap returns how many entries a timeline keeps.
func (t *Timelines) Cap() int { return t.cap }

// Identity names the server and the cap. Marks made under one identity are void once another has been in use.
func (t *Timelines) Identity() string {
	return fmt.Sprintf("%s/%d cap %d", t.client.Options().Addr, t.client.Options().DB, t.cap)
}

func (t *Timelines) key(reader string) string { return t.prefix + "feed:{" + reader + "}" }

func (t *Timelines) voucher(token string) string {
	return markPrefix + *t.run.Load() + ":" + token + ":"
}

func (t *Timelines) vouches(top redis.Z, token string) bool {
	return math.IsInf(top.Score, 1) && strings.HasPrefix(top.Member.(string), t.voucher(token))
}

// top reads a set's top member and the n below it.
func (t *Timelines) top(ctx context.Context, key string, n int) (top redis.Z, rest []redis.Z, err error) {
	if rest, err = t.client.ZRevRangeWithScores(ctx, key, 0, int64(n)).Result(); len(rest) == 0 {
		return top, nil, err
	}
	return rest[0], rest[1:], err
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
		if err != nil || !t.vouches(mark, token) {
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
func (t *Timelines) fetch(ctx context.Context, key string, after codecs.Ref, n int) (top redis.Z, newer int, found []redis.Z, err error) {
	if after == codecs.Top {
		top, found, err = t.top(ctx, key, n)
		return top, 0, found, err
	}
	score, pipe := strconv.FormatInt(int64(after.At), 10), t.client.TxPipeline()
	first := pipe.ZRevRangeWithScores(ctx, key, 0, 0)
	above := pipe.ZCount(ctx, key, "("+score, "+inf")
	rest := pipe.ZRevRangeByScoreWithScores(ctx, key, &redis.ZRangeBy{Min: "-inf", Max: score, Count: int64(n)})
	if _, err := pipe.Exec(ctx); err != nil || len(first.Val()) == 0 {
		return top, 0, nil, err
	}
	return first.Val()[0], int(above.Val()) - 1, rest.Val(), nil
}

// Fill is a mark that is pending.
type Fill struct{ key, mark string }

// Begin replaces a reader's mark with a pending one.
func (t *Timelines) Begin(ctx context.Context, reader, token string) (Fill, error) {
	return t.begin(ctx, t.key(reader), token, fmt.Sprint(int64(pendingScore)))
}

// begin replaces all that a set has from a score up with a pending mark.
func (t *Timelines) begin(ctx context.Context, key, token, from string) (Fill, error) {
	if err := t.Ping(ctx); err != nil { // It learns the run.
		return Fill{}, err
	}
	fill, pipe := Fill{key, t.voucher(token) + rand.Text()[:10]}, t.client.TxPipeline()
	pipe.ZRemRangeByScore(ctx, fill.key, from, "+inf")
	pipe.ZAdd(ctx, fill.key, redis.Z{Score: pendingScore, Member: fill.mark})
	_, err := pipe.Exec(ctx)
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
