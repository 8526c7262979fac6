package server_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/internal/server"
	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/topology"
)

// brake makes every reader of a stream lag for as long as it is on.
type brake struct{ on atomic.Bool }

func (b *brake) extension(stream *topology.Stream[codecs.Event]) server.Extension {
	return server.Extension{Parts: []topology.Part{topology.Sink("brake", topology.Screen(stream, func(ctx *topology.Context, _ string, _ codecs.Event) (bool, error) {
		for b.on.Load() && topology.Sleep(ctx.Context(), time.Millisecond) {
			continue
		}
		return false, ctx.Context().Err()
	}))}}
}

func TestAPostNeverShowsBeforeTheRestrictionsReceivedBeforeIt(t *testing.T) {
	private := event(2, "a", "edit", "secret")
	private.Visibility = "private"
	for name, c := range map[string]struct {
		lagging     *topology.Stream[codecs.Event]
		restriction feedtest.Event
	}{
		"block":   {ingest.Relations, event(2, "a", "block", "b")},
		"protect": {ingest.Relations, event(2, "a", "protect", "")},
		"edit":    {ingest.Changes, private},
	} {
		t.Run(name, func(t *testing.T) {
			var lag brake
			s := start(t, options(t), lag.extension(c.lagging))
			stored, err := posts.Posts.View(s.API().Host)
			require.NoError(t, err)
			sendAndAwait := func(events ...feedtest.Event) {
				s.Send(events...)
				require.Eventually(t, func() bool {
					_, found, _ := stored.Find(events[len(events)-1].ObjectID)
					return found
				}, time.Minute, time.Millisecond)
			}

			lag.on.Store(true)
			defer lag.on.Store(false)
			sendAndAwait(event(1, "c", "post", "harmless"))
			require.Eventually(t, func() bool {
				reply, err := s.Try(get, "/posts/harmless?userId=b", nil)
				return err == nil && reply.Status == http.StatusOK
			}, time.Minute, time.Millisecond, "a post after no restriction waits for nothing")

			sendAndAwait(c.restriction, event(3, "a", "post", "secret"))
			s.Expect(http.StatusNotFound, get, "/posts/secret?userId=b", "")

			lag.on.Store(false)
			require.Eventually(t, func() bool {
				reply, err := s.Try(get, "/posts/secret?userId=a", nil)
				return err == nil && reply.Status == http.StatusOK
			}, time.Minute, time.Millisecond, "it shows without a sync")
			s.Expect(http.StatusNotFound, get, "/posts/secret?userId=b", "")
		})
	}
}

func TestAnEditNeverShowsBeforeABlockReceivedBeforeIt(t *testing.T) {
	var lag brake
	s := start(t, options(t), lag.extension(ingest.Relations))
	s.Send(event(1, "a", "post", "p"))
	s.Sync()

	lag.on.Store(true)
	defer lag.on.Store(false)
	edit := event(3, "a", "edit", "p")
	edit.Content = new("secret")
	s.Send(event(2, "a", "block", "b"), edit)
	require.Never(t, func() bool {
		reply, _ := s.Try(get, "/posts/p?userId=b", nil)
		return strings.Contains(reply.Body, "secret")
	}, 2*time.Second, 10*time.Millisecond)

	lag.on.Store(false)
	s.Sync()
	require.Contains(t, s.Expect(http.StatusOK, get, "/posts/p?userId=a", "").Body, "secret")
	s.Expect(http.StatusNotFound, get, "/posts/p?userId=b", "")
}

// The post and the comment of each id are in flight together, and reach the processor in any order.
func TestAWaitingChangeActsOnTheItemReceivedFirstAlsoInARebuild(t *testing.T) {
	const ids = 40
	var lag brake
	o := options(t)
	s := start(t, o, lag.extension(ingest.Activities))
	s.Send(event(0, "root", "post", "root"))
	for n := range ids {
		s.Send(event(3, "a", "delete", fmt.Sprint(n)))
	}
	s.Sync()

	lag.on.Store(true)
	defer lag.on.Store(false)
	var keptPosts, keptComments []string
	for n := range ids {
		id := fmt.Sprint(n)
		post, comment := event(1, "a", "post", id), event(2, "a", "comment", "root")
		comment.ActivityID = id
		first, second, kept := post, comment, &keptComments
		if n%2 == 1 {
			first, second, kept = comment, post, &keptPosts
		}
		s.Send(first)
		s.Send(second)
		*kept = append(*kept, second.ActivityID)
	}
	lag.on.Store(false)

	check := func(s running) {
		s.Sync()
		require.ElementsMatch(t, keptPosts, feedtest.IDs(s.Profile("a", "", 100)))
		require.ElementsMatch(t, keptComments, feedtest.IDs(s.Page("/posts/root/comments?limit=100").Entries))
	}
	check(s)
	o.Generation = 2
	check(s.restart(t, o))
}

