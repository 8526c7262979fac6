package topology

import (
	"time"

	"github.com/freshetfeed/freshet/topology/internal/graph"
)

// deadlines holds when each key of a table with a TTL expires, apart from the value so that the value stays as its
// codec wrote it. A key has one timer, which is set again when it finds that the deadline has moved.
var deadlines = NewTable("~deadlines", Int64)

func expiryOf(table *graph.Table) Timer { return NewTimer("~expire-"+table.Name, ProcessingTime) }

func (c *Context) renew(table *graph.Table, key string) {
	deadline, entry := c.Now().Add(table.TTL), table.Name+":"+key
	if old, armed := deadlines.Find(c, entry); !armed || old > deadline.UnixMicro() {
		expiryOf(table).Set(c, key, deadline)
	}
	deadlines.Set(c, entry, deadline.UnixMicro())
}

func expire(table *graph.Table) Option {
	// Keys that were set before the table had a TTL expire as if they had been set now.
	adopt := sweepOnce("adopt-"+table.Name, table, func(ctx *Context, key string) {
		if !deadlines.Has(ctx, table.Name+":"+key) {
			ctx.renew(table, key)
		}
	})
	return Options(Persist(deadlines), adopt, OnTimer(expiryOf(table), func(ctx *Context, key string) error {
		entry := table.Name + ":" + key
		if deadline := time.UnixMicro(deadlines.Get(ctx, entry)); deadline.After(ctx.Now()) {
			expiryOf(table).Set(ctx, key, deadline)
			return nil
		}
		deadlines.Delete(ctx, entry)
		ctx.delete(table, key)
		return nil
	}))
}
