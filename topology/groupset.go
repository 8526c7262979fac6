package topology

import (
	"fmt"
	"slices"
)

// groupSet is a set of a layout's groups, in a form that can be a map's key. It has one byte for each group, in the order
// of the plans, which is 1 for a member and otherwise 0.
type groupSet string

func (s groupSet) has(p *plan) bool { return s[p.index] == 1 }

// where returns the set of the groups that pass a test.
func (l *layout) where(test func(*plan) bool) groupSet {
	set := make([]byte, len(l.plans))
	for i, p := range l.plans {
		if test(p) {
			set[i] = 1
		}
	}
	return groupSet(set)
}

// plansIn returns the members of a set, each after those that feed it.
func (l *layout) plansIn(set groupSet) []*plan {
	return slices.DeleteFunc(slices.Clone(l.plans), func(p *plan) bool { return !set.has(p) })
}

// only returns the set of one group.
func (l *layout) only(group string) (groupSet, error) {
	named := l.plan(group)
	if named == nil {
		return "", fmt.Errorf("no group is named %s", group)
	}
	return l.where(func(p *plan) bool { return p == named }), nil
}

// upstream returns the set of some groups and all that feed them. It does not follow [Feedback], or go through a
// [Background] group that is not named.
func (l *layout) upstream(groups []string) (groupSet, error) {
	set := make([]byte, len(l.plans))
	for _, name := range groups {
		p := l.plan(name)
		if p == nil {
			return "", fmt.Errorf("no group is named %s", name)
		}
		p.addUpstream(set)
	}
	return groupSet(set), nil
}

func (p *plan) addUpstream(set []byte) {
	if set[p.index] == 1 {
		return
	}
	set[p.index] = 1
	for _, from := range p.sources {
		for _, writer := range from.writers {
			if !from.loop && !writer.background {
				writer.addUpstream(set)
			}
		}
	}
}

// planWaits works out the sets that do not depend on a caller.
func (l *layout) planWaits() {
	l.all = l.where(func(*plan) bool { return true })
	l.foreground = l.where(func(p *plan) bool { return !p.background })
	for _, p := range l.plans {
		named, _ := l.upstream(p.after) // The names have been checked.
		p.waitsFor = l.where(func(other *plan) bool { return other != p && named.has(other) })
	}
}
