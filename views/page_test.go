package views_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/views"
	"github.com/freshetfeed/freshet/views/rank"
	"github.com/freshetfeed/freshet/views/textsearch"
)

// busy returns a reader who follows ten authors, each with five posts. Some of the newest are liked, shared or muted.
func busy(t testing.TB) *driven {
	d := drive(t, 1000, 10_000)
	var lines []string
	for i := range 50 {
		lines = append(lines, fmt.Sprintf("1 reader follow a%d", i%10), fmt.Sprintf("%d a%d post p%d weir", 10+i, i%10, i))
	}
	d.send(append(lines, "70 reader like p49", "70 a1 like p48", "71 a2 share p3", "72 a3 share p47", "73 a4 block stranger", "74 reader mute a5")...)
	require.NoError(t, d.feeds.Warm(t.Context(), "reader"))
	require.NoError(t, d.feeds.Sync(t.Context()))
	return d
}

func TestAPageFetchesEachKindOfDataInOneCall(t *testing.T) {
	d := busy(t)
	d.send("75 reader unmute a5", "76 a1 comment p49 hello", "77 a4 comment p49 hello", "78 a1 follow a9", "79 a4 follow a9")
	var calls []string
	d.feeds.CountFetches(&calls)
	fetches := func(_ any, err error) string {
		require.NoError(t, err)
		defer func() { calls = nil }()
		return strings.Join(calls, ", ")
	}
	ctx, q := t.Context(), views.Query{Reader: "reader"}
	hot := d.feeds.HotLists().(*rank.Lists)
	require.Equal(t, "posts 22, shares 2, accounts 24, ties 2, reactions 5", fetches(d.feeds.Timeline(ctx, q)), "cold timeline")
	require.Equal(t, "posts 22, shares 2, accounts 2, ties 2, reactions 5", fetches(d.feeds.Timeline(ctx, q)), "warm timeline")
	require.Equal(t, "accounts 1, posts 6, shares 1, accounts 4, reactions 1", fetches(d.feeds.Profile(ctx, "a2", q)), "profile: its owner first")
	require.Equal(t, "posts 22, accounts 2, ties 2, reactions 3", fetches(textsearch.Page(ctx, d.feeds, "weir", q)), "search")
	require.Equal(t, "posts 4, posts 4, reactions 4", fetches(hot.Page(ctx, "", 0, q)), "hot: the list, and then its page")
	require.Equal(t, "posts 1, reactions 1, comments 2, accounts 2, ties 2", fetches(d.feeds.Comments("p49", q)), "comments: their post first")
	require.Equal(t, "accounts 6, ties 2", fetches(d.feeds.Followers("a9", q)), "followers")

	d.sendMany(100, 1099, `"actorId":"a0","verb":"comment","objectId":"p49","content":"spam"`)
	d.send("2000 reader mute a0", "2001 a2 comment p49 last")
	page, err := d.feeds.Comments("p49", q)
	require.Len(t, page.Entries, 3)
	require.LessOrEqual(t, strings.Count(fetches(page, err), "comments"), 8, "batches grow while most of them are refused")
}

func BenchmarkWarmPage(b *testing.B) {
	d := busy(b)
	for author := range 5 { // Their entries have no likes, shares or blocks.
		d.send(fmt.Sprintf("80 plain follow b%d", author))
		d.sendMany(100+10*author, 105+10*author, fmt.Sprintf(`"actorId":"b%d","verb":"post","objectId":"q#"`, author))
	}
	d.sendMany(10, 40, `"actorId":"fan","verb":"like","objectId":"p#"`)
	require.NoError(b, d.feeds.Warm(b.Context(), "reader", "plain"))
	require.NoError(b, d.feeds.Sync(b.Context()))
	hot := d.feeds.HotLists().(*rank.Lists)
	q := views.Query{Room: make([]views.Entry, views.DefaultLimit+1)}
	run := func(name, reader string, read func(context.Context, views.Query) (views.Page, error)) {
		q.Reader = reader
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			ctx := b.Context()
			for b.Loop() {
				if page, err := read(ctx, q); err != nil || len(page.Entries) != views.DefaultLimit {
					b.Fatal(len(page.Entries), err)
				}
			}
		})
	}
	run("plain", "plain", d.feeds.Timeline)
	run("mixed", "reader", d.feeds.Timeline)
	run("hot", "", func(ctx context.Context, q views.Query) (views.Page, error) { return hot.Page(ctx, "", 0, q) })
}
