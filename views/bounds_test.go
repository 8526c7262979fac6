package views_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/repair"
	"github.com/freshetfeed/freshet/internal/server"
	"github.com/freshetfeed/freshet/processors/fanout"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/views"
)

// sendMany sends the events that a format gives for the numbers from first to last, each dated that second.
func (d *driven) sendMany(first, last int, fields string) {
	d.Helper()
	var lines strings.Builder
	for n := first; n <= last; n++ {
		fmt.Fprintf(&lines, `{"publishAt":%d,%s}`+"\n", n, strings.ReplaceAll(fields, "#", fmt.Sprint(n)))
	}
	require.NoError(d, ingest.Inbox.Publish(d.Context(), d.Driver, topology.Record[[]byte]{Value: []byte(lines.String())}))
	require.NoError(d, d.feeds.Sync(d.Context()))
}

func TestAPageDoesNotReadWhatItsReaderMayNotSee(t *testing.T) {
	const many = 1500
	d := drive(t, 10, 10_000)
	d.send("1 honest post old weir", "1 reader follow honest", "1 reader follow spammer", "1 reader follow diarist", "1 reader follow booster",
		"2 moderator suspend spammer", "2 shy protect shy", "2 shy share old")
	d.sendMany(10, many, `"actorId":"spammer","verb":"post","objectId":"spam#","content":"weir"`)
	d.sendMany(10, many, `"actorId":"diarist","verb":"post","visibility":"private","content":"weir"`)
	d.sendMany(10, many, `"actorId":"booster","verb":"share","objectId":"spam#"`)
	d.sendMany(10, many, `"actorId":"shy","verb":"post","objectId":"shy#","content":"weir"`)
	d.sendMany(10, many, `"actorId":"shy","verb":"share","objectId":"shy#"`)

	for _, line := range []string{
		"timeline reader: old", "search weir for nobody: old", "search weir for reader: old", "profile shy for nobody:",
		"profile shy for reader:", "profile shy for honest: shy>old", "profile diarist for reader:", "profile booster for nobody:",
	} {
		before := d.feeds.Examined.Load()
		d.check(line)
		require.Less(t, d.feeds.Examined.Load()-before, int64(many/2), line)
	}
}

func TestOnlyAnAuthorsNewestEntriesAreKeptForPulling(t *testing.T) {
	const posts = 2 * fanout.PulledDepth
	d := drive(t, 2*posts, 1, func(o *server.Options) { o.Hot.Anticheat = "off" })
	d.send("1 reader follow star", "1 fan follow star", "1 reader follow friend")
	require.NoError(t, d.feeds.Warm(t.Context(), "reader"))
	d.sendMany(10, posts+9, `"actorId":"star","verb":"post","objectId":"p#"`)
	d.send("5 star post late", "20 friend post between", "2 friend post first")

	pulled, err := fanout.Pulled.View(d.Driver)
	require.NoError(t, err)
	kept := 0
	require.NoError(t, pulled.Scan("", "", func(string, codecs.Ref) bool { kept++; return true }))
	require.InDelta(t, fanout.PulledDepth, kept, fanout.PulledDepth/8)

	var got []string
	for q := (views.Query{Reader: "reader", Limit: 100}); ; {
		page, err := d.feeds.Timeline(t.Context(), q)
		require.NoError(t, err)
		for _, e := range page.Entries {
			got = append(got, e.ObjectID)
		}
		q.Cursor = page.Cursor
		if q.Cursor == "" {
			break
		}
	}
	require.Len(t, got, posts+3)
	require.Contains(t, got, "between")
	require.Equal(t, []string{"p10", "late", "first"}, got[posts:])
	tools, err := repair.New(d.Driver, d.feeds, d.feeds.Stores())
	require.NoError(t, err)
	verdict, err := tools.Verify(t.Context(), 0, false, func(string) {})
	require.NoError(t, err)
	require.Empty(t, verdict.Differences)
}

// A cache that ends in the middle of the stretch that a refresh looks through once made it count entries twice.
func TestARefreshFindsLateArrivalsWhateverTheCacheHolds(t *testing.T) {
	for _, feedCap := range []int{1, 250, 300, 499, 1000} {
		t.Run(fmt.Sprint("cap ", feedCap), func(t *testing.T) {
			t.Parallel()
			d := drive(t, feedCap, 10_000)
			d.send("1 reader follow a")
			d.sendMany(1000, 1600, `"actorId":"a","verb":"post"`)
			require.NoError(t, d.feeds.Warm(t.Context(), "reader"))
			first, err := d.feeds.Timeline(t.Context(), views.Query{Reader: "reader"})
			require.NoError(t, err)
			d.send("1700 a post new", "1150 a post late")
			want := []string{"new", "late"}
			require.Equal(t, want, d.read(want, func(q views.Query) (views.Page, error) {
				q.Reader, q.Since = "reader", first.Refresh
				return d.feeds.Timeline(t.Context(), q)
			}))
		})
	}
}

func TestLateArrivalsDoNotCountTowardsTheDepthThatARefreshLooksThrough(t *testing.T) {
	const late = 300
	d := drive(t, 1000, 10_000)
	d.send("1 reader follow a")
	d.sendMany(2001, 2450, `"actorId":"a","verb":"post"`)
	first, err := d.feeds.Timeline(t.Context(), views.Query{Reader: "reader"})
	require.NoError(t, err)
	d.sendMany(1001, 1000+late, `"actorId":"a","verb":"post"`)
	require.Len(t, d.read(nil, func(q views.Query) (views.Page, error) {
		q.Reader, q.Since, q.Limit = "reader", first.Refresh, views.MaxLimit
		return d.feeds.Timeline(t.Context(), q)
	}), late)
}
