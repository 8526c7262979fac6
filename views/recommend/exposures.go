package recommend

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/freshetfeed/freshet/processors/reco"
	"github.com/freshetfeed/freshet/topology"
)

const (
	// maxWaiting bounds the exposures that wait for Kafka. More are dropped, so that an outage does not stop reads.
	maxWaiting = 10_000
	// exposureGap is how long an exposure waits for others to share its write.
	exposureGap = 100 * time.Millisecond
	// publishTimeout bounds one write, and so what an outage adds to a shutdown.
	publishTimeout = 5 * time.Second
)

// exposures writes served pages to Kafka behind the reads.
type exposures struct {
	host topology.Host

	mu      sync.Mutex
	waiting []topology.Record[reco.Exposure]

	writing sync.Mutex
	wake    chan struct{}
	stop    context.CancelFunc
	running sync.WaitGroup
}

func (x *exposures) start(ctx context.Context, host topology.Host, log *slog.Logger) {
	x.host, x.wake = host, make(chan struct{}, 1)
	ctx, x.stop = context.WithCancel(context.WithoutCancel(ctx))
	x.running.Go(func() {
		for last := false; !last; {
			select {
			case <-ctx.Done():
				last = true
			case <-x.wake:
				time.Sleep(exposureGap)
			}
			if err := x.flush(ctx); err != nil {
				log.Warn("some pages of recommendations were not logged as exposures", "error", err)
			}
		}
	})
}

func (x *exposures) add(reader string, exposure reco.Exposure) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if len(x.waiting) < maxWaiting {
		x.waiting = append(x.waiting, topology.Record[reco.Exposure]{Key: reader, Value: exposure})
	}
	topology.Notify(x.wake)
}

// flush returns once all that was added has been written, or given up. A caller that leaves does not cut that short.
func (x *exposures) flush(ctx context.Context) error {
	x.writing.Lock()
	defer x.writing.Unlock()
	x.mu.Lock()
	records := x.waiting
	x.waiting = nil
	x.mu.Unlock()
	if len(records) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), publishTimeout)
	defer cancel()
	return reco.Exposures.Publish(ctx, x.host, records...)
}

func (x *exposures) close() {
	x.stop()
	x.running.Wait()
}
