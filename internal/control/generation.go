package control

import (
	"context"
	"fmt"

	"github.com/freshetfeed/freshet/topology"
)

// EnterGeneration notes the generation in use, and refuses one that has been left behind. Its topics may have been
// deleted while its groups' offsets live on, and it would then serve a part of the log as the whole.
func EnterGeneration(ctx context.Context, host topology.Host, generation int) error {
	const key = "generation"
	past, err := facts(ctx, host, key)
	latest := 0
	for _, fact := range past {
		latest = max(latest, fact.Count)
	}
	switch {
	case err != nil || generation == latest:
		return err
	case generation < latest:
		return fmt.Errorf("this namespace has moved on to generation %d: start with --generation %[1]d", latest)
	}
	return state(ctx, host, key, Fact{Count: generation})
}
