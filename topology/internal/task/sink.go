package task

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/freshetfeed/freshet/topology/internal/graph"
)

// stepSink is Step for a sink.
func (t *Task) stepSink(records []*graph.Message) (rest []*graph.Message, err error) {
	if len(records) == 0 {
		return nil, nil
	}
	for _, from := range t.Plan.Sources {
		for _, in := range from.Inputs {
			var batch []*graph.Message
			for _, m := range records {
				if m.Topic == from.Topic && in.Owns(m) && !t.written[m] {
					batch = append(batch, m)
				}
			}
			if err := t.write(in, batch); err != nil {
				t.Failures++
				return records, err
			}
			if len(t.Plan.Inputs) > 1 {
				t.markWritten(batch...)
			}
		}
	}
	t.Failures = 0
	clear(t.written)
	t.addToEpoch(func() {
		for _, m := range records {
			index, _ := t.Plan.Source(m.Topic)
			t.finishRecord(index, m)
		}
	})
	return nil, nil
}

func (t *Task) markWritten(records ...*graph.Message) {
	for _, m := range records {
		t.written[m] = true
	}
}

// write returns nil once each record of a batch has been written or dead-lettered. Otherwise it has noted those that
// were.
func (t *Task) write(in graph.BoundInput, batch []*graph.Message) error {
	if len(batch) == 0 {
		return nil
	}
	err := t.call(itemOf(batch[0]), func() error { return in.Write(t.ctx.Context(), in.Space, batch) })
	err = t.prepareDeadLetters(batch, err)
	var skipped Undecoded
	var items PartialFailure
	if err == nil || errors.As(err, &items) {
		t.noteWritten(in, batch[len(batch)-1])
	}
	switch {
	case err == nil || IsFatal(err):
		return err
	case errors.As(err, &skipped):
		for i, m := range batch {
			if cause := skipped[i]; cause != nil {
				t.deadLetter(m, cause)
				t.markWritten(m)
			}
		}
		return t.write(in, slices.DeleteFunc(slices.Clone(batch), func(m *graph.Message) bool { return t.written[m] }))
	case errors.As(err, &items):
		err = nil
		for i, m := range batch {
			if cause := items.Causes[i]; IsPermanent(cause) {
				t.deadLetter(m, cause)
			} else if cause != nil {
				err = cause
				continue
			}
			t.markWritten(m)
		}
		return err
	case !IsPermanent(err):
		return err
	case len(batch) == 1:
		t.deadLetter(batch[0], err)
		return nil
	}
	for half := range slices.Chunk(batch, (len(batch)+1)/2) {
		if err := t.write(in, half); err != nil {
			return err
		}
		t.markWritten(half...)
	}
	return nil
}

// prepareDeadLetters takes the outcome of writing a batch, and returns it unless it calls for dead letters that the sink is not ready
// for.
func (t *Task) prepareDeadLetters(batch []*graph.Message, outcome error) error {
	if t.Plan.BeforeDeadLetter == nil || !needsDeadLetters(outcome) {
		return outcome
	}
	err := t.call(itemOf(batch[0]), func() error { return t.Plan.BeforeDeadLetter(t.ctx.Context()) })
	switch {
	case err == nil:
		return outcome
	case IsFatal(err):
		return err
	}
	return fmt.Errorf("before a dead letter: %s", err.Error()) // Not wrapped, since a permanent error must hold the partition too.
}

// needsDeadLetters reports whether the outcome of writing a batch sends any of it to the dead-letter queue.
func needsDeadLetters(outcome error) bool {
	items, _ := errors.AsType[PartialFailure](outcome)
	for _, cause := range items.Causes {
		if IsPermanent(cause) {
			return true
		}
	}
	return IsPermanent(outcome) || errors.As(outcome, new(Undecoded))
}

// noteWritten adds the last record of a batch that was written to the progress that the task commits next.
func (t *Task) noteWritten(in graph.BoundInput, last *graph.Message) {
	name := in.Stream.Name
	if t.Plan.ReportWritten[name] == nil {
		return
	}
	source, _ := t.Plan.Source(last.Topic)
	t.outbox.mu.Lock()
	defer t.outbox.mu.Unlock()
	at := &t.outbox.progress[source]
	written := map[string]int64{} // An epoch that is being committed shares the old map.
	maps.Copy(written, at.Written)
	written[name] = max(written[name], last.Offset)
	at.Written = written
}
