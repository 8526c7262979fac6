package hot_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
)

// town is a generated community of 300 accounts that has been active for twelve days. In the four hours before noon it
// makes 20 posts, which get from 6 to 25 likes.
func town(random *rand.Rand) (events []codecs.Event) {
	for n := range 12*12 + 20 {
		at, likes := noon.Add(-12*day+time.Duration(n)*115*time.Minute), 15
		if today := n - 12*12; today >= 0 {
			at, likes = noon.Add(-time.Hour-time.Duration(random.IntN(180))*time.Minute), 6+today
		}
		id := fmt.Sprint("p", n)
		events = append(events, event(at, fmt.Sprint("local", random.IntN(300)), codecs.Post, id))
		for _, fan := range random.Perm(300)[:likes] {
			events = append(events, event(at.Add(time.Duration(random.IntN(3600))*time.Second), fmt.Sprint("local", fan), codecs.Like, id))
		}
	}
	return events
}

// crowd has n accounts engage with a post in the half hour before noon.
func crowd(prefix string, n int, post string, verbs ...codecs.Verb) (events []codecs.Event) {
	for i := range n {
		for _, verb := range verbs {
			events = append(events, event(noon.Add(-time.Duration(i%1800)*time.Second), fmt.Sprint(prefix, i), verb, post))
		}
	}
	return events
}

// repeat has one established account send 500 events.
func repeat(verbs ...codecs.Verb) (events []codecs.Event) {
	for i := range 500 {
		events = append(events, event(noon.Add(time.Duration(i-500)*time.Second), "local1", verbs[i%len(verbs)], "bought"))
	}
	return events
}

// ring has n accounts like a post of the seller's each day for ten days, hours apart, and then the bought one.
func ring(n int) (events []codecs.Event) {
	for d := 1; d <= 10; d++ {
		at, id := noon.Add(-time.Duration(d)*day), fmt.Sprint("ring", d)
		events = append(events, event(at, "seller", codecs.Post, id))
		for i := range n {
			events = append(events, event(at.Add(10*time.Hour*time.Duration(i)/time.Duration(n)), fmt.Sprint("ring", i), codecs.Like, id))
		}
	}
	return append(events, crowd("ring", n, "bought", codecs.Like)...)
}

// aged has n accounts like one old post each on six days, so that they have a full history, and then the bought one.
func aged(n int) (events []codecs.Event) {
	for i := range 6 * n {
		events = append(events, event(noon.Add(-time.Duration(3+i%6)*day), fmt.Sprint("aged", i/6), codecs.Like, fmt.Sprint("p", i%40)))
	}
	return append(events, crowd("aged", n, "bought", codecs.Like)...)
}

// farm has 40 aged accounts like 40 posts each within a minute, just before the bought one.
func farm() []codecs.Event {
	events := aged(40)
	for i := range 40 * 40 {
		events = append(events, event(noon.Add(-2*time.Minute+time.Duration(i%40)*time.Second), fmt.Sprint("aged", i/40), codecs.Like, fmt.Sprint("p", 60+i%40)))
	}
	return events
}

func story(attack []codecs.Event) []codecs.Event {
	at := noon.Add(-time.Hour)
	return slices.Concat(town(rand.New(rand.NewPCG(3, 4))),
		liked(at, "writer", "organic", 0), crowd("local", 40, "organic", codecs.Like), crowd("visitor", 60, "organic", codecs.Like),
		liked(at, "seller", "bought", 0), attack)
}

func shuffled(events []codecs.Event) []codecs.Event {
	events = slices.Clone(events)
	rand.New(rand.NewPCG(5, 6)).Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	return events
}

func TestAttacks(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name   string
		attack []codecs.Event
		// Whether the bought post reaches the top ten with anti-cheat off, and with it on.
		off, on, frozen bool
	}{
		{name: "one account repeating", attack: repeat("like", "comment", "share", "view")},
		{name: "flapping", attack: repeat("unlike", "like")},
		{name: "500 new accounts like", attack: crowd("bot", 500, "bought", "like"), off: true, frozen: true},
		{name: "500 new accounts do everything", attack: crowd("bot", 500, "bought", "like", "comment", "share", "view"), off: true, frozen: true},
		{name: "20 new accounts share", attack: crowd("bot", 20, "bought", "share"), off: true},
		{name: "3000 new accounts view", attack: crowd("bot", 3000, "bought", "view"), off: true},
		{name: "a farm of 40 over the rate limit", attack: farm(), off: true, frozen: true},
		{name: "a slow ring of 40", attack: ring(40), off: true},
		{name: "known gap: a slow ring of 150", attack: ring(150), off: true, on: true},
		{name: "known gap: 40 aged accounts used once", attack: aged(40), off: true, on: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			o, events := options(t, "on"), story(c.attack)
			a := drive(t, o)
			a.send(events...)
			list := ids(a.rank(""))
			plain, guarded := 1+slices.Index(ids(batch(events, o.Hot, "")), "bought"), 1+slices.Index(list, "bought")
			t.Logf("the bought post's place: %d without anti-cheat, %d with it", plain, guarded)
			require.Positive(t, guarded, "a lone like counts above zero")
			require.Equal(t, c.off, plain <= 10)
			require.Equal(t, c.on, guarded <= 10)
			require.Contains(t, list[:2], "organic")
			require.Equal(t, c.frozen, slices.Contains(a.reviews(""), "bought"))
			require.NotContains(t, a.reviews(""), "organic")
		})
	}
}

