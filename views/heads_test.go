package views_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/views"
)

func TestAKeptHeadGivesWayToEveryChange(t *testing.T) {
	d := drive(t, 1000, 1)
	d.send("1 reader follow pushed", "1 reader follow pulled", "1 other follow pulled", "2 pushed post p1", "3 stranger post s1")
	keep := func(want string) {
		require.NoError(t, d.feeds.Warm(t.Context(), "reader"))
		require.NoError(t, d.feeds.Sync(t.Context()))
		d.check("timeline reader: " + want)
	}
	before := "p1"
	for _, step := range [][2]string{
		{"4 pushed post p2", "p2 p1"},
		{"0 pulled post early", "p2 p1 early"},
		{"5 reader post own", "own p2 p1 early"},
		{"6 pushed delete p2", "own p1 early"},
		{"7 reader mute pulled", "own p1"},
		{"8 reader unmute pulled", "own p1 early"},
		{"9 reader follow stranger", "own s1 p1 early"},
		{"10 stranger block reader", "own p1 early"},
	} {
		keep(before)
		d.send(step[0])
		d.check("timeline reader: " + step[1])
		before = step[1]
	}

	misses := func() int64 {
		_, err := d.feeds.Timeline(t.Context(), views.Query{Reader: "reader"})
		require.NoError(t, err)
		return d.feeds.CacheMisses.Load()
	}
	keep(before)
	soFar := misses()
	d.send("11 other post elsewhere")
	require.Positive(t, testenv.EmptyRedis(t, testenv.RedisClient(t, d.redis), d.namespace))
	require.Equal(t, soFar, misses(), "the page must not have needed Redis")
	d.send("12 pushed share elsewhere")
	require.Equal(t, soFar+1, misses())
}
