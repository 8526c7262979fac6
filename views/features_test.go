package views_test

import (
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/repair"
	"github.com/freshetfeed/freshet/views"
)

func TestTheKernelAndRepairWorkWithoutHotLists(t *testing.T) {
	d, ctx := drive(t, 1000, 10_000), t.Context()
	d.send("1 a post liked", "2 a post newer", "3 fan like liked")
	bare, err := views.Open(ctx, d.Driver, d.feeds.Stores(), slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	defer func() { require.NoError(t, bare.Close()) }()

	for feeds, want := range map[*views.Feeds]struct {
		suggested []string
		hot       bool
	}{d.feeds: {[]string{"liked", "newer"}, true}, bare: {[]string{"newer", "liked"}, false}} {
		page, err := feeds.Timeline(ctx, views.Query{Reader: "reader"})
		require.NoError(t, err)
		var suggested []string
		for _, e := range page.Suggested {
			suggested = append(suggested, e.ObjectID)
		}
		require.Equal(t, want.suggested, suggested)

		tools, err := repair.New(d.Driver, feeds, feeds.Stores())
		require.NoError(t, err)
		verdict, err := tools.Verify(ctx, 0, true, func(string) {})
		require.NoError(t, err)
		require.Empty(t, verdict.Differences)
		require.Equal(t, want.hot, verdict.HotPosts > 0)
		explanation, err := tools.Explain(ctx, "reader", "liked")
		require.NoError(t, err)
		require.Equal(t, want.hot, slices.Contains(explanation.Reasons, "it has place 1 in the global hot list"))
		_, err = tools.Replay(ctx, repair.Replay{From: time.Unix(0, 0), To: time.Now().Add(time.Hour)}, func(repair.Replayed) {})
		require.NoError(t, err)
	}
}
