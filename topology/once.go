package topology

import "github.com/freshetfeed/freshet/topology/internal/graph"

// Once has a processor call a function once in each partition, the first time that it runs with this option. It is for
// bringing stored state up to date. The call is a timer's, so it is retried and committed as a timer is.
func Once(name string, call func(ctx *Context) error) Option {
	timer := NewTimer("~once-"+name, ProcessingTime)
	return func(g groupOptions) {
		OnTimer(timer, func(ctx *Context, _ string) error { return call(ctx) })(g)
		g.Persist(graph.DoneOnce)
		g.Once = append(g.Once, timer.id)
	}
}

// Discard deletes what a processor has stored in a table that it no longer keeps.
func Discard(table string) Option {
	discarded := NewTable(table, Bytes)
	return sweepOnce("discard-"+table, discarded.def, func(ctx *Context, key string) { discarded.Delete(ctx, key) })
}

// sweepOnce visits each key that a table has when the processor first runs with this option.
func sweepOnce(name string, table *graph.Table, visit func(ctx *Context, key string)) Option {
	sweep := NewSweep("~" + name)
	return Options(
		func(g groupOptions) { g.Persist(table) },
		OnSweep(sweep, &Table[[]byte]{table, Bytes}, func(ctx *Context, key string, _ []byte) { visit(ctx, key) }),
		Once(name, func(ctx *Context) error {
			sweep.Start(ctx, "")
			return nil
		}),
	)
}
