package topology

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/IBM/sarama"

	"github.com/freshetfeed/freshet/topology/internal/broker"
	"github.com/freshetfeed/freshet/topology/internal/wait"
)

// settled has the offset of each dead letter that was dropped or replayed, as a key.
var settled = NewStream("dead-letters-settled", String, External(), Partitions(1), Retention(2*deadLetterRetention))

// Letter is a dead letter that waits for a decision.
type Letter struct {
	// ID is its offset in [DeadLetters].
	ID int64 `json:"id"`
	DeadLetter
	// Text spells its value for people.
	Text string `json:"text"`
}

// Letters yields the dead letters that have been neither dropped nor replayed, oldest first. It leaves out those of
// another generation whose group reads everything anew in this one.
func Letters(ctx context.Context, host Host) iter.Seq2[Letter, error] {
	return func(yield func(Letter, error) bool) {
		l, done := host.bound(), map[string]time.Time{}
		for r, err := range settled.Read(ctx, host) {
			if done[r.Key] = r.Timestamp; err != nil {
				yield(Letter{}, err)
				return
			}
		}
		for r, err := range DeadLetters.Read(ctx, host) {
			letter, p := Letter{r.Offset, r.Value, string(r.Value.Value)}, l.plan(r.Value.Processor)
			// Embedded Kafka numbers a topic that has expired from 0 again, so an old mark can name a new letter's offset.
			marked := done[strconv.FormatInt(r.Offset, 10)].After(r.Timestamp.Add(-24 * time.Hour))
			if err == nil && (marked || letter.Generation != l.config.Generation && p != nil && !p.onlyLive()) {
				continue
			}
			if m, _ := p.message(letter); m != nil {
				_, from := p.source(m.Topic)
				if in, _ := from.match(m); in != nil {
					letter.Text = in.stream.spell(m.Value)
				}
			}
			if !yield(letter, err) {
				return
			}
		}
	}
}

// DropLetters takes dead letters off the list.
func DropLetters(ctx context.Context, host Host, ids ...int64) error {
	records := make([]Record[string], len(ids))
	for i, id := range ids {
		records[i].Key = strconv.FormatInt(id, 10)
	}
	return settled.Publish(ctx, host, records...)
}

// message returns the record of a letter as its group reads it now, or why there is none.
func (p *plan) message(letter Letter) (*message, error) {
	if p == nil {
		return nil, fmt.Errorf("no group is named %s any more", letter.Processor)
	}
	m := &message{Topic: letter.Topic, Partition: letter.Partition, Offset: letter.Offset, Key: letter.Key, Value: letter.Value, Timestamp: cmp.Or(letter.Timestamp, letter.Time)}
	c := p.layout.config
	if old := derivedName(c.Namespace, letter.Generation, ""); letter.Generation != c.Generation && len(m.Topic) > len(old) && m.Topic[:len(old)] == old {
		m.Topic, m.Offset = derivedName(c.Namespace, c.Generation, m.Topic[len(old):]), -1
	}
	switch _, from := p.source(m.Topic); {
	case letter.Timer != "":
		return nil, errors.New("it is a timer, not a record")
	case letter.Truncated:
		return nil, errors.New("it was too large to be kept whole, and its topic no longer has it")
	case from == nil:
		return nil, fmt.Errorf("%s does not read %s", p.name, m.Topic)
	}
	for _, h := range letter.Headers {
		m.Headers = append(m.Headers, &sarama.RecordHeader{Key: []byte(h.Key), Value: h.Value})
	}
	return m, nil
}

// whole completes a truncated letter from the topic that its record came from, if that still has it.
func (r *Runtime) whole(ctx context.Context, letter Letter) (Letter, error) {
	_, ours := r.topicIDs[letter.Topic]
	if !ours || letter.Offset < 0 {
		return letter, nil
	}
	origin := broker.Partition{Topic: letter.Topic, Index: letter.Partition}
	err := r.read(ctx, origin, letter.Offset, letter.Offset+1, func(m *message) bool {
		// A topic that was made again has other records at the same offsets.
		if m.Timestamp.Equal(letter.Timestamp) && bytes.HasPrefix(m.Value, letter.Value) {
			letter.Key, letter.Value, letter.Headers, letter.Truncated = m.Key, m.Value, publicHeaders(m.Headers), false
		}
		return false
	})
	return letter, err
}

// Replayed is what became of a dead letter that was to be replayed.
type Replayed struct {
	ID int64 `json:"id"`
	// Refused says why it stays on the list.
	Refused string `json:"refused,omitempty"`
}

// Replay hands those of some dead letters whose partitions this instance handles to their groups, and to no other, once
// more. A letter leaves the list in the commit that holds its effects; if it fails again, it is a new letter. A change of
// a table whose key has changed since just leaves the list, so nothing older comes back.
func (r *Runtime) Replay(ctx context.Context, ids ...int64) (outcomes []Replayed, _ error) {
	r.replaying.Lock()
	defer r.replaying.Unlock()
	ids = slices.Sorted(slices.Values(ids))
	errands := map[*worker][]errand{}
	for letter, err := range Letters(ctx, r) {
		if err != nil {
			return nil, err
		} else if _, asked := slices.BinarySearch(ids, letter.ID); !asked {
			continue
		}
		p := r.layout.plan(letter.Processor)
		if letter.Truncated {
			if letter, err = r.whole(ctx, letter); err != nil {
				return nil, err
			}
		}
		if m, err := p.message(letter); err != nil {
			outcomes = append(outcomes, Replayed{letter.ID, err.Error()})
		} else if w := p.member.Load().working()[m.Partition]; w != nil {
			errands[w] = append(errands[w], errand{m, letter.ID})
		}
	}
	for w, all := range errands {
		current, outdated, err := r.sortOut(ctx, w, all)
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

// sortOut finds the changes of tables that later ones have replaced.
func (r *Runtime) sortOut(ctx context.Context, w *worker, all []errand) (current []errand, outdated []int64, _ error) {
	type change struct{ topic, key string }
	last, first := map[change]int64{}, map[string]int64{}
	for _, e := range all {
		if _, from := w.plan.source(e.Topic); from.inputs[0].stream.table != nil && e.Offset >= 0 {
			if _, seen := first[e.Topic]; !seen || e.Offset < first[e.Topic] {
				first[e.Topic] = e.Offset
			}
			last[change{e.Topic, string(e.Key)}] = -1
		}
	}
	for topic, from := range first {
		err := r.read(ctx, broker.Partition{Topic: topic, Index: w.partition}, from, math.MaxInt64, func(m *message) bool {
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

// errand is the record of a dead letter.
type errand struct {
	*message
	id int64
}

// trip is some errands for one worker.
type trip struct {
	errands []errand
	done    chan error
}

// requestReplay hands dead letters to a worker, and waits until it has replayed them.
func (w *worker) requestReplay(ctx context.Context, letters []errand) error {
	request := &trip{letters, make(chan error, 1)}
	select {
	case w.trips <- request:
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-w.life.Done():
		return context.Cause(w.life)
	}
	outcome, err := wait.For(ctx, w.life, request.done)
	return cmp.Or(err, outcome)
}

// travel handles errands between two batches, and returns once they have committed.
func (w *worker) travel(errands []errand) error {
	batch := make([]*message, len(errands))
	w.errands = make(map[*message]int64, len(errands))
	defer func() { w.errands = nil }()
	for i, e := range errands {
		batch[i], w.errands[e.message] = e.message, e.id
	}
	if err := w.finishBatch(batch); err != nil {
		return err
	}
	return w.awaitCommit(func() {})
}
