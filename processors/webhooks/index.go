package webhooks

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/topology"
)

// Index finds the webhooks of an event without looking at the others. Each set of rules is filed under the values of its
// narrowest rule: its actors, or else its tags, or else its verbs.
type Index struct {
	byID           map[string]*Subscription
	byActor, byTag map[string][]filed
	byVerb         map[codecs.Verb][]filed
	earliest       codecs.Time
	fingerprint    int64
}

type filed struct {
	*Subscription
	rules *Rules
}

// NewIndex indexes subscriptions by their ids.
func NewIndex(all iter.Seq2[string, Subscription]) *Index {
	x := &Index{
		byID: map[string]*Subscription{}, byActor: map[string][]filed{}, byTag: map[string][]filed{}, byVerb: map[codecs.Verb][]filed{},
		earliest: math.MaxInt64,
	}
	for id, s := range all {
		if !s.Exists() {
			continue
		}
		x.byID[id], x.earliest, x.fingerprint = &s, min(x.earliest, s.Created), x.fingerprint^s.fingerprint()
		x.file(filed{&s, &s.Current.Rules})
		if s.Former.From != 0 {
			x.file(filed{&s, &s.Former.Rules})
		}
	}
	return x
}

func (x *Index) file(f filed) {
	switch r := f.rules; {
	case len(r.ActorIDs) > 0:
		fileUnder(x.byActor, r.ActorIDs, f)
	case len(r.Tags) > 0:
		fileUnder(x.byTag, r.Tags, f)
	default:
		verbs := slices.Clone(r.Verbs)
		for v := range sequels {
			if r.follows(v) && !has(r.Verbs, v) {
				verbs = append(verbs, v)
			}
		}
		fileUnder(x.byVerb, verbs, f)
	}
}

func fileUnder[K comparable](shelf map[K][]filed, keys []K, f filed) {
	for _, key := range keys {
		shelf[key] = append(shelf[key], f)
	}
}

// Match returns the webhooks whose rules follow an event, each once, in order of id. It does not ask whether the event
// may be shown, and is not for edits, deletes and withdrawals, which go where their subject went.
func (x *Index) Match(e *codecs.Event) (found []*Subscription) {
	try := func(candidates []filed) {
		for _, f := range candidates {
			if f.rulesFor(e) == f.rules && f.rules.match(e) {
				found = append(found, f.Subscription)
			}
		}
	}
	try(x.byActor[e.ActorID])
	try(x.byVerb[e.Verb])
	for _, tag := range e.Tags {
		try(x.byTag[tag])
	}
	slices.SortFunc(found, func(a, b *Subscription) int { return cmp.Compare(a.ID, b.ID) })
	return slices.Compact(found)
}

// sharedIndex is an instance's index, built again whenever the table's fingerprint differs from its own.
type sharedIndex struct {
	building sync.Mutex
	latest   atomic.Pointer[Index]
}

func lookUpSubscriptions() topology.Option {
	return topology.Options(topology.Lookup(Subscriptions), topology.Lookup(fingerprint))
}

func (s *sharedIndex) get(ctx *topology.Context) *Index {
	current := func() *Index {
		if x := s.latest.Load(); x != nil && x.fingerprint == fingerprint.Get(ctx, "all") {
			return x
		}
		return nil
	}
	if x := current(); x != nil {
		return x
	}
	s.building.Lock()
	defer s.building.Unlock()
	x := current()
	if x == nil {
		x = NewIndex(Subscriptions.Scan(ctx, ""))
		s.latest.Store(x)
	}
	return x
}
