// Package fanout owns the choice between push and pull. It is made for each entry: an entry is delivered to the active
// followers' caches or listed in [Pulled], so an author can cross the limit in either direction without leaving a hole.
package fanout

import (
	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/graph"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/processors/push"
	"github.com/freshetfeed/freshet/processors/tiers"
	"github.com/freshetfeed/freshet/topology"
)

// Name is the processor's name.
const Name = "fanout"

var (
	// Followers has a key Pair(author, follower) for each follow.
	Followers = topology.NewTable(Name, topology.String)
	// FollowerCounts holds each author's number of followers.
	FollowerCounts = topology.NewTable("follower-counts", topology.Int64)
	// Pulled holds the entries that were not pushed, under their [Key], as far back as their author's floor: see [Floors].
	Pulled = topology.NewTable("pulled", codecs.Binary[codecs.Ref]())
	// PulledAuthors has a key for each author in Pulled or [Floors].
	PulledAuthors = topology.NewTable("pulled-authors", topology.String)
	// Deliveries holds entries with the readers to push them to. All readers of a record belong to its partition.
	Deliveries = topology.NewStream("deliveries", codecs.Binary[Delivery]())

	erased = topology.NewTable("erased-authors", topology.String)
	sever  = topology.NewSweep("sever")
)

// Key sorts each author's entries in feed order.
func Key(author string, entry codecs.Ref) string { return codecs.Pair(author, entry.SortKey()) }

// Delivery is one entry for a batch of readers.
type Delivery struct {
	Entry   codecs.Ref
	Readers []string
}

// Wire implements [codecs.Wired].
func (d *Delivery) Wire(w *codecs.Wire) {
	w.Version(1)
	d.Entry.Wire(w)
	codecs.List(w, &d.Readers, codecs.Text)
}

// Group returns the processor.
func Group(governor *push.Governor) topology.Group {
	return topology.Processor(Name,
		topology.Persist(Followers), topology.Persist(FollowerCounts), topology.Persist(Pulled), topology.Persist(PulledAuthors),
		topology.Lookup(tiers.Active), topology.Output(Deliveries),
		topology.Persist(erased), topology.Output(graph.Severed),
		// Only this processor knows an account's followers. Their follows end in the graph, which then tells it so.
		topology.Input(graph.Erasures, func(ctx *topology.Context, author, _ string) error {
			erased.Set(ctx, author, "")
			sever.Start(ctx, codecs.Pair(author, ""))
			return nil
		}),
		topology.OnSweep(sever, Followers, func(ctx *topology.Context, key, _ string) {
			author, follower := codecs.Unpair(key)
			graph.Severed.Emit(ctx, follower, author)
		}),
		topology.Input(graph.Follows, follow), latePushes(governor), trimming(),
		topology.Input(posts.Entries, func(ctx *topology.Context, author string, entry codecs.Ref) error {
			followers := FollowerCounts.Get(ctx, author)
			pushed := followers <= int64(governor.Settings().Limit)
			if pushed && governor.Allows(followers, ctx.Now()) {
				deliver(ctx, author, entry)
				return nil
			}
			key := Key(author, entry)
			Pulled.Set(ctx, key, entry)
			if pushed {
				Late.Set(ctx, key, entry)
				resumeSoon(ctx)
			} else {
				countPulled(ctx, author)
			}
			if !PulledAuthors.Has(ctx, author) {
				PulledAuthors.Set(ctx, author, "")
			}
			return nil
		}),
	)
}

func follow(ctx *topology.Context, author string, change graph.FollowChange) error {
	key, count := codecs.Pair(author, change.Follower), FollowerCounts.Get(ctx, author)
	audiences.Forget(ctx, author)
	if change.Began {
		Followers.Set(ctx, key, "")
		count++
		if erased.Has(ctx, author) {
			graph.Severed.Emit(ctx, change.Follower, author)
		}
	} else {
		Followers.Delete(ctx, key)
		count--
	}
	FollowerCounts.Set(ctx, author, count)
	return nil
}