func TestVerdictsDoNotDependOnTheOrderOfArrival(t *testing.T) {
	t.Parallel()
	events := story(slices.Concat(ring(10), crowd("bot", 200, "bought", codecs.Like)))
	ordered := drive(t, options(t, "on"))
	for some := range slices.Chunk(slices.SortedFunc(slices.Values(events), func(a, b codecs.Event) int { return int(a.PublishAt - b.PublishAt) }), 100) {
		ordered.send(some...)
	}
	a := start(t, options(t, "on"))
	a.send(shuffled(events)...)
	require.Zero(t, a.reconcile().Corrected)
	requireList(t, ordered.rank(""), a.rank(""))
	require.Equal(t, []string{"bought"}, a.reviews(""))
}

func TestAnEdgeListOfLikesIsNoAttack(t *testing.T) {
	t.Parallel()
	likes := crowd("imported", 200, "bought", codecs.Like)
	for i := range likes {
		likes[i].PublishAt = codecs.Undated
	}
	a := drive(t, options(t, "on"))
	a.send(story(likes)...)
	require.Equal(t, "bought", a.rank("")[0].ObjectID)
	require.Empty(t, a.reviews(""))
}

func TestANewInstallationRanksByEngagement(t *testing.T) {
	t.Parallel()
	a := drive(t, options(t, "on"))
	a.send(slices.Concat(liked(noon, "a", "lone", 1), liked(noon, "b", "hit", 400), liked(noon, "c", "good", 50), liked(noon, "d", "fair", 10))...)
	require.Equal(t, []string{"hit", "good", "fair", "lone"}, ids(a.rank("")))
	require.Empty(t, a.reviews(""))
}

func TestDecisionsAndCursorsOutlastANewGeneration(t *testing.T) {
	t.Parallel()
	o := options(t, "on")
	o.Kafka = nil // Only embedded Kafka can be made to begin a new generation.
	a := start(t, o)
	const other = "https://example.org/1"
	a.send(story(slices.Concat(crowd("bot", 300, "bought", codecs.Like), liked(noon, "x", other, 100)))...)
	a.reconcile()
	require.Equal(t, []string{"bought", other}, a.reviews("frozen"))
	frozen, err := a.server.API().Feeds.Frozen("bought")
	require.NoError(t, err)
	require.True(t, frozen)

	a.call(http.StatusNotFound, http.MethodPost, "/admin/reviews/nothing/approve", "")
	a.call(http.StatusOK, http.MethodPost, "/admin/reviews/bought/reject", "")
	require.NotContains(t, ids(a.rank("")), "bought")
	a.call(http.StatusOK, http.MethodPost, "/admin/reviews/bought/approve", "")
	a.call(http.StatusOK, http.MethodPost, "/admin/reviews/https:%2F%2Fexample.org%2F1/reject", "")
	want, first := a.rank(""), a.page("/feed/rank?limit=5")
	require.Equal(t, "bought", want[0].ObjectID, "what was held counts now")
	require.NotContains(t, ids(want), other)

	require.NoError(t, a.server.Close())
	path := filepath.Join(o.DataDir, "kafka", "state.json")
	state, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Contains(t, string(state), `"unclean":false`)
	require.NoError(t, os.WriteFile(path, bytes.Replace(state, []byte(`"unclean":false`), []byte(`"unclean":true`), 1), 0o600))
	a = start(t, o)
	requireList(t, want, a.rank(""))
	requireList(t, want[5:], a.rest("/feed/rank?limit=100", first.Cursor))
	require.Empty(t, a.reviews(""))
	require.Equal(t, []string{"bought"}, a.reviews("approved"))
	require.Equal(t, []string{other}, a.reviews("rejected"))
}
