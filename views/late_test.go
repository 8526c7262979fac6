package views_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/server"
	"github.com/freshetfeed/freshet/processors/fanout"
)

func TestAnEntryOverTheRateIsPulledUntilItHasBeenPushed(t *testing.T) {
	d := drive(t, 1000, 10_000, func(o *server.Options) { o.PushRate = 1 })
	pulled := func() (n int) {
		view, err := fanout.PulledAuthors.View(d.Driver)
		require.NoError(t, err)
		require.NoError(t, view.Scan("", "", func(string, string) bool { n++; return true }))
		return n
	}
	d.send("1 reader follow a")
	require.NoError(t, d.feeds.Warm(t.Context(), "reader"))
	d.send("2 a post p1", "3 a post p2", "4 a post p3")
	require.Less(t, len(d.cached("reader")), 2)
	require.Equal(t, 1, pulled())
	for range 10 {
		d.check("timeline reader: p3 p2 p1")
		require.NoError(t, d.Advance(8*time.Second))
		require.NoError(t, d.Restart())
	}
	require.Equal(t, []string{"p1", "p2", "p3"}, d.cached("reader"))
	require.Zero(t, pulled())
}
