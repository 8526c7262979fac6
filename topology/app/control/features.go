package control

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

const withoutKey = "without/"

// LeaveOut notes that a generation is about to start without some features. It reports whether the generation has run one of
// them before, and so may hold state that nothing keeps up to date.
func (b *Board) LeaveOut(ctx context.Context, generation int, features []string) (hasRun bool, _ error) {
	all, key := b.all(), fmt.Sprint(withoutKey, generation)
	noted := all[key].Value
	neverRun := slices.Sorted(slices.Values(features))
	if _, started := all[fmt.Sprint(topicsKey, generation)]; started {
		neverRun = slices.DeleteFunc(neverRun, func(feature string) bool { return !slices.Contains(strings.Fields(noted), feature) })
	}
	hasRun = len(neverRun) < len(features)
	if strings.Join(neverRun, " ") == noted {
		return hasRun, nil
	}
	return hasRun, b.state(ctx, key, Fact{Value: strings.Join(neverRun, " ")})
}
