package topology

import (
	"context"
	"time"

	"github.com/freshetfeed/freshet/topology/internal/wait"
)

// Notify leaves a signal in a channel with room for one, unless one is waiting there.
func Notify(signal chan<- struct{}) { wait.Notify(signal) }

// Sleep pauses, and reports whether the pause ended before ctx did.
func Sleep(ctx context.Context, pause time.Duration) bool { return wait.Sleep(ctx, pause) }
