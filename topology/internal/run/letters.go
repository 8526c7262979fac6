package run

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/freshetfeed/freshet/topology/internal/broker"
	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/task"
	"github.com/freshetfeed/freshet/topology/internal/wait"
)

// Letter is a dead letter that waits for a decision.
type Letter struct {
	// ID is its offset in topology.DeadLetters.
	ID int64
	task.DeadLetter
	// Text is its value, formatted for people.
	Text string
}

// Letters implements topology.Letters, which documents it.
func Letters(ctx context.Context, host Host) iter.Seq2[Letter, error] {
	return func(yield func(Letter, error) bool) {
		l, settledAt := host.Layout(), map[string]time.Time{}
		err := ReadAll(ctx, host, graph.SettledLetters)(func(_ graph.Keyspace, m *graph.Message) bool {
			settledAt[string(m.Key)] = m.Timestamp
			return true
		})
		if err != nil {
			yield(Letter{}, err)
			return
		}
		err = ReadAll(ctx, host, l.DeadLetters)(func(_ graph.Keyspace, m *graph.Message) bool {
			letter, err := decodeLetter(l, m)
			if err != nil {
				return yield(letter, err)
			}
			// Embedded Kafka numbers a topic that has expired from 0 again, so the note that an old letter was settled can name
			// a new letter's offset.
			settled := settledAt[strconv.FormatInt(m.Offset, 10)].After(m.Timestamp.Add(-24 * time.Hour))
			p := l.Plan(letter.Processor)
			if settled || readAgain(host, p, letter) {
				return true
			}
			letter.Text = textOf(p, letter)
			return yield(letter, nil)
		})
		if err != nil {
			yield(Letter{}, err)
		}
	}
}

// readAgain reports whether a letter's group has read its inputs again since, in a new generation or after a reset. It has then
// handled the record or written a new letter, and a replay of the old one would apply the record twice.
func readAgain(host Host, p *graph.Plan, letter Letter) bool {
	if p == nil || p.OnlyLive() {
		return false
	}
	r, resets := host.(*Runtime)
	return letter.Generation != p.Layout.Generation || resets && letter.Run > 0 && letter.Run <= r.stateOf(p).reset.Load()
}

func decodeLetter(l *graph.Layout, m *graph.Message) (Letter, error) {
	letter := Letter{ID: m.Offset}
	if err := json.Unmarshal(m.Value, &letter.DeadLetter); err != nil {
		return letter, task.Undecodable(l.DeadLetters, err)
	}
	return letter, nil
}

// textOf formats a letter's value with the codec of the input that it came from, if its group still has that input.
func textOf(p *graph.Plan, letter Letter) string {
	if m, _ := recordOf(p, letter); m != nil {
		_, from := p.Source(m.Topic)
		if in, _ := from.Match(m); in != nil {
			return in.Stream.Format(m.Value)
		}
	}
	return string(letter.Value)
}

// DropLetters takes dead letters off the list.
func DropLetters(ctx context.Context, host Host, ids ...int64) error {
	topic, _, err := host.Layout().Locate(graph.SettledLetters)
	if err != nil || len(ids) == 0 {
		return err
	}
	records := make([]broker.Record, len(ids))
	for i, id := range ids {
		records[i] = task.SettledRecord(id)
	}
	return host.Publish(ctx, broker.Records{{Topic: topic}: {records}})
}

// recordOf returns the record of a letter as its group reads it now, or why there is none.
func recordOf(p *graph.Plan, letter Letter) (*graph.Message, error) {
	if p == nil {
		return nil, fmt.Errorf("no group is named %s any more", letter.Processor)
	}
	m := &graph.Message{
		Topic: letter.Topic, Partition: letter.Partition, Offset: letter.Offset,
		Key: letter.Key, Value: letter.Value, Timestamp: cmp.Or(letter.Timestamp, letter.Time),
	}
	l := p.Layout
	name, derived := strings.CutPrefix(m.Topic, graph.DerivedName(l.Namespace, letter.Generation, ""))
	if derived && name != "" && letter.Generation != l.Generation {
		m.Topic, m.Offset = l.Name(name, true), -1
	}
	switch _, from := p.Source(m.Topic); {
	case letter.Timer != "":
		return nil, errors.New("it is a timer, not a record")
	case letter.Truncated:
		return nil, errors.New("it was too large to be kept whole, and its topic no longer has it")
	case from == nil:
		return nil, fmt.Errorf("%s does not read %s", p.Name, m.Topic)
	}
	for _, h := range letter.Headers {
		m.Headers = append(m.Headers, &sarama.RecordHeader{Key: []byte(h.Key), Value: h.Value})
	}
	return m, nil
}

