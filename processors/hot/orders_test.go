package hot_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/testenv"
)

// storedBytes returns the size of the frozen orders in Redis.
func storedBytes(t *testing.T, url, namespace string) (bytes int) {
	redis := testenv.RedisClient(t, url)
	for _, key := range redis.Keys(t.Context(), namespace+":orders:*").Val() {
		for _, order := range redis.HVals(t.Context(), key).Val() {
			bytes += len(order)
		}
	}
	return bytes
}

func TestAnOrderAfterEachSyncCostsLittleAndIsGoodOnAnyInstance(t *testing.T) {
	t.Parallel()
	o := options(t, "off")
	o.Kafka, o.Redis, o.Drain = testenv.Kafka(t), testenv.Redis(t), 0
	a := start(t, o)
	var events []codecs.Event
	for i := range 1000 {
		events = append(events, liked(noon.Add(-time.Duration(i)*time.Second), "author", fmt.Sprint("post", i), 1)...)
	}
	a.send(events...)

	const path, rounds = "/feed/rank?limit=100", 20
	firstPages, lists := make([]page, rounds), make([][]entry, rounds)
	for i := range rounds { // Each like moves a post to the top, and moves the clock, which changes every score.
		like := event(noon.Add(time.Duration(i+1)*time.Minute), "fan", codecs.Like, fmt.Sprint("post", 999-40*i))
		events = append(events, like)
		a.send(like)
		firstPages[i] = a.page(path)
		lists[i] = append(firstPages[i].Entries, a.rest(path, firstPages[i].Cursor)...)
		requireList(t, batch(events, o.Hot, ""), lists[i])
	}
	bytes := storedBytes(t, o.Redis, o.Namespace)
	t.Log(bytes, "bytes for", rounds, "orders")
	require.Less(t, bytes, 300_000, "one order alone has 100 kB of JSON")

	o.DataDir = t.TempDir()
	b := start(t, o)
	for i, first := range firstPages {
		require.Equal(t, lists[i][100:], b.rest(path, first.Cursor))
	}
}

func TestABusyListIsNotFrozenAnewEverySecond(t *testing.T) {
	t.Parallel()
	o := options(t, "off")
	o.Redis = testenv.Redis(t)
	a := start(t, o)
	a.send(append(liked(noon, "author", "p1", 1), liked(noon, "author", "p2", 1)...)...)

	// The list is shared for 1, 2, 4 and 8 seconds. One more is allowed, since a slow machine may leave it unchanged for a while.
	scores := map[float64]bool{}
	for i, end := 0, time.Now().Add(8*time.Second); time.Now().Before(end); i++ {
		a.post(event(noon, fmt.Sprint("fan", i, "!"), codecs.Like, "p1"))
		scores[a.page("/feed/rank?limit=1").Entries[0].HotScore] = true
		time.Sleep(100 * time.Millisecond)
	}
	require.LessOrEqual(t, len(scores), 5)

	a.send(liked(noon, "author", "p3", 1000)...)
	require.Equal(t, []string{"p3"}, ids(a.page("/feed/rank?limit=1").Entries), "a sync ends the wait")
}
