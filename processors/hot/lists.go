package hot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/stores/cache"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app/control"
)

// Lists reads the ranking state of a running topology, and mends it. It is safe for concurrent use.
type Lists struct {
	Settings
	host  topology.Host
	wait  func(context.Context) error
	redis *cache.Timelines
	log   *slog.Logger
	token string // what a ZSet must have been filled for

	clocks          *topology.View[Clock]
	tallies, listed *topology.View[Tally]
	posts           *topology.View[posts.Post]

	writes  cache.Watchdog
	lost    chan string // scopes whose ZSets need a refill
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Open returns the lists of a topology that has [Parts]. wait must cover those, and the groups behind timelines.
func Open(ctx context.Context, host topology.Host, wait func(context.Context) error, s Settings, redis *cache.Timelines, log *slog.Logger) (*Lists, error) {
	l := &Lists{Settings: s, host: host, wait: wait, redis: redis, log: log, lost: make(chan string, 64)}
	era, err := control.Era(ctx, host, "hot", redis.Identity()+" "+s.Formula())
	if err := errors.Join(err, Clocks.Bind(host, &l.clocks), Tallies.Bind(host, &l.tallies), Listed.Bind(host, &l.listed), posts.Posts.Bind(host, &l.posts)); err != nil {
		return nil, err
	}
	l.token = fmt.Sprint(era)
	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	l.running.Go(func() { l.runRefills(ctx) })
	l.running.Go(func() {
		l.writes.Run(ctx, cache.Watch{
			Inputs: func() []topology.Stamp { return []topology.Stamp{l.listed.Stamp("")} },
			Writes: func(ctx context.Context) error { return host.CatchUp(ctx, sinkName) },
		})
	})
	return l, nil
}

// Close stops the work in the background.
func (l *Lists) Close() error {
	l.stop()
	l.running.Wait()
	return nil
}

// Clock returns the clock that ages are measured by.
func (l *Lists) Clock() (Clock, error) {
	all := NoClock
	err := l.clocks.Scan("", "", func(_ string, c Clock) bool {
		all = all.Merge(c)
		return true
	})
	return all, err
}

// Tally returns a post's tally, which is zero if it has no engagement or has expired.
func (l *Lists) Tally(postID string) (Tally, error) { return l.tallies.Get(postID) }

// Place is a post in a hot list.
type Place struct {
	Tally
	Score float64
	// Clock is the time at which the post has that score.
	Clock codecs.Time
	key   float64
}

// Decayed returns the hot score that some engagement gives at an age.
func Decayed(engagement float64, age codecs.Time, halfLife time.Duration) float64 {
	return engagement * math.Exp2(-float64(max(age, 0))/float64(halfLife.Microseconds()))
}

func (l *Lists) appendPlace(places []Place, t *Tally, clock Clock) []Place {
	if key := l.Key(t); !math.IsInf(key, -1) && !l.Expired(t.Ref.At, clock) {
		return append(places, Place{*t, l.Score(t, clock), clock.Newest, key})
	}
	return places
}

func sortPlaces(places []Place) {
	slices.SortFunc(places, func(a, b Place) int { return cmp.Or(cmp.Compare(b.key, a.key), a.Ref.Compare(b.Ref)) })
}

func (l *Lists) scan(scope string, visit func(member string, t *Tally)) error {
	if scope != "" {
		scope = codecs.Pair(scope, "")
	}
	return l.listed.Scan(scope, "", func(member string, t Tally) bool {
		visit(member, &t)
		return true
	})
}

// All returns a whole list from the table, best first. The empty scope is the global list.
func (l *Lists) All(scope string) (places []Place, _ error) {
	clock, err := l.Clock()
	if err != nil {
		return nil, err
	}
	err = l.scan(scope, func(_ string, t *Tally) { places = l.appendPlace(places, t, clock) })
	sortPlaces(places)
	return places, err
}

// Select returns the tallies of public posts that have not expired and pass a test.
func (l *Lists) Select(keep func(*Tally) bool) (kept []Tally, _ error) {
	clock, err := l.Clock()
	if err != nil {
		return nil, err
	}
	err = l.scan("", func(_ string, t *Tally) {
		if !l.Expired(t.Ref.At, clock) && keep(t) {
			kept = append(kept, *t)
		}
	})
	return kept, err
}

// Top returns the beginning of a list, about n places, and whether that is all of it. It asks the ZSet which posts
// those are, and the table if the ZSet cannot be trusted.
func (l *Lists) Top(ctx context.Context, scope string, n int) (places []Place, whole bool, _ error) {
	if l.writes.Held() {
		places, err := l.All(scope)
		return places, true, err
	}
	found, valid, down := l.redis.TopRanks(ctx, scope, l.token, n)
	if !valid {
		places, err := l.All(scope)
		if len(places) > 0 && down == nil {
			select {
			case l.lost <- scope:
			default: // The next read asks again.
			}
		}
		return places, true, err
	}
	clock, err := l.Clock()
	if err != nil {
		return nil, false, err
	}
	for _, member := range found {
		t, err := l.listed.Get(member)
		if err != nil {
			return nil, false, err
		}
		places = l.appendPlace(places, &t, clock)
	}
	sortPlaces(places)
	whole = len(found) < n
	if !whole && len(places) > 0 { // Redis breaks ties in another way, so it may have cut one.
		last := places[len(places)-1].key
		places = slices.DeleteFunc(places, func(p Place) bool { return p.key == last })
	}
	return places, whole, nil
}

func (l *Lists) runRefills(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case scope := <-l.lost:
			_, valid, err := l.redis.TopRanks(ctx, scope, l.token, 1)
			if err == nil && !valid {
				err = l.refill(ctx, scope)
			}
			if err != nil && ctx.Err() == nil {
				l.log.Warn("could not refill a hot list; reads use the table", "error", err)
			}
		}
	}
}

// refill makes ZSets anew. Each is emptied first, and the view then catches up, so whatever the sink wrote before is in
// the view, and whatever it writes later stands. A member that the sink removes meanwhile may come back; reads skip it,
// and the next reconciliation drops it. A list that Redis has no room for stays a miss, which is no error.
func (l *Lists) refill(ctx context.Context, scopes ...string) error {
	fills, err := l.redis.BeginRanks(ctx, l.token, scopes...)
	if err != nil && !cache.IsFull(err) {
		return err
	}
	if len(fills) == 0 {
		return nil
	}
	if err := l.host.CatchUp(ctx, scorerName); err != nil {
		return err
	}
	for scope, fill := range fills {
		keys, err := l.keys(scope)
		if err == nil {
			err = l.redis.FinishRanks(ctx, fill, keys)
		}
		if err != nil && !cache.IsFull(err) {
			return err
		}
	}
	return nil
}

// Decide records a decision on a post, and returns once this instance's lists show it.
func (l *Lists) Decide(ctx context.Context, postID string, d Decision) error {
	if err := Reviews.Publish(ctx, l.host, topology.Record[Review]{Key: postID, Value: Review{1, d, time.Now().UTC()}}); err != nil {
		return err
	}
	if err := l.host.CatchUp(ctx, scorerName); err != nil {
		return err
	}
	if err := l.host.CatchUp(ctx, sinkName); err != nil {
		return err
	}
	return l.redis.Refresh(ctx)
}