func TestAPostNeverStandsWhileAnEarlierDeleteMayMeanIt(t *testing.T) {
	s := start(t, options(t))
	s.Send(event(3, "a", "delete", "p"))
	s.Sync()
	s.Send(event(1, "a", "post", "p"))
	s.Sync()
	var last posts.Post
	for change, err := range posts.Posts.Changes().Read(t.Context(), s.API().Host) {
		require.NoError(t, err)
		last = change.Value
		require.False(t, last.Stands())
	}
	require.True(t, last.Deleted)
}

// The three events of each id go through different partitions of the log, and so reach the processor in any order.
func TestAChangeThatCouldMeanTwoThingsActsOnNeitherAlsoInARebuildAndAnExport(t *testing.T) {
	const ids = 40
	o := options(t)
	s := start(t, o)
	s.Send(event(0, "root", "post", "root"))
	var history []feedtest.Event
	for n := range ids {
		id := fmt.Sprint(n)
		comment := event(2, "a", "comment", "root")
		comment.ActivityID = id
		history = append(history, event(1, "a", "post", id), comment, event(3, "a", "delete", id))
	}
	s.Send(history...)
	// This delete has one meaning when it is received, and keeps it.
	s.Send(event(1, "a", "post", "first"), event(3, "a", "delete", "first"))
	later := event(2, "a", "comment", "root")
	later.ActivityID = "first"
	s.Send(later)

	check := func(s running) {
		s.Sync()
		require.Len(t, s.Profile("a", "", 100), ids)
		require.Len(t, s.Page("/posts/root/comments?limit=100").Entries, ids+1)
	}
	check(s)
	letters := s.Expect(http.StatusOK, get, "/admin/dlq?cause="+url.QueryEscape("names a post and a comment"), "").Body
	require.Contains(t, letters, fmt.Sprintf(`"total":%d`, ids))

	o.Generation = 2
	s = s.restart(t, o)
	check(s)

	copied := o
	copied.DataDir, copied.Namespace, copied.Generation = t.TempDir(), testenv.Namespace(t), 1
	other := start(t, copied)
	other.Expect(http.StatusAccepted, http.MethodPost, "/events", s.Expect(http.StatusOK, get, "/admin/export", "").Body)
	check(other)

	s.Expect(http.StatusBadRequest, get, "/admin/export?actorId=", "")
	own := s.Expect(http.StatusOK, get, "/admin/export?actorId=root", "").Body
	require.Equal(t, 1, strings.Count(own, "\n"))
	require.Contains(t, own, `"actorId":"root"`)
}

func TestRefreshesDuringAnImportGiveEachEntryOnce(t *testing.T) {
	const total = 1500
	s := start(t, options(t))
	s.Send(event(0, "reader", "follow", "a"))
	s.Sync()
	s.warm("reader")
	token, seen := s.Page("/feed/timeline?userId=reader").Refresh, map[string]int{}
	refresh := func() {
		path := "/feed/timeline?userId=reader&limit=50&since=" + token
		page := s.Page(path)
		for token = page.Refresh; ; page = s.Page(path + "&cursor=" + *page.Cursor) {
			for _, e := range page.Entries {
				seen[e.ActivityID]++
			}
			if page.Cursor == nil {
				return
			}
		}
	}

	var importing sync.WaitGroup
	var done atomic.Bool
	var failure error
	importing.Go(func() {
		defer done.Store(true)
		ahead := time.Now().Add(4 * time.Minute).Unix() // No entry is dated before a token, so none is too deep for it.
		for n := 0; n < total && failure == nil; n += 150 {
			var lines strings.Builder
			for i := n; i < n+150; i++ {
				fmt.Fprintf(&lines, `{"activityId":"p%d","actorId":"a","verb":"post","publishAt":%d}`+"\n", i, ahead+int64(i%50))
			}
			_, failure = s.Try(http.MethodPost, "/events?wait=own", strings.NewReader(lines.String()))
		}
	})
	for !done.Load() {
		refresh()
	}
	importing.Wait()
	require.NoError(t, failure)
	s.Sync()
	refresh()
	require.Len(t, seen, total)
	for id, times := range seen {
		require.Equal(t, 1, times, id)
	}
}
