package fanout

import (
	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/topology"
)

const (
	// PulledDepth is how many of an author's newest entries stay in [Pulled]. Older ones are read from the search index.
	PulledDepth = 500
	// trimEvery is how many entries an author adds between two trims.
	trimEvery = PulledDepth / 8
)

var (
	// Floors holds, under Pair(author, ""), the oldest entry down to which [Pulled] is whole. An author whose entries have
	// never been trimmed has none. A floor is set before the entries below it are deleted, so read it after them.
	Floors = topology.NewTable("pulled-floors", codecs.Binary[codecs.Ref]())

	untrimmed  = topology.NewTable("pulled-since-trim", topology.Int64)
	trimAuthor = topology.NewSweep("trim")
	trimAll    = topology.NewSweep("trim-all")
)

func trimming() topology.Option {
	return topology.Options(topology.Persist(Floors), topology.Persist(untrimmed),
		topology.OnSweep(trimAuthor, Pulled, func(ctx *topology.Context, key string, entry codecs.Ref) {
			author, _ := codecs.Unpair(key)
			if entry.Compare(Floors.Get(ctx, codecs.Pair(author, ""))) > 0 {
				Pulled.Delete(ctx, key)
			}
		}),
		topology.OnSweep(trimAll, PulledAuthors, func(ctx *topology.Context, author, _ string) { trim(ctx, author) }),
		topology.Once("trim-all", func(ctx *topology.Context) error {
			trimAll.Start(ctx, "")
			return nil
		}),
	)
}

// countPulled notes one more entry of an author, and trims the list when that is due.
func countPulled(ctx *topology.Context, author string) {
	added := (untrimmed.Get(ctx, author) + 1) % trimEvery
	untrimmed.Set(ctx, author, added)
	if added == 0 {
		trim(ctx, author)
	}
}

func trim(ctx *topology.Context, author string) {
	prefix, seen := codecs.Pair(author, ""), 0
	floor, trimmed := Floors.Find(ctx, prefix)
	for _, entry := range Pulled.Scan(ctx, prefix) {
		if trimmed && entry.Compare(floor) >= 0 { // A floor never sinks.
			break
		}
		seen++
		if seen == PulledDepth {
			Floors.Set(ctx, prefix, entry)
			trimmed = true
			break
		}
	}
	if trimmed {
		trimAuthor.Start(ctx, prefix)
	}
}
