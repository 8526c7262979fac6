package graph

import (
	"fmt"
	"slices"

	"github.com/freshetfeed/freshet/topology/internal/broker"
)

// Set is a set of a layout's groups, in a form that can be a map's key. It has one byte for each group, in the order
// of the plans, which is 1 for a member and otherwise 0.
type Set string

// Has reports whether a group is in the set.
func (s Set) Has(p *Plan) bool { return s[p.Index] == 1 }

// Where returns the set of the groups that pass a test.
func (l *Layout) Where(test func(*Plan) bool) Set {
	set := make([]byte, len(l.Plans))
	for i, p := range l.Plans {
		if test(p) {
			set[i] = 1
		}
	}
	return Set(set)
}

// PlansIn returns the members of a set, each after those that feed it.
func (l *Layout) PlansIn(set Set) []*Plan {
	return slices.DeleteFunc(slices.Clone(l.Plans), func(p *Plan) bool { return !set.Has(p) })
}

// Only returns the set of one group.
func (l *Layout) Only(group string) (Set, error) {
	named := l.Plan(group)
	if named == nil {
		return "", fmt.Errorf("no group is named %s", group)
	}
	return l.Where(func(p *Plan) bool { return p == named }), nil
}

// Upstream returns the set of some groups and all that feed them. It does not follow feedback, or go through a
// background group that is not named.
func (l *Layout) Upstream(groups []string) (Set, error) {
	set := make([]byte, len(l.Plans))
	for _, name := range groups {
		p := l.Plan(name)
		if p == nil {
			return "", fmt.Errorf("no group is named %s", name)
		}
		p.addUpstream(set)
	}
	return Set(set), nil
}

func (p *Plan) addUpstream(set []byte) {
	if set[p.Index] == 1 {
		return
	}
	set[p.Index] = 1
	for _, from := range p.Sources {
		for _, writer := range from.Writers {
			if !from.Loop && !writer.Background {
				writer.addUpstream(set)
			}
		}
	}
}

// planWaits works out the sets that do not depend on a caller.
func (l *Layout) planWaits() {
	l.All = l.Where(func(*Plan) bool { return true })
	l.Foreground = l.Where(func(p *Plan) bool { return !p.Background })
	for _, p := range l.Plans {
		named, _ := l.Upstream(p.After) // The names have been checked.
		p.WaitsFor = l.Where(func(other *Plan) bool { return other != p && named.Has(other) })
	}
}

// FeedbackFrom returns the partitions through which another group sends records back to this one, if this one waits for that
// group with topology.After.
func (p *Plan) FeedbackFrom(other *Plan) []broker.Partition {
	if !slices.Contains(p.After, other.Name) {
		return nil
	}
	var partitions []broker.Partition
	for _, from := range p.Sources {
		if slices.Contains(from.Writers, other) {
			partitions = append(partitions, broker.Partitions(from.Topic, p.Partitions)...)
		}
	}
	return partitions
}
