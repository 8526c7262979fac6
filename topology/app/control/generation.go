package control

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/freshetfeed/freshet/topology"
)

// Each step of each generation has a key of its own and is never taken back, so instances that race agree.
const buildingKey, liveKey, recoveredKey, topicsKey, runKey = "building/", "live/", "recovered/", "topics/", "run/"

// Plan says which generations should run.
type Plan struct {
	Live int
	// Building is the generation that is being derived beside the live one, or 0.
	Building int
	// Previous is the one that was live before, or 0.
	Previous int
}

// Next returns a generation that has never been used.
func (p Plan) Next() int { return max(p.Live, p.Building) + 1 }

// Plan returns the present plan.
func (b *Board) Plan() Plan {
	p := Plan{Live: 1}
	for key, fact := range b.all() {
		switch n := fact.Count; {
		case strings.HasPrefix(key, buildingKey):
			p.Building = max(p.Building, n)
		case !strings.HasPrefix(key, liveKey):
		case n > p.Live:
			p.Live, p.Previous = n, p.Live
		case n < p.Live:
			p.Previous = max(p.Previous, n)
		}
	}
	if p.Building <= p.Live {
		p.Building = 0
	}
	return p
}

// Build asks for a generation to be derived beside the live one.
func (b *Board) Build(ctx context.Context, generation int) error {
	return b.state(ctx, fmt.Sprint(buildingKey, generation), Fact{Value: b.Format, Count: generation, At: time.Now()})
}

// GoLive switches to a generation. logged is an offset of the job's choice, below which that generation need not read its input.
func (b *Board) GoLive(ctx context.Context, generation int, logged int64) error {
	return b.state(ctx, fmt.Sprint(liveKey, generation), Fact{Value: b.Format, Count: generation, At: time.Now(), Offset: logged})
}

// Began returns when a generation was asked for, or the zero time for the first.
func (b *Board) Began(generation int) time.Time { return b.firstFact(generation).At }

// firstFact returns the fact that asked for a generation. The first generation has none.
func (b *Board) firstFact(generation int) Fact {
	all := b.all()
	if building, built := all[fmt.Sprint(buildingKey, generation)]; built {
		return building
	}
	return all[fmt.Sprint(liveKey, generation)]
}

// Logged returns the offset that was given to [Board.GoLive].
func (b *Board) Logged(generation int) int64 { return b.all()[fmt.Sprint(liveKey, generation)].Offset }

// Recover leaves every generation behind, once for each start of embedded Kafka that followed an unclean stop.
func (b *Board) Recover(ctx context.Context, recoveries int) error {
	key := fmt.Sprint(recoveredKey, recoveries)
	if _, done := b.all()[key]; done || recoveries == 0 {
		return nil
	}
	if err := b.GoLive(ctx, max(b.Plan().Next(), recoveries+1), 0); err != nil {
		return err
	}
	return b.state(ctx, key, Fact{})
}

// ErrLost says that a generation has lost a topic, and cannot go on.
var ErrLost = errors.New("a derived topic was deleted")

// Vouch notes the ids of a generation's topics, and fails if one has changed. Its groups' offsets in other topics would
// live on, and it would serve a part of the log as the whole.
func (b *Board) Vouch(ctx context.Context, generation int, topics []topology.TopicID) error {
	key, known := fmt.Sprint(topicsKey, generation), map[string]string{}
	for _, from := range []string{fmt.Sprint(topicsKey, b.Plan().Previous), fmt.Sprint(topicsKey, b.Plan().Live), key} {
		if fact, found := b.all()[from]; found {
			if err := json.Unmarshal([]byte(fact.Value), &known); err != nil {
				return fmt.Errorf("control record %q: %w", from, err)
			}
		}
	}
	var lost error
	ids := map[string]string{}
	for _, t := range topics {
		switch id, seen := known[t.Name]; {
		case !t.Truth && !t.Derived:
			continue
		case seen && !t.Is(id) && t.Truth:
			return fmt.Errorf("topic %s was deleted, and nothing can derive it again: import an export into another --namespace (it had the id %s, and the topic of that name now has %s)", t.Name, id, t.ID)
		case seen && !t.Is(id):
			lost = fmt.Errorf("%w: %s", ErrLost, t.Name)
		}
		ids[t.Name] = t.ID
	}
	text, err := json.Marshal(ids, json.Deterministic(true))
	if err := errors.Join(err, lost); err != nil || string(text) == b.all()[key].Value {
		return err
	}
	return b.state(ctx, key, Fact{Value: string(text)})
}

// Runs returns, by group, how often it has been reset in a generation.
func (b *Board) Runs(generation int) map[string]int {
	runs := map[string]int{}
	for key, fact := range b.all() {
		if group, found := strings.CutPrefix(key, fmt.Sprint(runKey, generation, "/")); found {
			runs[group] = fact.Count
		}
	}
	return runs
}

// Rerun asks for a group to be reset.
func (b *Board) Rerun(ctx context.Context, generation int, group string) error {
	return b.state(ctx, fmt.Sprint(runKey, generation, "/", group), Fact{Count: b.Runs(generation)[group] + 1})
}

const settingKey = "setting/"

// Set overrides a flag on every instance. An empty value gives the flag back.
func (b *Board) Set(ctx context.Context, flag, value string) error {
	return b.state(ctx, settingKey+flag, Fact{Value: value})
}

// Settings returns the values that override flags.
func (b *Board) Settings() map[string]string {
	settings := map[string]string{}
	for key, fact := range b.all() {
		if flag, found := strings.CutPrefix(key, settingKey); found && fact.Value != "" {
			settings[flag] = fact.Value
		}
	}
	return settings
}
