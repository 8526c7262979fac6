//go:build linux

package faults

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// fault is one injection. Its times count from the start of its round.
type fault struct {
	kind
	// victim picks the instance or the broker, and dice whatever else there is to choose.
	victim   int
	dice     uint64
	from, to time.Duration
}

func (f fault) String() string {
	if strings.HasSuffix(f.breaks, "#") || f.breaks == "broker" {
		return fmt.Sprint(f.name, ":", f.victim)
	}
	return f.name
}

// part is what no other fault of the round may break.
func (f fault) part() string { return strings.Replace(f.breaks, "#", fmt.Sprint(f.victim), 1) }

// plan deals the kinds from a shuffled deck, so that all come about equally often. A round's faults end within a second.
func plan(random *rand.Rand, kinds []kind) (rounds [][]fault) {
	var deck []kind
	for dealt := 0; dealt < *count; {
		size := min(*overlap, *count-dealt)
		if *alone && dealt < len(kinds) {
			size = 1
		}
		if len(deck) < size || len(rounds) > 0 && len(rounds[len(rounds)-1]) < size-1 && len(deck) < len(kinds) {
			for _, i := range random.Perm(len(kinds)) {
				deck = append(deck, kinds[i])
			}
		}
		var round []fault
		var longest time.Duration
		deck = slices.DeleteFunc(deck, func(k kind) bool {
			f := fault{kind: k, victim: random.IntN(regulars), dice: random.Uint64()}
			if k.breaks == "broker" {
				f.victim = random.IntN(*brokers)
			}
			if len(round) == size || slices.ContainsFunc(round, func(other fault) bool {
				return other.part() == f.part() || other.breaks == everything || f.breaks == everything
			}) {
				return false
			}
			round, longest = append(round, f), max(longest, k.lasts)
			return true
		})
		for i := range round {
			f := &round[i]
			f.from = longest - f.lasts + time.Duration(random.IntN(1000))*time.Millisecond
			f.to = f.from + f.lasts
		}
		rounds, dealt = append(rounds, round), dealt+len(round)
	}
	return rounds
}

// play runs a round, and returns the time from the end of its last fault until a sync has passed on every instance.
func (r *rig) play(round []fault) time.Duration {
	type step struct {
		at time.Duration
		do func()
	}
	var steps []step
	for _, f := range round {
		var heal func()
		steps = append(steps, step{f.from, func() { heal = f.inject(r, f) }}, step{f.to, func() {
			if heal != nil {
				heal()
			}
		}})
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	var now time.Duration
	for _, s := range steps {
		time.Sleep(s.at - now)
		now = s.at
		s.do()
	}
	return r.recover()
}

// recoveries holds times to recover, by kind: [0] alone and [1] beside others.
type recoveries map[string][2][]time.Duration

func (all recoveries) add(round []fault, took time.Duration) {
	for _, f := range round {
		times, column := all[f.name], min(len(round)-1, 1)
		times[column] = append(times[column], took)
		all[f.name] = times
	}
}

func (all recoveries) String() string {
	table := "| Fault | Alone: times, median, worst | Combined: times, median, worst |\n|---|---|---|\n"
	for _, name := range slices.Sorted(maps.Keys(all)) {
		table += "| `" + name + "` |"
		for _, times := range all[name] {
			if len(times) > 0 {
				table += fmt.Sprintf(" %d, %.1f s, %.1f s", len(times), median(times).Seconds(), slices.Max(times).Seconds())
			}
			table += " |"
		}
		table += "\n"
	}
	return table
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }
