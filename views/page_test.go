package views_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/views"
	"github.com/freshetfeed/freshet/views/rank"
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

func BenchmarkWarmPage(b *testing.B) {
	d := busy(b)
	q := views.Query{Reader: "reader", Room: make([]views.Entry, views.DefaultLimit+1)}
	hot := d.feeds.HotLists().(*rank.Lists)
	for name, read := range map[string]func() (views.Page, error){
		"timeline": func() (views.Page, error) { return d.feeds.Timeline(b.Context(), q) },
		"hot":      func() (views.Page, error) { return hot.Page(b.Context(), "", 0, q) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if page, err := read(); err != nil || len(page.Entries) == 0 {
					b.Fatal(len(page.Entries), err)
				}
			}
		})
	}
}
