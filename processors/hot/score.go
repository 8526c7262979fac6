package hot

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/topology"
)

// Review is a decision as an event.
type Review struct {
	Version  int       `json:"version"`
	Decision Decision  `json:"decision"`
	At       time.Time `json:"at"`
}

var (
	// Reviews is <namespace>.hot-reviews, a source of truth: the latest decision on each post.
	Reviews = topology.NewStream("hot-reviews", topology.JSON[Review](), topology.External(), topology.Compacted())
	// Tallies holds each post that has engagement and has not expired, by its id.
	Tallies = topology.NewTable("hot-tallies", tallyCodec)
	// Listed holds those that are public and have standing engagement, under Pair(scope, post).
	Listed = topology.NewTable("hot-listed", tallyCodec)

	tallyCodec = codecs.Binary[Tally]()
	members    = topology.NewTable("hot-members", codecs.Binary[member]())
	decisions  = topology.NewTable("hot-decisions", topology.String)
	// byAge holds the posts in Tallies, oldest first.
	byAge = topology.NewTable("hot-by-age", codecs.Binary[codecs.Ref]())

	sweep = topology.NewTimer("sweep", topology.ProcessingTime)
	purge = topology.NewTimer("purge", topology.ProcessingTime)
)

const (
	sweepEvery = time.Minute
	// chunk is about how many keys one firing of a timer removes.
	chunk = 5000
)

// memberKey spreads a post's members over 256 prefixes, so that a viral post can be removed a piece at a time without
// each scan wading through the deletions of those before.
func memberKey(post, actor string) string {
	return codecs.Pair(post, string([]byte{byte(crc32.ChecksumIEEE([]byte(actor)))})+actor)
}

func ageKey(ref codecs.Ref) string { return codecs.Chronological(ref.At, ref.PostID) }

type scorer struct {
	Settings
	partitions int32
}

func (s scorer) group() topology.Group {
	return topology.Processor(scorerName, topology.Relaxed(),
		topology.Persist(Tallies), topology.Persist(Listed), topology.Persist(members), topology.Persist(decisions), topology.Persist(byAge),
		topology.Lookup(posts.Posts), topology.Lookup(Clocks),
		topology.Input(weighed, func(ctx *topology.Context, id string, a act) error {
			switch a.verb {
			case codecs.Edit:
				s.refresh(ctx, id)
			case recheck:
				if t, found := Tallies.Find(ctx, id); found && s.Expired(t.Ref.At, s.clock(ctx)) {
					retire(ctx, t)
				}
				s.refresh(ctx, id)
			case openRound, closeRound:
				s.round(ctx, id, a)
			default:
				s.engage(ctx, id, a)
			}
			return nil
		}),
		topology.Input(Reviews, func(ctx *topology.Context, id string, r Review) error {
			if r.Version != 1 {
				return fmt.Errorf("the review of %q has format version %d; this build reads 1", id, r.Version)
			}
			decisions.Set(ctx, id, string(r.Decision))
			s.refresh(ctx, id)
			return nil
		}),
		topology.OnTimer(sweep, s.sweep),
		topology.OnTimer(purge, func(ctx *topology.Context, prefix string) error {
			purgeMembers(ctx, prefix)
			return nil
		}),
	)
}

func (s scorer) clock(ctx *topology.Context) Clock {
	all := NoClock
	for p := range s.partitions {
		if clock, found := Clocks.Find(ctx, strconv.Itoa(int(p))); found {
			all = all.Merge(clock)
		}
	}
	return all
}

// describe fills in what a tally takes from its post.
func (s scorer) describe(ctx *topology.Context, id string, t *Tally) {
	post := posts.Posts.Get(ctx, id)
	t.Ref, t.Author, t.Scope = codecs.Ref{At: post.PublishAt, ActivityID: post.ActivityID, PostID: id}, post.ActorID, post.Scope
	t.listable = !post.Deleted && post.Visibility == codecs.Public && !s.Expired(post.PublishAt, s.clock(ctx))
	t.Decision = Decision(decisions.Get(ctx, id))
}

