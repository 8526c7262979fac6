package hot_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/processors/hot"
)

// history spans ten days, so some posts expire. Some events come before their posts, and some posts claim one id.
func history(random *rand.Rand, size int) (events []codecs.Event) {
	verbs := []codecs.Verb{"post", "post", "like", "like", "like", "unlike", "share", "unshare", "comment", "view", "edit", "delete"}
	for n := range size {
		at := noon.Add(-time.Duration(random.IntN(200)) * 73 * time.Minute)
		e := event(at, fmt.Sprint("u", random.IntN(8)), verbs[random.IntN(len(verbs))], fmt.Sprint("p", random.IntN(size/12)))
		e.ActivityID = fmt.Sprint("e", n)
		if e.Verb == codecs.Post || e.Verb == codecs.Edit {
			e.Visibility, e.Given = codecs.Visibility(max(random.IntN(8)-5, 0)), e.Given|codecs.HasVisibility
			e.Scope = []string{"", "news", "global"}[random.IntN(3)]
		}
		events = append(events, e)
	}
	return events
}

func TestListsEqualABatchComputationUnderAnySettings(t *testing.T) {
	t.Parallel()
	o := options(t, "off")
	a, events := start(t, o), history(rand.New(rand.NewPCG(1, 2)), 3000)
	check := func(events []codecs.Event) {
		for _, scope := range []string{"", "news", "global"} {
			requireList(t, batch(events, o.Hot, scope), a.rank(scope))
		}
	}
	for end := 1000; end <= len(events); end += 1000 {
		a.send(events[max(end-1100, 0):end]...)
		check(events[:end])
	}
	require.Zero(t, a.reconcile().Corrected)

	require.NoError(t, a.server.Close())
	o.Hot.HotWeights, o.Hot.HotHalfLife = []float64{5, 0, 1, 0.25}, 50*time.Hour
	a = start(t, o)
	check(events)

	require.NoError(t, a.server.Close())
	o.Hot.HotWindow = 30 * day
	a = start(t, o)
	require.Positive(t, a.reconcile().Corrected, "posts that had expired come back from the log")
	check(events)
}

func TestTheTopThousandSurviveTiesDeletesAndTheLossOfRedis(t *testing.T) {
	t.Parallel()
	o := options(t, "off")
	o.Redis = testenv.Redis(t)
	a, redis := drive(t, o), testenv.RedisClient(t, o.Redis)
	var events []codecs.Event
	for i := range 1500 {
		events = append(events, liked(noon, "author", fmt.Sprint("p", i), 1+i/1400)...)
		events[len(events)-2-i/1400].ActivityID = fmt.Sprint(i * 7919 % 1500) // Ties break by this, not by the post's id.
		if i%10 == 0 {
			events = append(events, event(noon, "author", codecs.Delete, fmt.Sprint("p", i)))
		}
	}
	a.send(events...)
	want := batch(events, o.Hot, "")
	require.Len(t, want, 1000)
	for range 2 {
		a.send()
		requireList(t, want, a.rank(""))
		require.Eventually(t, func() bool {
			key := o.Namespace + ":g1:rank:global"
			return redis.ZCount(t.Context(), key, "+inf", "+inf").Val() == 1 && redis.ZCard(t.Context(), key).Val() == 1351
		}, time.Minute, 5*time.Millisecond, "a read starts a refill")
		a.send()
		requireList(t, want, a.rank(""))
		testenv.EmptyRedis(t, redis, o.Namespace)
	}
}

