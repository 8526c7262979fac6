package views_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/testenv"
)

func (d *driven) cached(reader string) []string {
	d.Helper()
	members, err := testenv.RedisClient(d, d.redis).ZRangeArgs(d.Context(), redis.ZRangeArgs{
		Key: d.namespace + ":g1:feed:{" + reader + "}", ByScore: true, Start: "-inf", Stop: "(1e18",
	}).Result()
	require.NoError(d, err)
	return members
}

func TestOnlyActiveReadersArePushedTo(t *testing.T) {
	d := drive(t, 1000, 10_000)
	now := d.Now().Unix()
	d.send("1 reader follow a", "1 actor follow a", "1 sleeper follow a", fmt.Sprint(now, " actor like anything"))
	require.NoError(t, d.feeds.Warm(t.Context(), "reader"))
	d.send("2 a post p1")
	require.Equal(t, [][]string{{"p1"}, {"p1"}, {}}, [][]string{d.cached("reader"), d.cached("actor"), d.cached("sleeper")})

	require.NoError(t, d.Advance(50*time.Minute))
	require.NoError(t, d.Restart())
	d.send(fmt.Sprint(d.Now().Unix(), " actor like more"))
	require.NoError(t, d.Advance(50*time.Minute))
	d.send("3 a post p2")
	require.Equal(t, [][]string{{}, {"p1", "p2"}}, [][]string{d.cached("reader"), d.cached("actor")}, "silence must free the cache")

	require.NoError(t, d.Advance(time.Hour))
	require.Zero(t, testenv.EmptyRedis(t, testenv.RedisClient(t, d.redis), d.namespace))
	d.check("timeline reader: p2 p1")
}

func TestAnAuthorCanCrossThePushLimitBothWays(t *testing.T) {
	d := drive(t, 1000, 1)
	d.send("1 reader follow a")
	require.NoError(t, d.feeds.Warm(t.Context(), "reader"))
	d.send("2 a post pushed", "3 other follow a", "4 a post pulled", "5 other unfollow a", "6 a post pushed-again")
	require.Equal(t, []string{"pushed", "pushed-again"}, d.cached("reader"))
	d.check("timeline reader: pushed-again pulled pushed")
}