// engage does the same few reads and writes however much engagement the post has.
func (s scorer) engage(ctx *topology.Context, id string, a act) {
	t, found := Tallies.Find(ctx, id)
	if !found {
		// An expired post gets a tally too, until the next sweep: a rival for its id may be just behind it.
		s.describe(ctx, id, &t)
		byAge.Set(ctx, ageKey(t.Ref), t.Ref)
		sweepSoon(ctx)
	}
	key := memberKey(id, a.actor)
	m, known := members.Find(ctx, key)
	if !known {
		t.rows++
	}
	t.count(a.actor, &m, -1)
	m.add(a)
	m.round = t.round
	t.count(a.actor, &m, +1)
	members.Set(ctx, key, m)
	s.save(ctx, t)
}

func (s scorer) refresh(ctx *topology.Context, id string) {
	old, found := Tallies.Find(ctx, id)
	if !found {
		return
	}
	t := old
	s.describe(ctx, id, &t)
	if t.Scope != old.Scope {
		Listed.Delete(ctx, codecs.Pair(old.Scope, id))
	}
	if t.Ref != old.Ref { // A post that was received earlier has claimed the id.
		byAge.Delete(ctx, ageKey(old.Ref))
		byAge.Set(ctx, ageKey(t.Ref), t.Ref)
		t.grown = false
		recount(ctx, &t, false)
	}
	s.save(ctx, t)
}

// round opens or closes a round of repair. Only the latest round of a post can be closed.
func (s scorer) round(ctx *topology.Context, id string, a act) {
	t, found := Tallies.Find(ctx, id)
	if !found {
		return
	}
	if a.verb == openRound {
		t.round = a.at
	} else if t.round == a.at {
		recount(ctx, &t, true)
	}
	s.save(ctx, t)
}

func recount(ctx *topology.Context, t *Tally, dropUntouched bool) {
	t.sums, t.rows = [kinds]sum{}, 0
	prefix := codecs.Pair(t.Ref.PostID, "")
	for key, m := range members.Scan(ctx, prefix) {
		if dropUntouched && m.round != t.round {
			members.Delete(ctx, key)
			continue
		}
		t.count(key[len(prefix)+1:], &m, +1)
		t.rows++
	}
}

func (s scorer) save(ctx *topology.Context, t Tally) {
	if t.unjudged() {
		t.grown = s.clock(ctx).grownBy(t.Ref.At)
	}
	Tallies.Set(ctx, t.Ref.PostID, t)
	if key := codecs.Pair(t.Scope, t.Ref.PostID); t.listable && t.Counts() != (Counts{}) {
		Listed.Set(ctx, key, t)
	} else if Listed.Has(ctx, key) {
		Listed.Delete(ctx, key)
	}
}

// unjudged reports whether a post has anomalous engagement, and counts as one of a new installation so far.
func (t *Tally) unjudged() bool { return !t.grown && min(t.allowed(Like), t.allowed(View)) < 1 }

func sweepSoon(ctx *topology.Context) {
	sweep.Set(ctx, "", ctx.Now().Truncate(sweepEvery).Add(sweepEvery))
}

// sweep removes expired posts. Reads leave them out by themselves, so it need not be prompt.
func (s scorer) sweep(ctx *topology.Context, _ string) error {
	clock, removed := s.clock(ctx), 0
	for _, ref := range byAge.Scan(ctx, "") {
		if !s.Expired(ref.At, clock) {
			sweepSoon(ctx)
			break
		}
		t := Tallies.Get(ctx, ref.PostID)
		retire(ctx, t)
		removed += 3 + min(t.rows, chunk)
		if removed > chunk {
			sweep.Set(ctx, "", ctx.Now())
			break
		}
	}
	return nil
}

func retire(ctx *topology.Context, t Tally) {
	id := t.Ref.PostID
	Tallies.Delete(ctx, id)
	Listed.Delete(ctx, codecs.Pair(t.Scope, id))
	byAge.Delete(ctx, ageKey(t.Ref))
	if t.rows <= chunk {
		purgeMembers(ctx, codecs.Pair(id, ""))
		return
	}
	for piece := range 256 {
		purge.Set(ctx, codecs.Pair(id, string([]byte{byte(piece)})), ctx.Now().Add(time.Duration(piece)*20*time.Millisecond))
	}
}

func purgeMembers(ctx *topology.Context, prefix string) {
	for key := range members.Scan(ctx, prefix) {
		members.Delete(ctx, key)
	}
}
