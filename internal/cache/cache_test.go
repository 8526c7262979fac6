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
	fill, err := c.Begin(t.Context(), "r", "token")
	require.NoError(t, err)
	return fill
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
	c.run.Store(new("another run"))
	require.False(t, valid(t, c, "token"), "a restored snapshot lacks the later pushes")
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
	second.ShareOrders(first)
	require.NoError(t, first.PutOrder(t.Context(), minute, "a", []byte("abc")))
	require.ErrorIs(t, second.PutOrder(t.Context(), minute, "b", []byte("abc")), ErrFull)
	require.NoError(t, second.PutOrder(t.Context(), minute+1, "b", []byte("abc")))
}
