package run

import (
	"context"
	"fmt"
	"time"

	"github.com/freshetfeed/freshet/topology/internal/broker"
	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/task"
)

// startingPoints returns where a group goes on in some partitions of its inputs, or why it must not.
func (r *Runtime) startingPoints(ctx context.Context, p *graph.Plan, partitions []broker.Partition, reset int64) (map[broker.Partition]task.Progress, error) {
	committed, err := r.client.Positions(ctx, p.ID, p.InputPartitions())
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
	if len(committed) == 0 && len(p.Tables) > 0 && !p.SourceOfTruth && p.Start != graph.Now {
		if err := r.refuseOrphanedState(ctx, p); err != nil {
			return nil, err
		}
	}
	var inherited map[broker.Partition]broker.Position
	if p.Start == graph.Now && r.predecessor(p) != "" {
		if inherited, err = r.client.Positions(ctx, r.predecessor(p), partitions); err != nil {
			return nil, err
		}
	}
	points, partial := map[broker.Partition]task.Progress{}, map[int32]bool{}
	for _, in := range partitions {
		_, from := p.Source(in.Topic)
		at, resumed := committed[in]
		switch old, inherits := inherited[in]; {
		case resumed:
		case inherits:
			at.Offset = min(old.Offset, highs[in])
		case p.Start == graph.Now:
			at.Offset = highs[in]
		case p.FirstOffset != nil && from == p.Sources[0]:
			at.Offset = min(p.FirstOffset(in.Index), highs[in])
		}
		if at.Offset > highs[in] {
			return nil, fmt.Errorf("the group's offset %d is past the end of %s, so the topic was replaced or has lost records: start a new generation", at.Offset, in)
		}
		if at.Offset < starts[in] && from.Expires && p.Start == graph.Beginning {
			return nil, fmt.Errorf("records %d to %d of %s expired before the group read them: give it topology.From(topology.Oldest) or topology.From(topology.Now) to go on without them, or start a new generation",
				at.Offset, starts[in]-1, in)
		}
		if at.Offset < starts[in] && from.Expires && resumed {
			r.config.Logger.Warn("going on without records that expired unread", "group", p.Name, "partition", in, "from", at.Offset, "to", starts[in]-1)
		}
		point, err := task.ProgressAt(at)
		if err != nil {
			return nil, err
		}
		announceWritten(p, in, point)
		point.Next, point.Claimed = max(at.Offset, starts[in]), 0
		if !resumed {
			point.Reset = reset
			partial[in.Index] = partial[in.Index] || from.AuditName != "" && point.Next > 0 || p.SourceOfTruth && r.config.Generation > 1
		}
		points[in] = point
	}
	for partition, midway := range partial {
		first := broker.Partition{Topic: p.Sources[0].Topic, Index: partition}
		if midway && points[first].Ledger == nil {
			point := points[first]
			point.Ledger = &task.Ledger{Partial: task.WindowOf(time.Now())}
			points[first] = point
		}
	}
	rewind(p, points, reset, starts, highs)
	return points, nil
}

// refuseOrphanedState stops a group that has state but no offsets from counting its inputs a second time. Kafka forgets
// the offsets of a group that has had no member for offsets.retention.minutes.
func (r *Runtime) refuseOrphanedState(ctx context.Context, p *graph.Plan) error {
	ends, err := r.client.Ends(ctx, broker.Partitions(p.Changelog, p.Partitions))
	if err != nil {
		return err
	}
	for _, end := range ends {
		if end == 0 {
			continue
		}
		// Another instance may have started the group meanwhile.
		if committed, err := r.client.Positions(ctx, p.ID, p.InputPartitions()); err != nil || len(committed) > 0 {
			return err
		}
		return fmt.Errorf("topic %s holds state, but Kafka no longer has the offsets of group %s: start a new generation to derive the state again", p.Changelog, p.ID)
	}
	return nil
}

// announceWritten passes on what a sink has committed about one partition. See topology.Written.
func announceWritten(p *graph.Plan, in broker.Partition, at task.Progress) {
	for name, offset := range at.Written {
		if report := p.ReportWritten[name]; report != nil {
			report(in.Index, offset)
		}
	}
}
