package server_test

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs/files"
	"github.com/freshetfeed/freshet/internal/feedtest"
)

func TestAnIngestKeyOnlyPostsAndCannotModerate(t *testing.T) {
	o := options(t)
	o.IngestKey = "ingest"
	s := start(t, o)
	app := feedtest.Client{T: t, URL: s.Server.URL, Key: o.IngestKey}
	app.Expect(http.StatusOK, post, "/events?wait=own", `{"actorId":"a","verb":"post","objectId":"p1"}`)
	for _, verb := range []string{"hide", "UnHide", "suspend", "unsuspend"} {
		refused := problem(t, app.Expect(http.StatusForbidden, post, "/events", `{"actorId":"a","verb":"post"}{"actorId":"a","objectId":"p1","verb":"`+verb+`"}`))
		require.Equal(t, 1, refused.Errors[0].Index)
	}
	app.Expect(http.StatusForbidden, get, "/feed/timeline?userId=a", "")
	app.Expect(http.StatusForbidden, get, "/admin/export", "")
	s.Sync()
	require.Equal(t, []string{"p1"}, s.objects("a"))
}

func TestAnIdempotencyKeyMakesARetryHarmless(t *testing.T) {
	s := start(t, options(t))
	event := `{"actorId":"a","verb":"post","content":"` + strings.Repeat("x", 1000) + `"}`
	for _, try := range []struct{ key, space string }{{"one", ""}, {"one", strings.Repeat(" ", 50)}, {"two", ""}} {
		body := strings.Repeat(strings.Replace(event, ":", ":"+try.space, 1), 100) // The space moves the cuts between records.
		request, err := http.NewRequestWithContext(t.Context(), post, s.Server.URL+"/events", strings.NewReader(body))
		require.NoError(t, err)
		request.Header = http.Header{"Authorization": {"Bearer " + s.Server.Key}, "Idempotency-Key": {try.key}}
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
	}
	s.Sync()
	require.Len(t, s.Timeline("a", 100), 200)
	require.Empty(t, deadLetters(t, s))
}

func TestIDsThatAreURLsWorkInPaths(t *testing.T) {
	s := start(t, options(t))
	const id, author = "https://example.org/notes/1/comments?page=2#top", "https://example.org/users/a"
	s.Send(event(1, author, "post", id), event(2, "b", "comment", id), event(3, "b", "follow", author), event(4, author, "post", author+"/1"))
	s.Sync()
	require.Contains(t, s.Expect(http.StatusOK, get, "/posts/"+url.PathEscape(id), "").Body, `"totals":{"like":0,"comment":1,"share":0}`)
	require.Len(t, s.Page("/posts/"+url.PathEscape(id)+"/comments").Entries, 1)
	s.Expect(http.StatusOK, get, "/posts/"+author+"/1", "")
	require.JSONEq(t, `{"entries":[{"userId":"b"}],"count":1,"cursor":null}`, s.Expect(http.StatusOK, get, "/users/"+author+"/followers", "").Body)
	for _, limit := range []string{"0", "101", "x"} {
		s.Expect(http.StatusBadRequest, get, fmt.Sprint("/users/b/following?limit=", limit), "")
	}
}

func TestRefreshGivesWhatHasArrivedOnce(t *testing.T) {
	o := options(t)
	o.FeedCap = 3
	s := start(t, o)
	const home = "/feed/timeline?userId=r&limit=2"
	since := func(token string) (ids []string, next string) {
		page := s.Page(home + "&since=" + token)
		for next = page.Refresh; ; page = s.Page(home + "&since=" + token + "&cursor=" + *page.Cursor) {
			if ids = append(ids, feedtest.IDs(page.Entries)...); page.Cursor == nil {
				return ids, next
			}
		}
	}
	s.Send(event(0, "r", "follow", "a"), event(5, "a", "share", "elsewhere"))
	for i := range 30 {
		s.Send(event(10+i, "a", "post", fmt.Sprint("old", i)))
	}
	s.Sync()
	s.warm("r")
	first := s.Page(home)
	require.Empty(t, s.Page(home+"&cursor="+*first.Cursor).Refresh)
	news, token := since(first.Refresh)
	require.Empty(t, news)

	s.Send(event(100, "a", "post", "new"), event(-1e6, "a", "post", "late"), event(1, "b", "post", "elsewhere"), event(101, "b", "post", "unfollowed"))
	s.Sync()
	s = s.restart(t, o)
	news, token = since(token)
	require.Equal(t, []string{"a post new", "a share elsewhere", "a post late"}, news)

	// Without a sync, each post must come once, however soon after its arrival a token is made.
	var want, got []string
	for i := range 20 {
		e := event(200-i, "a", "post", fmt.Sprint("live", i))
		s.Send(e)
		want = append(want, e.ActivityID)
		page := s.Page("/feed/timeline?userId=r&limit=100&since=" + token)
		got, token = append(got, feedtest.IDs(page.Entries)...), page.Refresh
	}
	s.Sync()
	news, _ = since(token)
	require.ElementsMatch(t, want, append(got, news...))
	s.Expect(http.StatusBadRequest, get, "/feed/timeline?userId=a&since="+token, "")
	s.Expect(http.StatusBadRequest, get, home+"&since="+*first.Cursor, "")
}

func TestAnExportHasOneEventOnEachLine(t *testing.T) {
	s := start(t, options(t))
	s.Expect(http.StatusAccepted, post, "/events", "{\"actorId\":\"a\",\"verb\":\"post\",\"meta\":{\r\n  \"a\": \"b\\n\"\n}}")
	var metas []string
	for e, err := range files.Read(strings.NewReader(s.Expect(http.StatusOK, get, "/admin/export", "").Body), files.Options{}) {
		require.NoError(t, err)
		metas = append(metas, e.Meta)
	}
	require.Len(t, metas, 1)
	require.JSONEq(t, `{"a":"b\n"}`, metas[0])
}

func TestWhatIsWithheldReachesNoStrangerOnAnySurface(t *testing.T) {
	s := start(t, options(t))
	for _, withdrawal := range []feedtest.Event{
		event(9, "protected", "protect", ""), event(9, "moderator", "suspend", "suspended"),
		event(9, "moderator", "hide", "by-hidden"), event(9, "erased", "erase", ""),
	} {
		author := strings.TrimPrefix(cmp.Or(withdrawal.ObjectID, withdrawal.ActorID), "by-")
		id := "by-" + author
		written := event(1, author, "post", id)
		written.Content = new("findable")
		s.Send(written, event(2, "friend", "like", id), event(3, "friend", "share", id), event(4, "stranger", "follow", "friend"))
		s.Sync()
		surfaces := []string{
			"/feed/timeline?userId=stranger", "/feed/timeline?userId=newcomer", "/feed/profile?actorId=friend", "/feed/profile?actorId=" + author,
			"/feed/rank", "/feed/reco?userId=stranger", "/search?q=findable",
		}
		for _, path := range surfaces {
			require.Contains(t, s.Expect(http.StatusOK, get, path, "").Body, id, path)
		}
		s.Send(withdrawal)
		s.Sync()
		for _, path := range surfaces {
			require.NotContains(t, s.Expect(http.StatusOK, get, path, "").Body, id, path)
		}
	}
}
