package hot

import (
	"context"
	"maps"
	"math"
	"slices"
)

// Verify recounts every post that has not expired from the log, and compares each ZSet with the table. It tells of each
// difference, changes nothing, and returns how many posts it has recounted.
func (l *Lists) Verify(ctx context.Context, differs func(format string, args ...any)) (int, error) {
	c, err := l.newLogCount(ctx)
	if err != nil {
		return 0, err
	}
	drifted, err := c.drifted(ctx)
	if err != nil {
		return 0, err
	}
	for _, id := range drifted {
		differs("the hot counts of %q differ from the log", id)
	}
	for _, scope := range slices.Sorted(maps.Keys(c.scopes)) {
		misplaced, err := l.misplaced(ctx, scope)
		if err != nil {
			return 0, err
		}
		for _, member := range misplaced {
			differs("the hot list %q in Redis lacks or misplaces %q", scope, member)
		}
	}
	return len(c.posts), nil
}

// misplaced returns the members that a ZSet has wrong although their keys stood still while the sink caught up.
func (l *Lists) misplaced(ctx context.Context, scope string) (members []string, _ error) {
	before, err := l.keys(scope)
	if err == nil {
		err = l.host.CatchUp(ctx, sinkName)
	}
	if err != nil {
		return nil, err
	}
	cached, valid, err := l.redis.Ranks(ctx, scope, l.token)
	if err == nil {
		err = l.host.CatchUp(ctx, scorerName)
	}
	if err != nil || !valid {
		return nil, err
	}
	after, err := l.keys(scope)
	for member, key := range before {
		if found, there := cached[member]; after[member] == key && (!there || found != key) {
			members = append(members, member)
		}
	}
	return members, err
}

// keys returns what a scope's ZSet should hold.
func (l *Lists) keys(scope string) (map[string]float64, error) {
	keys := map[string]float64{}
	return keys, l.scan(scope, func(member string, t *Tally) {
		if key := l.Key(t); !math.IsInf(key, -1) {
			keys[member] = key
		}
	})
}

// Refill makes every ZSet anew.
func (l *Lists) Refill(ctx context.Context) error {
	scopes := map[string]bool{"": true}
	if err := l.scan("", func(_ string, t *Tally) { scopes[t.Scope] = true }); err != nil {
		return err
	}
	return l.refill(ctx, slices.Collect(maps.Keys(scopes))...)
}
