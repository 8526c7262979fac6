// Package region owns one region's side of a pair: it takes in what MirrorMaker has copied from the other, and has the
// derived state made again when that overturns an event.
//
//	peer.<ns>.log-table ─ relay ─ inbox ─ ingest ─ log ─ <ns>.log-table ─ MirrorMaker ─ the peer's relay
//
// The relay drops what came from here, and the log what it has, so nothing goes round twice.
package region

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/erasure"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/processors/pace"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app/control"
)

const (
	// checkEvery is how often a region looks for mirrored topics that were missing, or have been replaced.
	checkEvery = 2 * time.Second
	// quickTries come sooner and in silence: at a switch, the last generation's relay takes a moment to leave its folder.
	quickTries = 8
)

// Region belongs to one generation on one instance. It is safe for concurrent use.
type Region struct {
	Name, Peer string

	opened chan struct{} // closed once the next fields are set
	Local
	board      *control.Board
	gone       *topology.View[string]
	overturned *topology.View[codecs.Event]
	informed   atomic.Bool // that view has caught up once

	mu    sync.Mutex
	relay *relay
	down  error // why there is no relay
}

// Local is the generation that a region feeds.
type Local struct {
	Runtime *topology.Runtime
	// Kafka is its configuration.
	Kafka topology.Config
	Lane  *pace.Pacer
}

// New returns a region that does nothing until it is opened and runs.
func New(name, peer string) *Region {
	return &Region{Name: name, Peer: peer, opened: make(chan struct{}), down: errors.New("it is starting")}
}

// Open binds the region to a running topology that has its parts. format is that of the job.
func (r *Region) Open(ctx context.Context, local Local, format string) (err error) {
	r.Local = local
	if err := errors.Join(ingest.Overturned.Bind(local.Runtime, &r.overturned), erasure.Gone.Bind(local.Runtime, &r.gone)); err != nil {
		return err
	}
	if r.board, err = control.OpenBoard(ctx, local.Runtime, format, local.Kafka.Logger); err == nil {
		close(r.opened)
	}
	return err
}

// Close follows a successful Open, once Run has returned.
func (r *Region) Close() error {
	return errors.Join(r.stopRelay(errors.New("it is stopping")), r.board.Close())
}

// Run relays, and asks for rebuilds, from when the generation is live until ctx ends.
func (r *Region) Run(ctx context.Context) {
	for failures, logged := 0, ""; ctx.Err() == nil; {
		pause := checkEvery
		if err := r.tend(ctx); err == nil {
			failures, logged = 0, ""
		} else if failures++; failures <= quickTries {
			pause /= quickTries
		} else if ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			r.Kafka.Logger.Warn("not following the other region; trying again", "peer", r.Peer, "error", err)
		}
		select {
		case <-ctx.Done():
		case <-r.board.Changed:
		case <-time.After(pause):
		}
	}
}

func (r *Region) tend(ctx context.Context) error {
	plan := r.board.Plan()
	if plan.Live != r.Kafka.Generation {
		return r.stopRelay(errors.New("a new generation is taking over"))
	}
	err := r.keepRelay(ctx)
	if plan.Building == 0 && r.board.Stale(plan.Live) {
		err = errors.Join(err, r.rebuild(ctx, plan))
	}
	return err
}

func (r *Region) keepRelay(ctx context.Context) error {
	if running, down := r.running(); down == nil {
		if err := running.Intact(ctx); !errors.Is(err, topology.ErrReplaced) {
			return err
		} else if err := r.stopRelay(err); err != nil {
			return err
		}
	}
	started, err := r.startRelay(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.relay, r.down = started, err
	return err
}

func (r *Region) stopRelay(cause error) error {
	r.mu.Lock()
	old := r.relay
	r.relay, r.down = nil, cause
	r.mu.Unlock()
	if old == nil {
		return nil
	}
	return old.Close()
}

// ErrDown says that the mirrored topics are not being read.
var ErrDown = errors.New("the other region's topics are not being read")

func (r *Region) running() (*relay, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.relay == nil {
		return nil, fmt.Errorf("%w: %s", ErrDown, r.down.Error())
	}
	return r.relay, nil
}

// CatchUp returns once all that has been mirrored so far is in this region's own topics. It returns the copy of the
// peer's delivery log too.
func (r *Region) CatchUp(ctx context.Context) (topology.Host, *topology.Stream[codecs.Event], error) {
	running, err := r.running()
	if err != nil {
		return nil, nil, err
	}
	return running.Runtime, running.deliveries, running.Sync(ctx)
}

// Status says how a region stands towards its peer.
type Status struct {
	Region string `json:"region"`
	Peer   string `json:"peer"`
	// Down is why the mirrored topics are not being read, if they are not.
	Down string `json:"down,omitempty"`
	// Relays has the groups that read them.
	Relays []topology.Status `json:"relays"`
	// Stale is set from when an event was overturned until the rebuild has finished.
	Stale bool `json:"stale"`
}

// Status returns the status as this instance sees it.
func (r *Region) Status(ctx context.Context) (s Status, err error) {
	if err := r.board.Refresh(ctx); err != nil {
		return s, err
	}
	s = Status{Region: r.Name, Peer: r.Peer, Stale: r.board.Stale(r.Kafka.Generation)}
	if running, down := r.running(); down != nil {
		s.Down = down.Error()
	} else {
		s.Relays, err = running.Status(ctx)
	}
	return s, err
}
