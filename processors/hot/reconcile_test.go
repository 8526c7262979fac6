package hot_test

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/processors/hot"
	"github.com/freshetfeed/freshet/stores/search"
	"github.com/freshetfeed/freshet/views/rank"
)

func TestReconciliationCorrectsDriftBesideLiveTraffic(t *testing.T) {
	t.Parallel()
	o := options(t, "off")
	o.Redis = testenv.Redis(t)
	a, client := start(t, o), testenv.RedisClient(t, o.Redis)
	events := slices.Concat(liked(noon, "a", "inflated", 2), liked(noon, "a", "lost from redis", 4), liked(noon, "a", "busy", 1))
	a.send(events...)
	require.Equal(t, hot.Report{Checked: 3}, a.reconcile().Report)

	for _, post := range []string{"inflated", "busy"} {
		for i := range 200 {
			require.NoError(t, hot.Forge(t.Context(), a.server.API().Host, event(noon, fmt.Sprint("ghost", i), codecs.Share, post)))
		}
	}
	require.EqualValues(t, 1, client.ZRem(t.Context(), o.Namespace+":g1:rank:global", "\x00lost from redis").Val())
	require.NoError(t, client.ZAdd(t.Context(), o.Namespace+":g1:rank:global", redis.Z{Member: "\x00ghost"}).Err())
	a.send()
	require.Equal(t, []string{"inflated", "busy"}, ids(a.rank("")))

	live := liked(noon, "a", "busy", 150)
	var sending sync.WaitGroup
	sending.Go(func() {
		for some := range slices.Chunk(live, 15) {
			a.send(some...)
		}
	})
	require.Equal(t, hot.Report{Checked: 3, Corrected: 2}, a.reconcile().Report)
	sending.Wait()
	requireList(t, batch(append(events, live...), o.Hot, ""), a.rank(""))
	require.EqualValues(t, 3, client.ZCount(t.Context(), o.Namespace+":g1:rank:global", "-inf", "1e17").Val())
}

func TestScoresAreStoredAndAggregated(t *testing.T) {
	t.Parallel()
	a := drive(t, options(t, "off"))
	one, two := liked(noon, "a", "one", 3), liked(noon.Add(-18*time.Hour), "b", "two", 8)
	one[0].Scope, one[0].Tags, two[0].Tags = "news", []string{"x", "y", "x"}, []string{"x"}
	a.send(append(one, two...)...)
	stats := func(query string) (all []string) {
		for _, b := range ask[struct{ Buckets []rank.Bucket }](a, http.MethodGet, "/admin/stats?"+query).Buckets {
			all = append(all, fmt.Sprint(b.Key, ": ", b.Posts, b.Counts.Like, b.HotScore))
		}
		return all
	}
	require.Equal(t, []string{"news: 1 3 3", ": 1 8 1"}, stats("by=scope"))
	require.Equal(t, []string{"x: 2 11 4", "y: 1 3 3"}, stats("by=tag"))
	require.Equal(t, []string{"a: 1 3 3"}, stats("by=author&limit=1"))
	require.Equal(t, []string{"2020-06-15T12: 1 3 3", "2020-06-14T18: 1 8 1"}, stats("by=hour"))
	require.Equal(t, []string{"2020-06-15: 1 3 3", "2020-06-14: 1 8 1"}, stats("by=day"))
	require.Empty(t, stats("period=2030-01-31"))

	midnight := time.Date(2030, 2, 1, 0, 0, 0, 0, time.UTC)
	require.NoError(t, a.lists().ReconcileHour(t.Context(), midnight))
	period := a.reconcile().Period
	a.send(event(noon, "another", codecs.Like, "one"))
	require.NoError(t, a.lists().ReconcileHour(t.Context(), midnight), "a second instance finds the turn taken")
	for _, period := range []string{period, "2030-01-31T23", "2030-01-31"} {
		require.Equal(t, []string{"a: 1 3 3", "b: 1 8 1"}, stats("by=author&period="+period))
	}
	require.Equal(t, search.Score{Place: 2, PostID: "two", Author: "b", PublishAt: noon.Add(-18 * time.Hour), HotScore: 1, Engagement: 8, Like: 8},
		ask[struct{ Scores []search.Score }](a, http.MethodGet, "/admin/scores?period="+period).Scores[1])
	require.Equal(t, []string{"a: 1 4 4", "b: 1 8 1"}, stats("by=author"))
	require.NoError(t, a.lists().ReconcileHour(t.Context(), midnight.Add(time.Hour)))
	require.NoError(t, hot.Forge(t.Context(), a.server.API().Host, event(noon, "ghost", codecs.Like, "one")))
	require.NoError(t, a.lists().ReconcileHour(t.Context(), midnight.Add(2*time.Hour)))
	require.Equal(t, "a: 1 5 5", stats("by=author&period=2030-02-01T01")[0], "an idle hour does not read the log")
	require.NoError(t, a.lists().ReconcileHour(t.Context(), midnight.Add(day)))
	require.Equal(t, "a: 1 4 4", stats("by=author&period=2030-02-01")[0], "the end of a day does")
	for _, bad := range []string{"by=colour", "period=../x", "limit=0"} {
		a.call(http.StatusBadRequest, http.MethodGet, "/admin/stats?"+bad, "")
	}
}

func TestModerationAndErasureAreNotDrift(t *testing.T) {
	t.Parallel()
	a := drive(t, options(t, "off"))
	comment := event(noon, "fan0", codecs.Comment, "kept")
	comment.Content = "text that erasure takes out of the log"
	a.send(slices.Concat(liked(noon, "a", "kept", 3), liked(noon, "b", "hidden", 2), liked(noon, "c", "protected", 2),
		[]codecs.Event{comment, event(noon, "fan0", codecs.Share, "kept"), event(noon, "c", codecs.Protect, "c"),
			event(noon, "fan1", codecs.Follow, "c"), event(noon, "admin", codecs.Hide, "hidden")})...)
	a.send(event(noon, "fan0", codecs.Erase, "fan0"))
	require.NoError(t, a.driver.Advance(time.Hour))
	require.Zero(t, a.reconcile().Corrected)
	require.Equal(t, []entry{{"kept", 4, hot.Counts{Like: 2, Comment: 1}}}, a.rest("/feed/rank?userId=fan1", ""))
}

func (a app) lists() *rank.Lists { return a.server.API().Feeds.HotLists().(*rank.Lists) }
