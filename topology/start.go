package topology

import (
	"context"
	"fmt"
	"time"

	"github.com/freshetfeed/freshet/topology/internal/broker"
)

// startingPoints returns where a group goes on in some partitions of its inputs, or why it must not.
func (r *Runtime) startingPoints(ctx context.Context, p *plan, partitions []broker.Partition, run int64) (map[broker.Partition]progress, error) {
	committed, err := r.client.Positions(ctx, p.id, p.inputPartitions())
	if err != nil {
		return nil, err
	}
	starts, err := r.client.Starts(ctx, partitions)
	if err != nil {
		return nil, err
	}
	highs, err := r.client.HighWatermarks(ctx, partitions)
	if err != nil {
		return nil, err
	}
	if len(committed) == 0 && len(p.tables) > 0 && !p.sourceOfTruth && p.start != Now {
		if err := r.refuseOrphanedState(ctx, p); err != nil {
			return nil, err
		}
	}
	var inherited map[broker.Partition]broker.Position
	if p.start == Now && p.predecessor() != "" {
		if inherited, err = r.client.Positions(ctx, p.predecessor(), partitions); err != nil {
			return nil, err
		}
	}
	points, blind := map[broker.Partition]progress{}, map[int32]bool{}
	for _, in := range partitions {
		_, from := p.source(in.Topic)
		at, resumed := committed[in]
		switch old, inherits := inherited[in]; {
		case resumed:
		case inherits:
			at.Offset = min(old.Offset, highs[in])
		case p.start == Now:
			at.Offset = highs[in]
		case p.firstOffset != nil && from == p.sources[0]:
			at.Offset = min(p.firstOffset(in.Index), highs[in])
		}
		if at.Offset > highs[in] {
			return nil, fmt.Errorf("the group's offset %d is past the end of %s, so the topic was replaced or has lost records: start a new generation", at.Offset, in)
		}
		if at.Offset < starts[in] && from.expires && p.start == Beginning {
			return nil, fmt.Errorf("records %d to %d of %s expired before the group read them: give it topology.From(topology.Oldest) or topology.From(topology.Now) to go on without them, or start a new generation",
				at.Offset, starts[in]-1, in)
		}
		if at.Offset < starts[in] && from.expires && resumed {
			r.layout.config.Logger.Warn("going on without records that expired unread", "group", p.name, "partition", in, "from", at.Offset, "to", starts[in]-1)
		}
		point, err := progressAt(at)
		if err != nil {
			return nil, err
		}
		p.announceWritten(in, point)
		point.next, point.claimed = max(at.Offset, starts[in]), 0
		if !resumed {
			point.run = run
			blind[in.Index] = blind[in.Index] || from.edge != "" && point.next > 0 || p.sourceOfTruth && r.layout.config.Generation > 1
		}
		points[in] = point
	}
	for partition, midway := range blind {
		if first := (broker.Partition{Topic: p.sources[0].topic, Index: partition}); midway && points[first].ledger == nil {
			point := points[first]
			point.ledger = &ledger{Blind: windowOf(time.Now())}
			points[first] = point
		}
	}
	p.rewind(points, run, starts, highs)
	return points, nil
}

// refuseOrphanedState stops a group that has state but no offsets from counting its inputs a second time. Kafka forgets
// the offsets of a group that has had no member for offsets.retention.minutes.
func (r *Runtime) refuseOrphanedState(ctx context.Context, p *plan) error {
	ends, err := r.client.Ends(ctx, broker.Partitions(p.changelog, p.partitions))
	if err != nil {
		return err
	}
	for _, end := range ends {
		if end == 0 {
			continue
		}
		// Another instance may have started the group meanwhile.
		if committed, err := r.client.Positions(ctx, p.id, p.inputPartitions()); err != nil || len(committed) > 0 {
			return err
		}
		return fmt.Errorf("topic %s holds state, but Kafka no longer has the offsets of group %s: start a new generation to derive the state again", p.changelog, p.id)
	}
	return nil
}
