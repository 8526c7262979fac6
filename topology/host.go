package topology

import (
	"context"

	"github.com/freshetfeed/freshet/topology/internal/run"
)

// Host is a running topology: a [Runtime] on Kafka, or a [Driver] in a test.
type Host interface {
	// Sync returns once everything that was published before the call has passed through every group and reached this
	// instance's views. It does not wait for timers.
	Sync(ctx context.Context) error
	// SyncForeground is Sync without what waits in the inputs of [Background] groups.
	SyncForeground(ctx context.Context) error
	// CatchUp is Sync for one group: it returns once the group has handled all that is in its inputs now, and this
	// instance's views of its tables show the result.
	CatchUp(ctx context.Context, group string) error
	// Await is Sync for some groups and all that feed them. It leaves out [Background] groups that it does not name.
	Await(ctx context.Context, groups ...string) error
	// Ping reports whether Kafka answers.
	Ping(ctx context.Context) error

	unwrap() opaque
}

// opaque holds a value of an internal package without naming its type.
//
// The compiler instantiates, in each package, the methods of every generic type that it can reach through the fields, methods
// and inlined bodies of what the package uses. The internal types reach many, so the public types do not name them. They are
// unwrapped by functions, not methods. Those functions are marked go:noinline, and so is each of their callers that would
// otherwise be small enough to inline.
type opaque any

//go:noinline
func hostOf(host Host) run.Host { return host.unwrap().(run.Host) }
