package webhooks

import (
	"slices"
	"sync"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/topology"
)

// FilterGroup names the processor that writes the delivery log.
const FilterGroup = "webhook-filter"

// maxAge is how long after its arrival an event can still be logged. It is longer than an event can wait for its post and
// then for its subject. A new generation passes over older events, so nothing about them needs to be remembered.
const maxAge = 2*maxWait + 2*24*time.Hour

// audience is a sorted list of webhooks' ids.
type audience struct{ ids []string }

func (a *audience) Wire(w *codecs.Wire) {
	w.Version(1)
	codecs.List(w, &a.ids, codecs.Text)
}

var (
	// audiences holds, by subject, the webhooks that it went out to.
	audiences = topology.NewTable("webhook-audiences", codecs.Binary[audience]())
	// decided has a key for each event that has been dealt with, under Pair(subject, activity), with what it added to the audience.
	decided = topology.NewTable("webhook-decided", codecs.Binary[audience](), topology.TTL(maxAge+2*24*time.Hour))

	beforeSubject = newWaitingRoom("webhook-before-subject")
)

// filter decides once for each event which webhooks it is due to, and logs it for them.
//
// Its tables outlive a generation, so reading the log again logs nothing anew. It commits without a transaction: the
// delivery log first, then its tables. A crash in between repeats entries and loses none. A crash among the tables'
// records is mended when the event comes again.
type filter struct {
	log     *topology.Stream[codecs.Event]
	index   *sharedIndex
	courier Courier
	settled sync.Map // by partition, the offset below which the views show the candidates
}

func (f *filter) group() topology.Group {
	return topology.Processor(FilterGroup,
		topology.SourceOfTruth(), topology.Delivery(topology.AtLeastOnce),
		lookUpSubscriptions(), topology.Persist(audiences), topology.Persist(decided), beforeSubject.persist(), topology.Output(f.log),
		topology.Input(Candidates, func(ctx *topology.Context, key string, e codecs.Event) error {
			if arrived, _ := e.Arrival(); ctx.Now().Sub(arrived.Time()) > maxAge {
				return nil
			}
			if added, done := decided.Find(ctx, codecs.Pair(key, e.ActivityID)); done {
				widen(ctx, key, added)
				return nil
			}
			if err := f.settle(ctx, key); err != nil {
				return err
			}
			return f.decide(ctx, key, e)
		}),
	)
}

func (f *filter) settle(ctx *topology.Context, key string) error {
	if below, known := f.settled.Load(ctx.Partition()); known && ctx.Offset() < below.(int64) {
		return nil
	}
	below, err := f.courier.Settle(ctx.Context(), key)
	if err == nil {
		f.settled.Store(ctx.Partition(), below)
	}
	return err
}

func (f *filter) decide(ctx *topology.Context, key string, e codecs.Event) error {
	standing, err := f.courier.Standing(e)
	if err != nil {
		return err
	}
	index, known := f.index.get(ctx), audiences.Get(ctx, key)
	var added audience
	switch {
	case !isSequel(e.Verb):
		added = f.announce(ctx, index.Match(&e), e, standing)
	case e.Given&codecs.HasVisibility != 0 && standing.Post != nil:
		// The edit may have published the post to webhooks that could not be told of it before.
		others := slices.DeleteFunc(index.Match(standing.Post), func(s *Subscription) bool { return has(known.ids, s.ID) })
		added = f.announce(ctx, others, *standing.Post, standing)
	}
	known = widen(ctx, key, added)
	if isSequel(e.Verb) {
		if len(known.ids) == 0 {
			beforeSubject.hold(ctx, key, e)
			return nil
		}
		for _, id := range known.ids {
			if s := index.byID[id]; s != nil {
				f.tell(ctx, s, e, standing)
			}
		}
	}
	decided.Set(ctx, codecs.Pair(key, e.ActivityID), added)
	if len(added.ids) == 0 {
		return nil
	}
	for _, sequel := range slices.Collect(beforeSubject.release(ctx, key)) {
		// An edit before the one that published the post, or the withdrawal of an earlier like, has nothing to tell.
		if sequel.Verb != codecs.Delete && e.Verb != codecs.Post && e.Verb != codecs.Comment && !sequel.Claim().Beats(e.Claim()) {
			decided.Set(ctx, codecs.Pair(key, sequel.ActivityID), audience{})
		} else if err := f.decide(ctx, key, sequel); err != nil {
			return err
		}
	}
	return nil
}

// announce logs an event for the webhooks that match it, and returns those that may know of it.
func (f *filter) announce(ctx *topology.Context, matches []*Subscription, e codecs.Event, standing Standing) (told audience) {
	for _, s := range matches {
		if f.tell(ctx, s, e, standing) {
			told.ids = append(told.ids, s.ID)
		}
	}
	return told
}

// tell reports whether a webhook may know of an event, and then logs it if the webhook wants its verb.
func (f *filter) tell(ctx *topology.Context, s *Subscription, e codecs.Event, standing Standing) bool {
	rules := s.rulesFor(&e)
	if rules == nil {
		return false
	}
	e, shown := rules.Disclose(e, standing)
	if shown && rules.wants(e.Verb) {
		f.log.Emit(ctx, s.ID, e)
	}
	return shown
}

// widen adds webhooks to a subject's audience and returns it.
func widen(ctx *topology.Context, key string, added audience) audience {
	known := audiences.Get(ctx, key)
	all := slices.Concat(known.ids, added.ids)
	slices.Sort(all)
	all = slices.Compact(all)
	if len(all) > len(known.ids) {
		audiences.Set(ctx, key, audience{all})
	}
	return audience{all}
}
