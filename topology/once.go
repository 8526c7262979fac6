package topology

import "time"

// doneOnce has a key for each call of [Once] that a partition has scheduled.
var doneOnce = &tableDef{name: "~once"}

// Once has a processor call a function once in each partition, the first time that it runs with this option. It is for
// bringing stored state up to date. The call is a timer's, so it is retried and committed as a timer is.
func Once(name string, call func(ctx *Context) error) Option {
	timer := Timer{"~once-" + name, ProcessingTime}
	return func(g *groupDef) {
		OnTimer(timer, func(ctx *Context, _ string) error { return call(ctx) })(g)
		g.persist(doneOnce)
		g.once = append(g.once, timer)
	}
}

// Discard deletes what a processor has stored in a table that it no longer keeps.
func Discard(table string) Option {
	discarded := NewTable(table, Bytes)
	return sweepOnce("discard-"+table, discarded.def, func(ctx *Context, key string) { discarded.Delete(ctx, key) })
}

// sweepOnce visits each key that a table has when the processor first runs with this option.
func sweepOnce(name string, table *tableDef, visit func(ctx *Context, key string)) Option {
	sweep := NewSweep("~" + name)
	return Options(
		func(g *groupDef) { g.persist(table) },
		OnSweep(sweep, &Table[[]byte]{table, Bytes}, func(ctx *Context, key string, _ []byte) { visit(ctx, key) }),
		Once(name, func(ctx *Context) error {
			sweep.Start(ctx, "")
			return nil
		}),
	)
}

// scheduleOnce sets the timers of the calls that this partition has never made.
func (t *task) scheduleOnce(now time.Time) error {
	for _, timer := range t.plan.once {
		done := t.state.space(doneOnce)
		marker, err := t.state.get(done, timer.name)
		if err != nil {
			return fatal{err}
		}
		if marker == nil {
			t.state.set(t.state.space(timerTables[ProcessingTime]), timer.key("", now), []byte{}, nil)
			t.state.set(done, timer.name, []byte{}, nil)
			t.keep(func() {})
		}
	}
	t.scheduled = true
	return nil
}
