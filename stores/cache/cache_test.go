package cache

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/testenv"
)

func open(t *testing.T, capacity int) *Timelines {
	timelines, err := Open(testenv.Redis(t), testenv.Namespace(t)+":", capacity)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, timelines.Close()) })
	return timelines
}

func ref(at int, id string) codecs.Ref {
	return codecs.RefOf(codecs.Time(1_800_000_000_000_000+at), id)
}

func push(t *testing.T, c *Timelines, refs ...codecs.Ref) {
	var p Push
	for _, r := range refs {
		p.Add(r, []string{"r"})
	}
	require.NoError(t, c.Push(t.Context(), &p))
}

func begin(t *testing.T, c *Timelines) Fill {
	fills, err := c.Begin(t.Context(), map[string]string{"r": "token"})
	require.NoError(t, err)
	return fills["r"]
}

func valid(t *testing.T, c *Timelines, token string) bool {
	_, ok, err := c.Read(t.Context(), "r", token, codecs.Top, 5)
	require.NoError(t, err)
	return ok
}

func TestAMarkVouchesOnlyForWhatItSaw(t *testing.T) {
	c := open(t, 10)
	push(t, c, ref(1, "a"))
	require.False(t, valid(t, c, "token"), "pushes alone prove nothing")

	lost := begin(t, c)
	require.False(t, valid(t, c, "token"), "nor does a pending mark")
	require.NoError(t, c.Free(t.Context(), []string{"r"}))
	later := begin(t, c)
	require.NoError(t, c.Finish(t.Context(), lost, []codecs.Ref{ref(1, "a")}))
	require.False(t, valid(t, c, "token"), "a push may have gone with the key in the middle of that fill")

	require.NoError(t, c.Finish(t.Context(), later, nil))
	require.True(t, valid(t, c, "token"))
	require.False(t, valid(t, c, "toke"))

	require.NoError(t, c.Invalidate(t.Context()))
	require.False(t, valid(t, c, "token"))
	_, err := c.Begin(t.Context(), map[string]string{"another reader": "token"})
	require.NoError(t, err)
	require.False(t, valid(t, c, "token"), "the mark is of an earlier tenure")
}

func TestATrimmedTimelineHasNoHoles(t *testing.T) {
	for _, capacity := range []int{1, 3, 40} {
		c, random := open(t, capacity), rand.New(rand.NewPCG(1, uint64(capacity)))
		require.NoError(t, c.Finish(t.Context(), begin(t, c), nil))
		var all []codecs.Ref
		for n := range 120 {
			all = append(all, ref(random.IntN(8), fmt.Sprint("e", n)))
			push(t, c, all[n], all[random.IntN(n+1)])
			require.LessOrEqual(t, c.client.ZCard(t.Context(), c.key("r")).Val(), int64(capacity+capacity/8+1))

			var got []codecs.Ref
			page := Page{Refs: []codecs.Ref{codecs.Top}}
			for len(page.Refs) > 0 && !page.Whole {
				var err error
				page, _, err = c.Read(t.Context(), "r", "token", page.Refs[len(page.Refs)-1], 2)
				require.NoError(t, err)
				got = append(got, page.Refs...)
			}
			require.Equal(t, slices.SortedFunc(slices.Values(all), codecs.Ref.Compare)[:min(len(all), capacity)], got)
			require.Equal(t, len(all) < capacity, page.Whole)
		}
	}
}

func TestAMinutesOrdersAreBoundedAcrossGenerations(t *testing.T) {
	first, second, minute := open(t, 1), open(t, 1), time.Now().Unix()/60
	first.LimitOrders(5)
	second.Share(first)
	require.NoError(t, first.PutOrder(t.Context(), minute, "a", []byte("abc")))
	require.ErrorIs(t, second.PutOrder(t.Context(), minute, "b", []byte("abc")), ErrTooManyOrders)
	require.NoError(t, second.PutOrder(t.Context(), minute+1, "b", []byte("abc")))
}

func TestEveryKeyGetsAnExpiry(t *testing.T) {
	c, ctx := open(t, 100), t.Context()
	requireExpiry := func(key, why string) {
		t.Helper()
		require.InDelta(t, keyLife.Seconds(), c.client.TTL(ctx, key).Val().Seconds(), 600, why)
	}
	key := c.key("r")
	push(t, c, ref(1, "a"))
	requireExpiry(key, "a first push")
	require.NoError(t, c.Free(ctx, []string{"r"}))
	push(t, c, ref(1, "a"))
	requireExpiry(key, "a push after the key was freed")

	require.NoError(t, c.client.Del(ctx, key).Err())
	pending := begin(t, c)
	requireExpiry(key, "a pending mark")
	require.NoError(t, c.client.Del(ctx, key).Err())
	require.NoError(t, c.Finish(ctx, pending, []codecs.Ref{ref(1, "a")}))
	requireExpiry(key, "a fill whose mark was evicted")

	require.NoError(t, c.SetRanks(ctx, map[string]float64{codecs.Pair("news", "post"): 1}))
	requireExpiry(c.rankKey(""), "the global list")
	requireExpiry(c.rankKey("news"), "a scope's list")

	require.NoError(t, c.client.Del(ctx, key).Err())
	push(t, c, ref(2, "b"))
	require.NoError(t, c.Leave(ctx, "word"))
	require.NoError(t, c.SetMissingExpiries(ctx))
	requireExpiry(key, "a push after an eviction")
	require.LessOrEqual(t, c.client.TTL(ctx, c.prefix+"probe:word").Val(), time.Minute, "a shorter expiry stays")
}
