package feedtest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// Client calls a server, and fails its test on any answer that it does not expect.
type Client struct {
	T        testing.TB
	URL, Key string
}

// Reply is an answer.
type Reply struct {
	Status int
	Header http.Header
	Body   string
}

// Try makes one request.
func (c Client) Try(method, path string, body io.Reader) (Reply, error) {
	request, err := http.NewRequestWithContext(context.Background(), method, c.URL+path, body)
	if err != nil {
		return Reply{}, err
	}
	request.Header.Set("Authorization", "Bearer "+c.Key)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return Reply{}, err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	return Reply{response.StatusCode, response.Header, string(text)}, err
}

// Expect makes a request that must get a status.
func (c Client) Expect(status int, method, path, body string) Reply {
	c.T.Helper()
	reply, err := c.Try(method, path, bytes.NewReader([]byte(body)))
	require.NoError(c.T, err)
	require.Equal(c.T, status, reply.Status, "%s %s: %s", method, path, reply.Body)
	return reply
}

// Send posts events without waiting for them.
func (c Client) Send(events ...Event) {
	c.T.Helper()
	for batch := range slices.Chunk(events, 5000) {
		body, err := json.Marshal(batch)
		require.NoError(c.T, err)
		c.Expect(http.StatusAccepted, http.MethodPost, "/events", string(body))
	}
}

// Sync waits until all events show.
func (c Client) Sync() {
	c.T.Helper()
	c.Expect(http.StatusOK, http.MethodPost, "/admin/sync", "")
}

// Page is one page of a feed.
type Page struct {
	Entries []Event
	Cursor  *string
	Refresh string
}

// Page reads one page.
func (c Client) Page(path string) (page Page) {
	c.T.Helper()
	require.NoError(c.T, json.Unmarshal([]byte(c.Expect(http.StatusOK, http.MethodGet, path, "").Body), &page))
	return page
}

func (c Client) feed(path string, limit int) []Event {
	c.T.Helper()
	all := []Event{}
	for cursor := ""; ; {
		page := c.Page(fmt.Sprintf("%s&limit=%d&cursor=%s", path, limit, cursor))
		all = append(all, page.Entries...)
		if page.Cursor == nil {
			require.True(c.T, len(page.Entries) > 0 || cursor == "", "%s ends with an empty page", path)
			return all
		}
		require.Len(c.T, page.Entries, limit, "every page of %s but the last must be full", path)
		cursor = *page.Cursor
	}
}

// Timeline pages through a whole timeline.
func (c Client) Timeline(reader string, limit int) []Event {
	c.T.Helper()
	return c.feed("/feed/timeline?userId="+url.QueryEscape(reader), limit)
}

// Profile pages through a whole profile.
func (c Client) Profile(actor, reader string, limit int) []Event {
	c.T.Helper()
	return c.feed("/feed/profile?"+url.Values{"actorId": {actor}, "userId": {reader}}.Encode(), limit)
}

// IDs returns the activity ids of some entries.
func IDs(entries []Event) []string {
	ids := make([]string, len(entries))
	for i, e := range entries {
		ids[i] = e.ActivityID
	}
	return ids
}

// RequireFeed fails unless a feed is as the model has it, in order and in every field.
func RequireFeed(t testing.TB, want, got []Event, name string) {
	t.Helper()
	require.Equal(t, IDs(want), IDs(got), name)
	require.Equal(t, want, got, name)
}

// RequireModel compares the timelines of some accounts, and their profiles as the next one and as nobody sees them.
func (c Client) RequireModel(m *Model, limit int, accounts ...string) {
	c.T.Helper()
	for i, account := range accounts {
		RequireFeed(c.T, m.Timeline(account), c.Timeline(account, limit), "timeline of "+account)
		for _, reader := range []string{"", accounts[(i+1)%len(accounts)]} {
			RequireFeed(c.T, m.Profile(account, reader), c.Profile(account, reader, limit), fmt.Sprintf("profile of %s for %q", account, reader))
		}
	}
}

// RequirePosts compares some posts and their comments, as a reader opens them.
func (c Client) RequirePosts(m *Model, reader string, ids ...string) {
	c.T.Helper()
	for _, id := range ids {
		path, query := "/posts/"+url.PathEscape(id), "?userId="+url.QueryEscape(reader)
		want, comments, visible := m.Post(id, reader)
		if !visible {
			c.Expect(http.StatusNotFound, http.MethodGet, path+query, "")
			c.Expect(http.StatusNotFound, http.MethodGet, path+"/comments"+query, "")
			continue
		}
		var got Event
		require.NoError(c.T, json.Unmarshal([]byte(c.Expect(http.StatusOK, http.MethodGet, path+query, "").Body), &got))
		require.Equal(c.T, want, got)
		RequireFeed(c.T, comments, c.feed(path+"/comments"+query, 2), "comments on "+id)
	}
}

// RequireFollows compares the followers of some accounts, and whom they follow.
func (c Client) RequireFollows(m *Model, accounts ...string) {
	c.T.Helper()
	for i, account := range accounts {
		reader := []string{"", accounts[(i+1)%len(accounts)]}[i%2]
		followers, following, exists := m.Follows(account)
		for list, want := range map[string][]string{"followers": followers, "following": following} {
			path := "/users/" + url.PathEscape(account) + "/" + list + "?userId=" + url.QueryEscape(reader) + "&limit=3&cursor="
			if !exists {
				c.Expect(http.StatusNotFound, http.MethodGet, path, "")
				continue
			}
			var got []string
			for cursor := new(""); cursor != nil; {
				var page struct {
					Entries []struct{ UserID string }
					Count   int
					Cursor  *string
				}
				require.NoError(c.T, json.Unmarshal([]byte(c.Expect(http.StatusOK, http.MethodGet, path+*cursor, "").Body), &page))
				require.Len(c.T, want, page.Count, path)
				for _, e := range page.Entries {
					got = append(got, e.UserID)
				}
				cursor = page.Cursor
			}
			require.Equal(c.T, m.Listed(want, account, reader), got, path)
		}
	}
}

// RequireAll compares all that can be read about a random history.
func (c Client) RequireAll(history []Event) {
	c.T.Helper()
	c.Sync() // The follows of an erased account end by feedback.
	m := NewModel(history)
	c.RequireModel(m, 20, Accounts...)
	c.RequireFollows(m, Accounts...)
	for _, reader := range []string{"", Accounts[0], Accounts[1]} {
		path := "/search?" + url.Values{"q": {commonTag}, "userId": {reader}}.Encode()
		RequireFeed(c.T, m.Tagged(commonTag, reader), c.feed(path, 3), path)
	}
	for i, e := range history {
		if e.Verb == "comment" || e.Verb == "post" {
			c.RequirePosts(m, append([]string{""}, Accounts...)[i%(len(Accounts)+1)], e.ObjectID)
		}
	}
}
