package hot

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/topology"
)

const (
	hour = codecs.Time(time.Hour / time.Microsecond)
	day  = 24 * hour
	// youngHours is in how many different hours a partition must have seen activity before accounts can be expected to
	// have a history.
	youngHours = 48
)

// Clock is event time, as far as the posts and engagements of one partition, or of all, have moved it.
type Clock struct {
	// Newest is the greatest publishAt.
	Newest codecs.Time
	// grown is when the installation stopped being new, or Undated if it has not.
	grown codecs.Time
}

// NoClock is the clock before any event.
var NoClock = Clock{codecs.Undated, codecs.Undated}

// Wire implements [codecs.Wired].
func (c *Clock) Wire(w *codecs.Wire) {
	w.Version(1)
	codecs.Int(w, &c.Newest)
	codecs.Int(w, &c.grown)
}

// Merge returns the clock of two partitions together.
func (c Clock) Merge(other Clock) Clock {
	c.Newest = max(c.Newest, other.Newest)
	if !c.grownBy(other.grown) && other.grown != codecs.Undated {
		c.grown = other.grown
	}
	return c
}

func (c Clock) grownBy(at codecs.Time) bool { return c.grown != codecs.Undated && c.grown <= at }

// earliest is the first few of a set of times, in order. It is the same whatever order they are added in.
type earliest []codecs.Time

func (e *earliest) Wire(w *codecs.Wire) {
	w.Version(1)
	codecs.List(w, (*[]codecs.Time)(e), codecs.Int)
}

func (e *earliest) add(at codecs.Time, keep int) (changed bool) {
	i, known := slices.BinarySearch(*e, at)
	if known || i >= keep {
		return false
	}
	*e = slices.Insert(*e, i, at)[:min(len(*e)+1, keep)]
	return true
}

var (
	// Clocks holds each partition's clock, under its number.
	Clocks = topology.NewTable("hot-clocks", codecs.Binary[Clock]())

	firstHours = topology.NewTable("hot-first-hours", codecs.Binary[earliest]())
	// parked holds engagement with posts that have not arrived, under Pair(post, activity). awaited lists those posts,
	// which spares the others a scan.
	parked  = topology.NewTable("hot-parked", actCodec, topology.TTL(maxParked))
	awaited = topology.NewTable("hot-awaited", topology.String, topology.TTL(maxParked))

	// removedShares has the key of each share that is deleted or hidden.
	removedShares = topology.NewTable("hot-removed-shares", topology.String)
)

// maxParked is how long engagement is kept here for its post. If the post comes later still, the next reconciliation finds
// its engagement in the log.
const maxParked = 14 * 24 * time.Hour

// router keeps the clocks, and sends each engagement to its account once the post's author is known.
func router() topology.Group {
	return topology.Processor("hot-route", topology.Relaxed(),
		topology.Persist(Clocks), topology.Persist(firstHours), topology.Persist(parked), topology.Persist(awaited), topology.Persist(removedShares),
		topology.Lookup(posts.Posts), topology.Output(acts), topology.Output(weighed),
		topology.Input(ingest.ByPost, route),
		topology.Input(posts.Posts.Changes(), release),
		topology.Input(posts.Shares.Changes(), routeShareFate),
	)
}

func release(ctx *topology.Context, id string, post posts.Post) error {
	weighed.Emit(ctx, id, act{verb: codecs.Edit})
	if !awaited.Has(ctx, id) {
		return nil
	}
	awaited.Delete(ctx, id)
	for key, a := range parked.Scan(ctx, codecs.Pair(id, "")) {
		parked.Delete(ctx, key)
		a.author = post.ActorID
		acts.Emit(ctx, a.actor, a)
	}
	return nil
}

func route(ctx *topology.Context, _ string, e codecs.Event) error {
	if _, engages := kindOf(e.Verb); !engages && e.Verb != codecs.Post {
		return nil
	}
	if !e.Verb.Undoes() && e.PublishAt != codecs.Undated {
		tick(ctx, e.PublishAt)
	}
	if e.Verb == codecs.Post {
		acts.Emit(ctx, e.ActorID, act{verb: e.Verb, actor: e.ActorID, at: e.PublishAt})
	} else {
		// What takes back an erased account's doings has no id of its own.
		sendOrPark(ctx, actOf(e, ""), cmp.Or(e.ActivityID, codecs.Pair(e.ActorID, string(e.Verb))))
	}
	return nil
}

func isRemoved(share *posts.Post) bool { return share.Verb == codecs.Share && !share.Stands() }

func routeShareFate(ctx *topology.Context, key string, share posts.Post) error {
	removed := isRemoved(&share)
	switch {
	case removed == removedShares.Has(ctx, key):
		return nil
	case removed:
		removedShares.Set(ctx, key, "")
	default:
		removedShares.Delete(ctx, key)
	}
	name := codecs.Pair(share.ActorID, string(removeShare))
	if stale := codecs.Pair(share.ObjectID, name); parked.Has(ctx, stale) { // It must not be released after this one.
		parked.Delete(ctx, stale)
	}
	sendOrPark(ctx, shareFate(&share.Event, removed), name)
	return nil
}

// sendOrPark sends an act on if its post has arrived, and otherwise keeps it under a name.
func sendOrPark(ctx *topology.Context, a act, name string) {
	if post, arrived := posts.Posts.Find(ctx, a.post); arrived {
		a.author = post.ActorID
		acts.Emit(ctx, a.actor, a)
		return
	}
	parked.Set(ctx, codecs.Pair(a.post, name), a)
	awaited.Set(ctx, a.post, "")
}

func tick(ctx *topology.Context, at codecs.Time) {
	key := strconv.Itoa(int(ctx.Partition()))
	old, found := Clocks.Find(ctx, key)
	if !found {
		old = NoClock
	}
	clock := Clock{max(old.Newest, at), old.grown}
	if !old.grownBy(at) {
		if hours := firstHours.Get(ctx, key); hours.add(at/hour, youngHours) {
			firstHours.Set(ctx, key, hours)
			if len(hours) == youngHours {
				clock.grown = hours[youngHours-1] * hour
			}
		}
	}
	if clock != old {
		Clocks.Set(ctx, key, clock)
	}
}
