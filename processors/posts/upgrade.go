package posts

import (
	"context"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/topology"
)

// discardFormat1 drops the tables in which a generation of format 1 kept changes by id alone.
func discardFormat1() topology.Option {
	return topology.Options(topology.Discard("revisions"), topology.Discard("hidden"), topology.Discard("early-changes"), topology.Discard("awaited"))
}

const (
	// upgradeBatch is how many events [Upgrade] publishes at once.
	upgradeBatch = 1000
	// resentHeader marks them.
	resentHeader = "freshet-resent"
)

// Upgrade brings a generation of format 1 up to date, by sending the log's shares and changes through the processor again.
// An item can pass through its earlier states meanwhile, so nothing may be shown until it has returned. It can be repeated.
func Upgrade(ctx context.Context, host topology.Host) error {
	err := resend(ctx, host, ingest.ByOwnID, func(e *codecs.Event) (string, bool) { return e.ActivityID, e.Verb == codecs.Share })
	if err != nil {
		return err
	}
	err = resend(ctx, host, ingest.Changes, func(e *codecs.Event) (string, bool) { return e.ObjectID, e.Verb.Changes() })
	if err != nil {
		return err
	}
	return host.Await(ctx, Name)
}

// resend publishes the log's old events for which pick returns a key.
func resend(ctx context.Context, host topology.Host, to *topology.Stream[codecs.Event], pick func(*codecs.Event) (key string, picked bool)) error {
	var batch []topology.Record[codecs.Event]
	for r, err := range ingest.ReadAll(ctx, host) {
		if err != nil {
			return err
		}
		if key, picked := pick(&r.Value); picked && r.Value.IsOld() {
			batch = append(batch, topology.Record[codecs.Event]{Key: key, Value: r.Value, Headers: []topology.Header{{Key: resentHeader, Value: []byte{1}}}})
		}
		if len(batch) == upgradeBatch {
			if err := to.Publish(ctx, host, batch...); err != nil {
				return err
			}
			batch = batch[:0]
		}
	}
	if len(batch) == 0 {
		return nil
	}
	return to.Publish(ctx, host, batch...)
}
