package topology

import "time"

// upkeepEvery is how often a runtime looks after its local copies and its topics. Tests shorten it.
var upkeepEvery = time.Minute

func (r *Runtime) runPruner() {
	for Sleep(r.life, upkeepEvery) {
		r.pruneCopies(time.Now())
	}
}
