package topology

import (
	"context"
	"time"

	"github.com/freshetfeed/freshet/topology/internal/run"
)

// Driver runs a topology in memory, for tests. It has real partitions, codecs, state, timers and error handling, but
// no broker and no goroutines: a call returns when everything that follows from it has happened. Its clock stands
// still until [Driver.Advance] moves it.
//
// It cannot show what happens when a commit is cut short. That is the same for every processor, and this package's
// own tests cover it on real brokers.
type Driver struct{ driver opaque }

func (d *Driver) unwrap() opaque { return d.driver }

//go:noinline
func driverOf(d *Driver) *run.Driver { return d.driver.(*run.Driver) }

// NewDriver starts a topology of the given parts with 4 partitions. The clock starts at the present time.
func NewDriver(parts ...Part) (*Driver, error) {
	t, _ := New(parts...)
	return t.Drive(Config{})
}

// Drive is [NewDriver] for a topology that is already built, or for another number of partitions.
func (t *Topology) Drive(config Config) (*Driver, error) {
	d, err := run.NewDriver(t.graph, config.internal())
	if d == nil {
		return nil, err
	}
	return &Driver{d}, err
}

// Restart drops every task's memory and local state and restores them from the changelogs, as a new owner would.
func (d *Driver) Restart() error { return driverOf(d).Restart() }

// Now returns the driver's clock.
func (d *Driver) Now() time.Time { return driverOf(d).Now() }

// Advance moves the clock. Processing-time timers fire at their own times on the way, held records are tried again,
// and inputs that have been silent for long enough become idle.
func (d *Driver) Advance(by time.Duration) error { return driverOf(d).Advance(by) }

// Sync implements [Host]. There is never anything to wait for, so it reports the errors that hold partitions.
func (d *Driver) Sync(context.Context) error { return driverOf(d).Sync() }

// SyncForeground implements [Host].
func (d *Driver) SyncForeground(ctx context.Context) error { return d.Sync(ctx) }

// CatchUp implements [Host].
func (d *Driver) CatchUp(_ context.Context, group string) error { return driverOf(d).CatchUp(group) }

// Await implements [Host].
func (d *Driver) Await(_ context.Context, groups ...string) error {
	return driverOf(d).Await(groups...)
}

// Close releases the driver's stores.
func (d *Driver) Close() error { return driverOf(d).Close() }

// Ping implements [Host].
func (d *Driver) Ping(context.Context) error { return nil }
