package region

import (
	"context"
	"fmt"
	"strings"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/processors/webhooks"
	"github.com/freshetfeed/freshet/topology"
)

// Namespace returns the namespace of the relay that feeds another.
func Namespace(fed string) string { return fed + "-mirror" }

// relay is a topology of its own, so that neither a start, a sync nor a rebuild waits for a backlog, and its offsets
// outlive generations. It writes without transactions, which would hold up the inbox after a crash.
type relay struct {
	*topology.Runtime
	deliveries *topology.Stream[codecs.Event]
}

func (r *Region) startRelay(ctx context.Context) (*relay, error) {
	config := r.Kafka
	config.Namespace, config.Generation, config.CacheBytes = Namespace(config.Namespace), 1, 1<<20
	deliveries := topology.NewStream("mirrored-deliveries", codecs.EventCodec, r.copyOf(webhooks.NewLog(0).Topic(r.Runtime)))
	graph, err := topology.New(r.relayEvents(), r.relayWebhooks(), deliveries)
	if err != nil {
		return nil, err
	}
	running, err := topology.Start(ctx, graph, config)
	if err != nil {
		return nil, fmt.Errorf("read what MirrorMaker copies: %w", err)
	}
	return &relay{running, deliveries}, nil
}

// copyOf names the copy of one of the peer's topics, as MirrorMaker does by default.
func (r *Region) copyOf(topic string) topology.StreamOption {
	return topology.Topic(r.Peer + "." + topic)
}

// relayEvents lets the peer's log into the inbox as fast as the pipeline has room. Deletions from the log need not
// follow: each region takes text back when it meets the delete or the erasure.
func (r *Region) relayEvents() topology.Group {
	log := topology.NewStream("mirrored-log", topology.Bytes, r.copyOf(ingest.Activities.Topic(r.Runtime)), topology.Compacted())
	inbox := topology.NewStream("inbox", codecs.EventCodec, topology.Topic(ingest.Inbox.Topic(r.Runtime)), topology.Partitions(1))
	redacted := ingest.Redacted.Key(r.Runtime, "")
	return topology.Processor("relay-events", topology.Delivery(topology.AtLeastOnce), topology.Output(inbox),
		topology.Input(log, func(ctx *topology.Context, key string, data []byte) error {
			if id := strings.TrimPrefix(key, redacted); len(data) == 0 || ingest.Log.Key(r.Runtime, id) != id {
				return nil // It is a deletion, or of another table.
			}
			e, err := codecs.EventCodec.Parse(data)
			if err != nil { // Not permanent: the peer may run a newer build.
				return fmt.Errorf("decode an event of region %s: %w", r.Peer, err)
			}
			switch e.Mirrored.Region {
			case r.Name:
				return nil
			case "":
				e.Mirrored.Region = r.Peer
			}
			ctx.SetHeader(ingest.MirroredHeader, []byte{1})
			inbox.Emit(ctx, "", e)
			return r.Lane.Wait(ctx.Context, 1)
		}),
	)
}

func (r *Region) relayWebhooks() topology.Group {
	topic, codec := webhooks.Changes.Topic(r.Runtime), webhooks.Changes.Codec()
	theirs := topology.NewStream("mirrored-webhooks", topology.Bytes, r.copyOf(topic), topology.Compacted(), topology.Partitions(1))
	ours := topology.NewStream("webhooks", codec, topology.Topic(topic), topology.Partitions(1))
	return topology.Processor("relay-webhooks", topology.Delivery(topology.AtLeastOnce), topology.Output(ours),
		topology.Input(theirs, func(ctx *topology.Context, key string, data []byte) error {
			change, err := codec.Parse(data)
			if err != nil {
				return fmt.Errorf("decode a webhook of region %s: %w", r.Peer, err)
			}
			for _, record := range webhooks.Adopt(r.Name, r.Peer, key, change) {
				ours.Emit(ctx, record.Key, record.Value)
			}
			return nil
		}),
	)
}
