package topology

import (
	"maps"

	"github.com/freshetfeed/freshet/topology/internal/broker"
)

// Written lets a sink's store notice that it has lost writes, as when it is restored from a backup.
//
// With its offsets the sink then commits, for each partition of a stream, the offset of the last record that [Batch]'s
// function has taken without failing as a whole. report is given that offset on this instance before the sink takes up
// the partition, and before a sync or a catch-up of the sink returns. A store that saves the offset of the last record
// with each batch can compare the two. report is called often and concurrently, so it must be quick, and offsets may
// repeat or come out of order.
func Written[V any](stream *Stream[V], report func(partition int32, offset int64)) Option {
	return func(g *groupDef) {
		if g.reportWritten == nil {
			g.reportWritten = map[string]func(int32, int64){}
		}
		g.reportWritten[stream.def.name] = report
	}
}

// noteWritten adds the last record of a batch that was written to the progress that the task commits next.
func (t *task) noteWritten(in boundInput, last *message) {
	name := in.stream.name
	if t.plan.reportWritten[name] == nil {
		return
	}
	source, _ := t.plan.source(last.Topic)
	t.outbox.mu.Lock()
	defer t.outbox.mu.Unlock()
	at := &t.outbox.progress[source]
	written := map[string]int64{} // An epoch that is being committed shares the old map.
	maps.Copy(written, at.written)
	written[name] = max(written[name], last.Offset)
	at.written = written
}

// announceWritten passes on what a sink has committed about one partition. See [Written].
func (p *plan) announceWritten(in broker.Partition, at progress) {
	for name, offset := range at.written {
		if report := p.reportWritten[name]; report != nil {
			report(in.Index, offset)
		}
	}
}
