package hot

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/topology"
)

// Forge gives the tallies an event that is not in the log.
func Forge(ctx context.Context, host topology.Host, e codecs.Event) error {
	return weighed.Publish(ctx, host, topology.Record[act]{Key: e.ObjectID, Value: actOf(e, "")})
}

// Stored returns how many keys the tables of posts and accounts hold, and the largest value that they ever held.
func Stored(t *testing.T, host topology.Host) (keys map[string]int, largest int) {
	keys = map[string]int{}
	note := func(name string) func(int, int) {
		return func(n, size int) { keys[name], largest = n, max(largest, size) }
	}
	note("members")(stored(t, host, members))
	note("tallies")(stored(t, host, Tallies))
	note("listed")(stored(t, host, Listed))
	note("byAge")(stored(t, host, byAge))
	note("parked")(stored(t, host, parked))
	note("accounts")(stored(t, host, accounts))
	return keys, largest
}

func stored[V any](t *testing.T, host topology.Host, table *topology.Table[V]) (keys, largest int) {
	live := map[string]bool{}
	for r, err := range table.Changes().Read(t.Context(), host) {
		require.NoError(t, err)
		delete(live, r.Key)
		if !r.Deleted {
			data, _ := table.Codec().Append(nil, r.Value)
			live[r.Key], largest = true, max(largest, len(data))
		}
	}
	return len(live), largest
}