func TestPagesKeepTheirOrderOnAnyInstance(t *testing.T) {
	t.Parallel()
	o := options(t, "off")
	o.Kafka, o.Redis, o.Drain = testenv.Kafka(t), testenv.Redis(t), 0
	a := start(t, o)
	o.DataDir = t.TempDir()
	b := start(t, o)
	for i := range 8 {
		a.post(liked(noon, fmt.Sprint("author", i), fmt.Sprint("p", i), 10-i)...)
	}
	a.send()
	const path = "/feed/rank?limit=2&userId=reader"
	first := a.page(path)
	require.Equal(t, []string{"p0", "p1"}, ids(first.Entries))

	private := event(noon, "author5", codecs.Edit, "p5")
	private.Visibility, private.Given = codecs.Private, private.Given|codecs.HasVisibility
	b.send(slices.Concat(liked(noon, "author7", "p7", 30), liked(noon, "author", "new", 6), []codecs.Event{
		event(noon, "author2", codecs.Delete, "p2"), event(noon, "reader", codecs.Block, "author3"), private,
	})...)
	require.Equal(t, []string{"p4", "p6", "p7"}, ids(b.rest(path, first.Cursor)))
	require.Equal(t, []string{"p7", "p0"}, ids(b.page(path).Entries))

	for _, foreign := range []string{"/feed/rank?userId=other", path + "&scope=news", "/feed/timeline?userId=reader"} {
		b.call(http.StatusBadRequest, http.MethodGet, foreign+"&cursor="+first.Cursor, "")
	}
	testenv.EmptyRedis(t, testenv.RedisClient(t, o.Redis), o.Namespace)
	require.Equal(t, []string{"p4", "p6", "p7"}, ids(b.rest(path, first.Cursor)), "an instance remembers the orders that it has used")
	require.NoError(t, b.server.Close())
	start(t, o).call(http.StatusGone, http.MethodGet, path+"&cursor="+first.Cursor, "")
}

func TestPerAuthorAndSuggestions(t *testing.T) {
	t.Parallel()
	a := drive(t, options(t, "off"))
	secret := event(noon, "d", codecs.Post, "secret")
	secret.Visibility, secret.Given = codecs.Followers, secret.Given|codecs.HasVisibility
	a.send(slices.Concat(liked(noon, "a", "a1", 5), liked(noon, "a", "a2", 4), liked(noon, "b", "b1", 3), liked(noon, "c", "c1", 2),
		liked(noon, "d", "recent", 0), liked(noon.Add(-time.Hour), "d", "older", 0),
		[]codecs.Event{secret, event(noon, "reader", codecs.Follow, "b"), event(noon, "reader", codecs.Mute, "c")})...)
	require.Equal(t, []string{"a1", "b1", "c1"}, ids(a.rest("/feed/rank?limit=1&perAuthor=1", "")))
	a.call(http.StatusBadRequest, http.MethodGet, "/feed/rank?perAuthor=0", "")
	a.call(http.StatusBadRequest, http.MethodGet, "/feed/rank?scope=%00", "")

	short := a.page("/feed/timeline?userId=reader")
	require.Equal(t, []string{"b1"}, ids(short.Entries))
	require.Equal(t, []string{"a1", "a2", "recent", "older"}, ids(short.Suggested))
	require.Equal(t, []string{"a1"}, ids(a.page("/feed/timeline?userId=reader&limit=2").Suggested))
	require.Empty(t, a.page("/feed/timeline?userId=reader&limit=1").Suggested)
}

func TestExpiredPostsLeaveTheStateAndRedis(t *testing.T) {
	t.Parallel()
	o := options(t, "on")
	o.Redis = testenv.Redis(t)
	a, redis := drive(t, o), testenv.RedisClient(t, o.Redis)
	events := slices.Concat(liked(noon, "a", "viral", 6000), liked(noon, "a", "small", 3))
	events[0].Scope = "news"
	a.send(events...)
	a.reconcile()
	a.send(event(noon.Add(7*day), "a", codecs.Post, "later"))
	require.NoError(t, a.driver.Advance(2*time.Minute))
	require.Len(t, a.rank(""), 2)
	require.Len(t, redis.Keys(t.Context(), o.Namespace+":g1:rank:*").Val(), 2)

	a.send(event(noon.Add(7*day+time.Microsecond), "late", codecs.Like, "small"))
	require.Empty(t, a.rank(""))
	require.NoError(t, a.driver.Advance(2*time.Minute))
	keys, _ := hot.Stored(t, a.server.API().Host)
	require.Equal(t, map[string]int{"members": 0, "tallies": 0, "listed": 0, "byAge": 0, "parked": 0, "accounts": 6002}, keys)
	require.Empty(t, redis.Keys(t.Context(), o.Namespace+":g1:rank:*").Val())
}

func TestAProfileIsBounded(t *testing.T) {
	t.Parallel()
	a := drive(t, options(t, "on"))
	var sizes []int
	for round := range 2 {
		var events []codecs.Event
		for i := range 300 {
			id := fmt.Sprint("p", 1000+round*300+i)
			events = append(append(events, liked(noon, "author", id, 1)...), event(noon, "fan0", codecs.View, id))
		}
		a.send(events...)
		_, largest := hot.Stored(t, a.server.API().Host)
		sizes = append(sizes, largest)
	}
	require.Equal(t, sizes[0], sizes[1])
}