// completeLetter completes a truncated letter from the topic that its record came from, if that still has it.
func (r *Runtime) completeLetter(ctx context.Context, letter Letter) (Letter, error) {
	_, ours := r.topicIDs[letter.Topic]
	if !ours || letter.Offset < 0 {
		return letter, nil
	}
	origin := broker.Partition{Topic: letter.Topic, Index: letter.Partition}
	err := r.Read(ctx, origin, letter.Offset, letter.Offset+1, func(m *graph.Message) bool {
		// A topic that was made again has other records at the same offsets.
		if m.Timestamp.Equal(letter.Timestamp) && bytes.HasPrefix(m.Value, letter.Value) {
			letter.Key, letter.Value, letter.Headers, letter.Truncated = m.Key, m.Value, task.PublicHeaders(m.Headers), false
		}
		return false
	})
	return letter, err
}

// Replayed is what became of a dead letter that was to be replayed.
type Replayed struct {
	ID int64
	// Refused says why it stays on the list.
	Refused string
}

// Replay implements topology.Runtime.Replay, which documents it.
func (r *Runtime) Replay(ctx context.Context, ids ...int64) (outcomes []Replayed, _ error) {
	r.replaying.Lock()
	defer r.replaying.Unlock()
	ids = slices.Sorted(slices.Values(ids))
	requests := map[*worker][]replayRecord{}
	for letter, err := range Letters(ctx, r) {
		if err != nil {
			return nil, err
		}
		if _, asked := slices.BinarySearch(ids, letter.ID); !asked {
			continue
		}
		p := r.layout.Plan(letter.Processor)
		if letter.Truncated {
			if letter, err = r.completeLetter(ctx, letter); err != nil {
				return nil, err
			}
		}
		m, err := recordOf(p, letter)
		if err != nil {
			outcomes = append(outcomes, Replayed{letter.ID, err.Error()})
			continue
		}
		if w := r.stateOf(p).member.Load().currentWorkers()[m.Partition]; w != nil {
			requests[w] = append(requests[w], replayRecord{m, letter.ID})
		}
	}
	for w, all := range requests {
		current, outdated, err := r.splitOutdated(ctx, w, all)
		if err == nil && len(outdated) > 0 {
			err = DropLetters(ctx, r, outdated...)
		}
		if err == nil && len(current) > 0 {
			err = w.requestReplay(ctx, current)
		}
		if err != nil {
			return outcomes, err
		}
		for _, e := range all {
			outcomes = append(outcomes, Replayed{ID: e.id})
		}
	}
	return outcomes, nil
}

// splitOutdated separates the letters that are still worth replaying from the changes of tables that later changes have replaced.
func (r *Runtime) splitOutdated(ctx context.Context, w *worker, all []replayRecord) (current []replayRecord, outdated []int64, _ error) {
	type change struct{ topic, key string }
	last, first := map[change]int64{}, map[string]int64{}
	for _, e := range all {
		if _, from := w.Plan.Source(e.Topic); from.Inputs[0].Stream.Table != nil && e.Offset >= 0 {
			if _, seen := first[e.Topic]; !seen || e.Offset < first[e.Topic] {
				first[e.Topic] = e.Offset
			}
			last[change{e.Topic, string(e.Key)}] = -1
		}
	}
	for topic, from := range first {
		err := r.Read(ctx, broker.Partition{Topic: topic, Index: w.Partition}, from, math.MaxInt64, func(m *graph.Message) bool {
			if _, wanted := last[change{topic, string(m.Key)}]; wanted {
				last[change{topic, string(m.Key)}] = m.Offset
			}
			return true
		})
		if err != nil {
			return nil, nil, err
		}
	}
	for _, e := range all {
		if offset, isChange := last[change{e.Topic, string(e.Key)}]; isChange && e.Offset >= 0 && offset != e.Offset {
			outdated = append(outdated, e.id)
		} else {
			current = append(current, e)
		}
	}
	return current, outdated, nil
}

// replayRecord is the record of a dead letter, with the letter's id.
type replayRecord struct {
	*graph.Message
	id int64
}

// replayRequest asks one worker to replay some dead letters.
type replayRequest struct {
	letters []replayRecord
	done    chan error
}

// requestReplay hands dead letters to a worker, and waits until it has replayed them.
func (w *worker) requestReplay(ctx context.Context, letters []replayRecord) error {
	request := &replayRequest{letters, make(chan error, 1)}
	select {
	case w.replays <- request:
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-w.Life.Done():
		return context.Cause(w.Life)
	}
	outcome, err := wait.For(ctx, w.Life, request.done)
	return cmp.Or(err, outcome)
}

// replay handles the records of dead letters between two batches, and returns once they have committed.
func (w *worker) replay(letters []replayRecord) error {
	batch := make([]*graph.Message, len(letters))
	ids := make(map[*graph.Message]int64, len(letters))
	for i, letter := range letters {
		batch[i] = letter.Message
		ids[letter.Message] = letter.id
	}
	w.SetReplaying(ids)
	defer w.SetReplaying(nil)
	if err := w.finishBatch(batch); err != nil {
		return err
	}
	return w.awaitCommit(w.CommitNow())
}
