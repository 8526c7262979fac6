package reco_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/freshettest"
	"github.com/freshetfeed/freshet/processors/reco"
	"github.com/freshetfeed/freshet/topology"
)

func event(second int, actor, verb, object string) string {
	return fmt.Sprintf(`{"actorId":%q,"verb":%q,"objectId":%q,"publishAt":%d}`, actor, verb, object, 1_700_000_000+second)
}

func rows[V any](t *testing.T, app *freshettest.App, table *topology.Table[V]) map[string]V {
	view, err := table.View(app.Driver)
	require.NoError(t, err)
	all := map[string]V{}
	require.NoError(t, view.Scan("", "", func(key string, value V) bool { all[key] = value; return true }))
	return all
}

func TestStateIsTheSameInAnyOrderAndWithoutAnErasedAccount(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	verbs := []string{"like", "like", "unlike", "share", "unshare", "comment", "view", "block", "unblock", "mute", "post"}
	var others, all []string
	for n := range 4000 {
		actor, verb, object := fmt.Sprint("u", random.IntN(12)), verbs[random.IntN(len(verbs))], fmt.Sprint(random.IntN(30))
		if verb == "post" {
			object = fmt.Sprint("p", n)
		}
		all = append(all, event(random.IntN(20), actor, verb, object))
		if actor != "u0" {
			others = append(others, all[n])
		}
	}
	random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	want, got := freshettest.Start(t), freshettest.Start(t)
	want.Send(others...)
	for i := range 1500 { // More than one step of a sweep.
		all[0] += event(i, "u0", "like", fmt.Sprint(i))
	}
	got.Send(all[:2000]...)
	require.Contains(t, rows(t, got, reco.Likes), reco.KeyOf("u0").Row())
	got.Send(event(10, "u0", "erase", "u0"))
	got.Send(all[2000:]...)
	require.NoError(t, got.Advance(time.Second))
	require.NoError(t, got.Sync(t.Context()))

	require.Equal(t, rows(t, want, reco.Histories), rows(t, got, reco.Histories))
	require.Equal(t, rows(t, want, reco.Rejecters), rows(t, got, reco.Rejecters))
	for _, table := range []*topology.Table[reco.Recent[reco.Key]]{reco.Likes, reco.Likers, reco.Authored} {
		require.Equal(t, rows(t, want, table), rows(t, got, table))
	}
	for _, table := range []*topology.Table[int64]{reco.Lengths, reco.LikeCounts} {
		require.Equal(t, rows(t, want, table), rows(t, got, table))
	}
}

func TestListsKeepOnlyTheirNewest(t *testing.T) {
	const n = 1500
	app := freshettest.Start(t)
	var events []string
	for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(n) {
		events = append(events, event(i, fmt.Sprint(i), "like", "star"), event(i, "fan", "like", fmt.Sprint(i)))
	}
	app.Send(events...)
	newest := func(limit int) (links reco.Recent[reco.Key]) {
		for i := n - limit; i < n; i++ {
			links = append(links, reco.Link[reco.Key]{ID: reco.KeyOf(fmt.Sprint(i)), At: codecs.Time(1_700_000_000+i) * 1e6})
		}
		slices.Reverse(links)
		return links
	}
	require.Equal(t, newest(reco.MaxLikers), rows(t, app, reco.Likers)[reco.KeyOf("star").Row()])
	require.Equal(t, newest(reco.MaxLikes), rows(t, app, reco.Likes)[reco.KeyOf("fan").Row()])
	require.EqualValues(t, n, rows(t, app, reco.LikeCounts)[reco.KeyOf("star").Row()])
	require.Len(t, rows(t, app, reco.Histories), 2*n, "the filter forgets nothing")
}

func FuzzListsOfLinks(f *testing.F) {
	codec := reco.Likes.Codec()
	seed, _ := codec.Append(nil, reco.Recent[reco.Key]{{ID: -1, At: 2}})
	f.Add(seed)
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, data []byte) {
		if list, err := codec.Parse(data); err == nil {
			again, _ := codec.Append(nil, list)
			require.Equal(t, data, again)
		}
	})
}
