package topology

import (
	"time"

	"github.com/freshetfeed/freshet/topology/internal/run"
)

func init() { run.MaintenanceInterval = 500 * time.Millisecond }

// PruneCopiesAt deletes the local copies that would be deleted at a time.
func (r *Runtime) PruneCopiesAt(now time.Time) { runtimeOf(r).PruneCopies(now) }
