package topology

import "time"

func init() { upkeepEvery = 500 * time.Millisecond }

// PruneCopiesAt deletes the local copies that would be deleted at a time.
func (r *Runtime) PruneCopiesAt(now time.Time) { r.pruneCopies(now) }
