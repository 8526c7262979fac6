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
// A mark names what it is valid for: the caller's token, which changes whenever pushes to the reader had a gap or a new
// author was followed; and a tenure, which ends when Redis may have missed a write. tenures.go gives the steps.
//
// No command or transaction names two keys, so each stays in one slot of a cluster.
package cache

import (
	"context"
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
	markPrefix = "\x00v2:"
)

// Timelines is the cache. It is safe for concurrent use.
type Timelines struct {
	client  redis.UniversalClient
	address string
	prefix  string
	cap     int
	tenures *Tenures
	// processRun is the run of a server that shows no replication id, and otherwise nil.
	processRun atomic.Pointer[string]
	replicas   replicaCount
	reads      *breaker.Breaker
	pipelines  pipelines
	trims      trimCounts
	orders     *orderMinutes
}

// Cap returns how many entries a timeline keeps.
func (t *Timelines) Cap() int { return t.cap }

// key has a hash tag, but a reader's own braces can cut it short, so nothing may count on two keys sharing a slot.
func (t *Timelines) key(reader string) string { return t.prefix + "feed:{" + reader + "}" }

// Share has the cache use the tenures of another on the same server, and count its orders with the other's. It must be called
// before the cache is used.
func (t *Timelines) Share(other *Timelines) { t.tenures, t.orders = other.tenures, other.orders }

// markStart is how every mark for a tenure and a token begins. The rest is random.
func markStart(e tenure, token string) string { return markPrefix + e.ID + ":" + token + ":" }

// top reads the n members below a set's mark, or with -1 all, and then runs some further reads of the set. valid is false unless
// the set had one valid mark for the token throughout.
func (t *Timelines) top(ctx context.Context, key, token string, n int, further ...redis.Cmder) (members []redis.Z, valid bool, _ error) {
	present := t.tenures.of(t.slot(key))
	if !present.open() {
		return nil, false, nil
	}
	first := redis.NewZSliceCmd(ctx, "zrevrange", key, 0, n, "withscores")
	last := first
	commands := append([]redis.Cmder{first}, further...)
	if len(further) > 0 {
		last = redis.NewZSliceCmd(ctx, "zrevrange", key, 0, 0, "withscores")
		commands = append(commands, last)
	}
	run, err := t.read(ctx, key, n >= 0 && n <= maxShared, commands)
	if err != nil || run != present.Run || firstError(commands) != nil || len(first.Val()) == 0 || len(last.Val()) == 0 {
		return nil, false, err
	}
	mark := first.Val()[0]
	if mark != last.Val()[0] || !math.IsInf(mark.Score, 1) || !strings.HasPrefix(mark.Member.(string), markStart(present, token)) {
		return nil, false, nil
	}
	return first.Val()[1:], true, nil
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
		found, newer, valid, err := t.fetch(ctx, t.key(reader), token, after, want)
		if !valid {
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

// fetch reads up to n entries that are not newer than a position, and counts those that are. The count comes second, so a push
// in between can only make fewer of the entries trusted.
func (t *Timelines) fetch(ctx context.Context, key, token string, after codecs.Ref, n int) (found []redis.Z, newer int, valid bool, err error) {
	if after == codecs.Top {
		found, valid, err = t.top(ctx, key, token, n)
		return found, 0, valid, err
	}
	score := strconv.FormatInt(int64(after.At), 10)
	rest := redis.NewZSliceCmd(ctx, "zrevrangebyscore", key, score, "-inf", "withscores", "limit", 0, n)
	above := redis.NewIntCmd(ctx, "zcount", key, "("+score, "("+strconv.FormatInt(pendingScore, 10))
	_, valid, err = t.top(ctx, key, token, 0, rest, above)
	return rest.Val(), int(above.Val()), valid, err
}
