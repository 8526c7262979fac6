package fanout

import (
	"math"
	"strings"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/tiers"
	"github.com/freshetfeed/freshet/topology"
)

// maxReaders keeps a delivery to the longest ids at a quarter of Kafka's record limit.
const maxReaders = 500

// audience is an author and their followers. Reading those from the tables would be most of the cost of a push.
type audience struct {
	ids     string // one after the other
	readers []reader
}

type reader struct {
	stamp     topology.Stamp // of active
	end       int32          // of its id
	partition int16
	active    bool
}

// audiences has no limit of its own: it takes its share of the instance's memory.
var audiences = topology.NewMemo(math.MaxInt, func(a audience) int { return 100 + len(a.ids) + 24*cap(a.readers) })

func audienceOf(ctx *topology.Context, author string) audience {
	var ids strings.Builder
	readers := make([]reader, 0, FollowerCounts.Get(ctx, author)+1)
	add := func(id string) {
		ids.WriteString(id)
		readers = append(readers, reader{end: int32(ids.Len()), partition: int16(Deliveries.PartitionOf(ctx, id))})
	}
	add(author)
	prefix := codecs.Pair(author, "")
	for key := range Followers.Scan(ctx, prefix) {
		add(key[len(prefix):])
	}
	return audience{strings.Clone(ids.String()), readers} // The builder's spare room would not be weighed.
}

// deliver ignores visibility, blocks and mutes. They can be undone, so reads apply them.
func deliver(ctx *topology.Context, author string, entry codecs.Ref) {
	a := audiences.Get(ctx, author, func() audience { return audienceOf(ctx, author) })
	var batches [][]string // by partition
	send := func(readers []string) { Deliveries.Emit(ctx, readers[0], Delivery{entry, readers}) }
	for i, start := 0, int32(0); i < len(a.readers); i++ {
		r := &a.readers[i]
		id := a.ids[start:r.end]
		start = r.end
		if !r.stamp.Fresh() {
			r.stamp = tiers.Active.Stamp(ctx, id)
			r.active = tiers.Active.Has(ctx, id)
		}
		if !r.active {
			continue
		}
		for len(batches) <= int(r.partition) {
			batches = append(batches, make([]string, 0, min(len(a.readers)/3+2, maxReaders)))
		}
		batches[r.partition] = append(batches[r.partition], id)
		if len(batches[r.partition]) == maxReaders {
			send(batches[r.partition])
			batches[r.partition] = batches[r.partition][:0]
		}
	}
	for _, readers := range batches {
		if len(readers) > 0 {
			send(readers)
		}
	}
}
