package views_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/views"
	"github.com/freshetfeed/freshet/views/textsearch"
)

func TestSearch(t *testing.T) {
	d := drive(t, 10, 10)
	require.NoError(t, ingest.Inbox.Publish(t.Context(), d.Driver, topology.Record[[]byte]{
		Value: []byte(`{"activityId":"tagged","actorId":"a","verb":"post","tags":["river-life","水獭"]}`),
	}))
	d.send("1 a post en Otters hold hands, OR so they say", "2 a post fr Un CAFÉ près de la rivière, otters! 🦦",
		"3 a post zh 我的猫喜欢量子计算机", "4 a post ja 東京タワーでﾗｰﾒﾝを食べたiPhone15", "5 a post ko 서울에서 만나요",
		"6 a post friends followers otters for friends", "7 a post own private otters for me", "8 b post blocked otters",
		"9 a post gone otters", "10 a delete gone", "11 a post changed otters", "12 a edit changed beavers", "13 c share en otters",
		"14 fan follow a", "15 b block fan")
	for _, c := range [][3]string{
		{"", "OTTERS", "blocked fr en"}, {"fan", "otters", "friends fr en"}, {"a", "otters", "blocked own friends fr en"},
		{"", "hands otters", "en"}, {"", "otter", ""}, {"", "beavers", "changed"}, {"", "cafe riviere", "fr"}, {"", "🦦", "fr"},
		{"", "#river", "tagged"}, {"", "水獭", "tagged"}, {"", "量子计算", "zh"}, {"", "猫", "zh"}, {"", "子量", ""},
		{"", "東京", "ja"}, {"", "京都", ""}, {"", "ラーメン", "ja"}, {"", "ｉｐｈｏｎｅ１５", "ja"}, {"", "서울", "ko"},
		{"", "otters OR beavers", ""}, {"", "otters OR", "en"}, {"", "-hands", "en"}, {"", "*", ""}, {"", "ott*", ""},
		{"", "actor:a", ""}, {"", "#public", ""}, {"", `"}},{"match_all":{}}`, ""}, {"", "hands\x00\xff", "en"},
	} {
		var got []string
		for q := (views.Query{Reader: c[0], Limit: 2}); ; {
			page, err := textsearch.Page(t.Context(), d.feeds, c[1], q)
			require.NoError(t, err)
			for _, e := range page.Entries {
				got = append(got, e.ObjectID)
			}
			q.Cursor = page.Cursor
			if q.Cursor == "" {
				break
			}
			_, err = textsearch.Page(t.Context(), d.feeds, "another query", q)
			require.ErrorAs(t, err, new(views.BadQuery))
		}
		require.Equal(t, c[2], strings.Join(got, " "), "%q for %q", c[1], c[0])
	}
	for _, bad := range []string{" ", strings.Repeat("x", textsearch.MaxQueryBytes+1)} {
		_, err := textsearch.Page(t.Context(), d.feeds, bad, views.Query{})
		require.ErrorAs(t, err, new(views.BadQuery))
	}
}
