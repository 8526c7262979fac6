package fanout

import (
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/push"
	"github.com/freshetfeed/freshet/topology"
)

// An entry that finds no room is listed in Pulled, which shows it at once, and waits in Late for its push. It is taken
// out of Pulled only well after Redis is known to have it, so no read can fall between the two.

var (
	// Late holds the entries that wait for their push, under their keys in [Pulled].
	Late = topology.NewTable("late", codecs.Binary[codecs.Ref]())

	resume = topology.NewTimer("resume", topology.ProcessingTime)
	landed = topology.NewTimer("landed", topology.ProcessingTime)
	unlist = topology.NewTimer("unlist", topology.ProcessingTime)
)

const (
	resumeEvery = 100 * time.Millisecond
	resumeStep  = 1000
	// margin is longer than a transaction or a read may take.
	margin = 30 * time.Second
)

func resumeSoon(ctx *topology.Context) {
	resume.Set(ctx, "", ctx.Now().Truncate(resumeEvery).Add(resumeEvery))
}

func latePushes(governor *push.Governor) topology.Option {
	return topology.Options(topology.Persist(Late),
		topology.OnTimer(resume, func(ctx *topology.Context, _ string) error {
			pushed := 0
			for key, entry := range Late.Scan(ctx, "") {
				author, _ := codecs.Unpair(key)
				pushed++
				if pushed > resumeStep || !governor.Allows(FollowerCounts.Get(ctx, author), ctx.Now()) {
					resumeSoon(ctx)
					break
				}
				deliver(ctx, author, entry)
				Late.Delete(ctx, key)
				landed.Set(ctx, key, ctx.Now().Add(margin))
			}
			return nil
		}),
		topology.OnTimer(landed, func(ctx *topology.Context, key string) error {
			const retry = 5 * time.Second
			if governor.Pacer.Through(ctx.Time().Add(-2 * retry)) {
				unlist.Set(ctx, key, ctx.Now().Add(margin))
			} else {
				landed.Set(ctx, key, ctx.Now().Add(retry))
			}
			return nil
		}),
		topology.OnTimer(unlist, func(ctx *topology.Context, key string) error {
			author, _ := codecs.Unpair(key)
			Pulled.Delete(ctx, key)
			for range Pulled.Scan(ctx, codecs.Pair(author, "")) {
				return nil
			}
			if !Floors.Has(ctx, codecs.Pair(author, "")) {
				PulledAuthors.Delete(ctx, author)
			}
			return nil
		}),
	)
}
