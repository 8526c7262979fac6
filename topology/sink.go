package topology

import (
	"context"
	"errors"
	"slices"
)

// Sink declares a group that writes batches to something outside Kafka. Offsets are committed after the write, so a
// record may be written again after a crash: the effect must be idempotent.
func Sink(name string, options ...Option) Group {
	return newGroup(&groupDef{name: name, sink: true, delivery: AtLeastOnce}, options)
}

// Batch has a sink read a stream. write gets whatever has arrived in one partition, in order, so batches are small
// when it keeps up and grow when it does not. Partitions are written concurrently.
//
// A plain error holds the partition and the batch is tried again. [ItemErrors] single out records. After a [Permanent]
// error or a panic, smaller and smaller batches find the records to dead-letter.
func Batch[V any](stream *Stream[V], write func(ctx context.Context, batch []Record[V]) error) Option {
	decodeAndWrite := func(ctx context.Context, space keyspace, messages []*message) error {
		batch, bad := make([]Record[V], len(messages)), undecoded{}
		for i, m := range messages {
			var err error
			if batch[i], err = stream.record(space, m); err != nil {
				bad[i] = err
			}
		}
		if len(bad) > 0 {
			return bad
		}
		return write(ctx, batch)
	}
	return func(g *groupDef) { g.inputs = append(g.inputs, &input{stream: stream.def, write: decodeAndWrite}) }
}

// undecoded is like ItemErrors, but the other records have not been written.
type undecoded ItemErrors

func (u undecoded) Error() string { return ItemErrors(u).Error() }

// Into ties a sink's progress to the store that it fills. open is called at start with a name for the present
// incarnation of the sink's input topics, and returns a name for the present incarnation of the store, fit for a
// consumer group's id. When that changes, as when an index was deleted, the sink reads its inputs again.
func Into(open func(ctx context.Context, lineage string) (id string, err error)) Option {
	return func(g *groupDef) { g.target = open }
}

// flush is step for a sink.
func (t *task) flush(records []*message) (rest []*message, err error) {
	if len(records) == 0 {
		return nil, nil
	}
	for _, from := range t.plan.sources {
		for _, in := range from.inputs {
			var batch []*message
			for _, m := range records {
				if m.Topic == from.topic && in.owns(m) && !t.written[m] {
					batch = append(batch, m)
				}
			}
			if err := t.write(in, batch); err != nil {
				t.failures++
				return records, err
			}
			if len(t.plan.inputs) > 1 {
				t.finish(batch...)
			}
		}
	}
	t.failures = 0
	clear(t.written)
	t.keep(func() {
		for _, m := range records {
			index, _ := t.plan.source(m.Topic)
			t.pass(index, m)
		}
	})
	return nil, nil
}

func (t *task) finish(records ...*message) {
	for _, m := range records {
		t.written[m] = true
	}
}

// write returns nil once each record of a batch has been written or dead-lettered. Otherwise it has noted those that
// were.
func (t *task) write(in boundInput, batch []*message) error {
	if len(batch) == 0 {
		return nil
	}
	err := t.call(unitOf(batch[0]), func() error { return in.write(t.ctx.Context(), in.space, batch) })
	err = t.prepareLetters(batch, err)
	var skipped undecoded
	var items ItemErrors
	if err == nil || errors.As(err, &items) {
		t.noteWritten(in, batch[len(batch)-1])
	}
	switch {
	case err == nil || errors.As(err, new(fatal)):
		return err
	case errors.As(err, &skipped):
		for i, m := range batch {
			if cause := skipped[i]; cause != nil {
				t.giveUp(m, cause)
				t.finish(m)
			}
		}
		return t.write(in, slices.DeleteFunc(slices.Clone(batch), func(m *message) bool { return t.written[m] }))
	case errors.As(err, &items):
		err = nil
		for i, m := range batch {
			if cause := items[i]; IsPermanent(cause) {
				t.giveUp(m, cause)
			} else if cause != nil {
				err = cause
				continue
			}
			t.finish(m)
		}
		return err
	case !IsPermanent(err):
		return err
	case len(batch) == 1:
		t.giveUp(batch[0], err)
		return nil
	}
	for half := range slices.Chunk(batch, (len(batch)+1)/2) {
		if err := t.write(in, half); err != nil {
			return err
		}
		t.finish(half...)
	}
	return nil
}
