// Package webhooks owns subscriptions, the choice of the events that are due to each, the delivery log, and the state of
// deliveries and replay jobs. Sending is left to a [Courier].
//
//	log ─ webhook-route ─┬───────────────┬─ webhook-filter ─ delivery_log ─ webhook-delivery ─ courier
//	                     └─ webhook-wait ┘                                          └─ webhook_tasks ─┘
//
// All that must outlive a generation is written without transactions, so that no crash can tear it.
package webhooks

import (
	"context"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/topology"
)

// Courier is the side of webhooks that stands outside the topology: it reads the feeds' views and sends requests.
type Courier interface {
	// Ready returns nil once [Subscriptions] holds all that was stored before this instance started. It calls wait for a
	// context only if it has to wait.
	Ready(wait func() context.Context) error
	// Settle waits for the views that Standing reads. They then show every event of a key's partition of [Candidates]
	// below the offset that it returns.
	Settle(ctx context.Context, key string) (int64, error)
	// Standing asks the visibility rule about an event.
	Standing(e codecs.Event) (Standing, error)
	// Offer hands over an entry of the delivery log, with the offset of the same webhook's one before it, or -1. It
	// does not block.
	Offer(entry Entry, previous int64)
	// Tend keeps a task running on this instance for a few seconds more, without blocking. last is the offset of a
	// webhook's newest entry. It returns how soon to call again, or false if the task has nothing left to do.
	Tend(task string, last int64) (again time.Duration, more bool)
}

// Entry is a record of the delivery log. Its key is the webhook's id, and its timestamp says when it was logged.
type Entry = topology.Record[codecs.Event]

// NewLog declares the delivery log.
func NewLog(retention time.Duration) *topology.Stream[codecs.Event] {
	return topology.NewStream("delivery_log", codecs.EventCodec, topology.External(), topology.Snappy(), topology.EnforcedRetention(retention))
}

// Parts returns the processors and views.
func Parts(log *topology.Stream[codecs.Event], courier Courier) []topology.Part {
	index := new(sharedIndex)
	return []topology.Part{
		registry(), router(index, courier), waiter(), (&filter{log: log, index: index, courier: courier}).group(), dispatcher(log, courier),
		topology.Serve(Subscriptions), topology.Serve(Tasks),
	}
}
