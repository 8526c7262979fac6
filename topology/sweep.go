package topology

import "time"

const (
	// sweepStep is how many keys one call visits.
	sweepStep  = 1000
	sweepPause = time.Millisecond
)

// Sweep is a walk over all keys of a table that have a prefix, however many there are. The handler that starts it
// visits the first thousand. The rest follow in steps of their own, between other records, and survive restarts;
// [Host.Sync] does not wait for those.
type Sweep struct{ timer Timer }

// NewSweep declares a kind of sweep.
func NewSweep(name string) Sweep { return Sweep{NewTimer(name, ProcessingTime)} }

// OnSweep says which table a processor's sweep walks, and what it does with each key. visit may change the table.
func OnSweep[V any](sweep Sweep, table *Table[V], visit func(ctx *Context, key string, value V)) Option {
	return OnTimer(sweep.timer, func(ctx *Context, place string) error {
		prefix, from := cutLengthPrefixed(place)
		visited := 0
		ctx.scan(table.def, prefix, from, func(key string, data []byte) bool {
			visited++
			if visited > sweepStep {
				// A timer that is due already would fire before the records that wait.
				sweep.timer.Set(ctx, lengthPrefixed(prefix)+key, ctx.Now().Add(sweepPause))
				return false
			}
			value, err := table.codec.Parse(data)
			if !ctx.decoded(table.def, key, err) {
				return false
			}
			visit(ctx, key, value)
			return true
		})
		return nil
	})
}

// Start begins a sweep.
func (s Sweep) Start(ctx *Context, prefix string) {
	call := callOf(ctx)
	if !call.FireNow(s.timer.id, lengthPrefixed(prefix)) {
		call.Undeclared("starts sweep", s.timer.id.Name, "OnSweep")
	}
}
