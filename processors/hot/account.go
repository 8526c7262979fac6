package hot

import (
	"cmp"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/topology"
)

// The rules that weigh an engagement, in percent. All times are event times.
const (
	fullWeight  = 100
	leastWeight = 5
	// An account earns perActiveDay for each day on which it acted, and perDayOfAge for each day since the first.
	// Today and yesterday do not count, so history is at least 24 hours old.
	perActiveDay = 15
	perDayOfAge  = 2
	activeDays   = 6 // as many as full weight takes
	// An account that has earned less than established has no history to speak of.
	established = 25
	// An account's engagements after the first rateLimit in any rateSpan are suspect.
	rateLimit = 30
	rateSpan  = hour / 6
	// An account's engagements are remembered, to be weighed again, up to these numbers.
	keptActs  = 128
	keptViews = 32
)

// trust is the verdict on one engagement.
type trust struct {
	weight  uint8
	suspect bool // the account had no history, or was over its rate limit
}

func (t *trust) wire(w *codecs.Wire) {
	codecs.Int(w, &t.weight)
	codecs.Bool(w, &t.suspect)
}

// engagement is an account's first of one kind with one post.
type engagement struct {
	at     codecs.Time
	post   string
	kind   Kind
	author int64 // a hash
	trust  trust
}

func wireEngagement(w *codecs.Wire, e *engagement) {
	codecs.Int(w, &e.at)
	codecs.Text(w, &e.post)
	codecs.Int(w, &e.kind)
	codecs.Int(w, &e.author)
	e.trust.wire(w)
	w.Require(e.kind < kinds)
}

func (e engagement) compare(other engagement) int {
	return cmp.Or(cmp.Compare(e.at, other.at), strings.Compare(e.post, other.post), cmp.Compare(e.kind, other.kind))
}

// account is a profile: the first days on which an account acted, and its latest engagements, oldest first.
type account struct {
	days        earliest
	acts, views []engagement
}

func (a *account) Wire(w *codecs.Wire) {
	w.Version(1)
	a.days.Wire(w)
	codecs.List(w, &a.acts, wireEngagement)
	codecs.List(w, &a.views, wireEngagement)
}

// judge weighs the last of some engagements by what the account had done before it.
func (a *account) judge(upTo []engagement, window codecs.Time) trust {
	e, before := upTo[len(upTo)-1], upTo[:len(upTo)-1]
	days, _ := slices.BinarySearch(a.days, e.at/day-1)
	if days == 0 {
		return trust{leastWeight, true}
	}
	earned := min(perActiveDay*days+perDayOfAge*int(e.at/day-a.days[0]), fullWeight)
	if earned < established || e.kind != View && len(before) >= rateLimit && e.at-before[len(before)-rateLimit].at < rateSpan {
		return trust{leastWeight, true}
	}
	// A ring lives on the same accounts backing the same authors, so each further favour to one author counts for less.
	favours := 0
	for _, other := range before {
		if other.author == e.author && other.kind == e.kind && e.kind != View && e.at-other.at <= window {
			favours++
		}
	}
	return trust{weight: uint8(max(earned/max(favours, 1), leastWeight))}
}

var verbs = [kinds]codecs.Verb{codecs.Like, codecs.Comment, codecs.Share, codecs.View}

// add merges an act into the profile. It passes on the act with its weight, and each engagement whose weight changes.
func (a *account) add(in act, window codecs.Time, emit func(act)) (changed bool) {
	rejudge := func(list []engagement, from int) {
		for i := from; i < len(list); i++ {
			if e, verdict := &list[i], a.judge(list[:i+1], window); verdict != e.trust {
				e.trust = verdict
				emit(act{verb: verbs[e.kind], actor: in.actor, post: e.post, at: e.at, trust: verdict})
			}
		}
	}
	changed = a.days.add(in.at/day, activeDays)
	if changed {
		for _, list := range [][]engagement{a.acts, a.views} {
			later, _ := slices.BinarySearchFunc(list, engagement{at: in.at}, engagement.compare)
			rejudge(list, later)
		}
	}
	kind, engages := kindOf(in.verb)
	if !engages {
		return changed
	}
	list, keep := &a.acts, keptActs
	if kind == View {
		list, keep = &a.views, keptViews
	}
	if i := slices.IndexFunc(*list, func(e engagement) bool { return e.kind == kind && e.post == in.post }); i >= 0 {
		if first := (*list)[i]; first.at <= in.at {
			in.trust = first.trust
			emit(in)
			return changed
		}
		*list = slices.Delete(*list, i, i+1)
	}
	e := engagement{at: in.at, post: in.post, kind: kind, author: int64(crc32.ChecksumIEEE([]byte(in.author)))}
	i, _ := slices.BinarySearchFunc(*list, e, engagement.compare)
	*list = slices.Insert(*list, i, e)
	rejudge(*list, i)
	// One window back for the posts that are still listed, and another for the favours that weigh on those.
	stale, _ := slices.BinarySearchFunc(*list, engagement{at: (*list)[len(*list)-1].at - 2*window}, engagement.compare)
	*list = (*list)[max(stale, len(*list)-keep):]
	return true
}

var accounts = topology.NewTable("hot-accounts", codecs.Binary[account]())

// weigher keeps the profiles. It runs with anti-cheat off too, so that turning that on needs no rebuild.
func weigher(window time.Duration) topology.Group {
	return topology.Processor("hot-accounts", topology.Relaxed(),
		topology.Persist(accounts), topology.Output(weighed),
		topology.Input(acts, func(ctx *topology.Context, actor string, in act) error {
			emit := func(out act) { weighed.Emit(ctx, out.post, out) }
			if in.verb.Undoes() || in.at == codecs.Undated { // A row of an edge list has no time to be judged in.
				in.trust.weight = fullWeight
				emit(in)
			} else if a := accounts.Get(ctx, actor); a.add(in, codecs.Time(window.Microseconds()), emit) {
				accounts.Set(ctx, actor, a)
			}
			return nil
		}),
	)
}
