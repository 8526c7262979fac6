package released_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/internal/released/extension"
)

// checkAll looks for all that testdata/released/history.jsonl and the function fill have put into a fixture.
func checkAll(t *testing.T, u upgraded) {
	u.Sync()
	for _, check := range []struct {
		name string
		run  func(*testing.T, upgraded)
	}{
		{"timelines", checkTimelines},
		{"follows", checkFollows},
		{"posts and comments", checkPosts},
		{"shares", checkShares},
		{"search", checkSearch},
		{"the erasure", checkErasure},
		{"the log", checkLog},
		{"review decisions", checkReviews},
		{"dead letters", checkDeadLetters},
		{"the extension's tables", checkExtension},
		{"the replay job", checkReplayJob},
		// The rest send events, whose dates make the old posts too old for the hot lists.
		{"webhooks", checkWebhooks},
		{"late posts", checkLatePosts},
		{"new events", checkNewEvents},
		{"changes of old items", checkChangesOfOldItems},
		{"the generation", checkGeneration},
	} {
		t.Run(check.name, func(t *testing.T) {
			u.T = t
			check.run(t, u)
		})
	}
}

// postIDs returns the activity ids of a feed's posts, without its shares.
func postIDs(entries []feedtest.Event) []string {
	return feedtest.IDs(slices.DeleteFunc(entries, func(e feedtest.Event) bool { return e.Verb != "post" }))
}

func (u upgraded) openPost(id string) feedtest.Event {
	u.T.Helper()
	return get[feedtest.Event](u.server, "/posts/"+id)
}

// Otter's posts were pushed. Heron is over the push limit, so its posts were pulled.
func checkTimelines(t *testing.T, u upgraded) {
	for reader, want := range map[string][]string{
		"mink": {"in-flight", "last-delivered", "pending", "post-41", "edited", "protected", "for-followers", "pulled", "pushed"},
		"vole": {"last-delivered", "post-41", "edited", "for-followers", "pushed"}, // It mutes heron.
		"newt": {"pending", "pulled"},                                              // It has unfollowed otter.
	} {
		require.Equal(t, want, postIDs(u.Timeline(reader, 20)), reader)
		require.Equal(t, want, postIDs(u.Timeline(reader, 2)), reader)
	}
	require.Equal(t, []string{"last-delivered", "post-41", "edited", "pushed"}, postIDs(u.Profile("otter", "", 20)))
	require.Empty(t, u.Profile("otter", "gull", 20), "otter blocks gull")
	require.Empty(t, u.Profile("crane", "newt", 20), "crane is protected")
	require.Empty(t, u.Profile("pike", "mink", 20), "pike is suspended")
}

func (u upgraded) accounts(path string) (ids []string) {
	u.T.Helper()
	for _, entry := range get[struct{ Entries []struct{ UserID string } }](u.server, path).Entries {
		ids = append(ids, entry.UserID)
	}
	return ids
}

func checkFollows(t *testing.T, u upgraded) {
	require.Equal(t, []string{"mink", "vole"}, u.accounts("/users/otter/followers"))
	require.Equal(t, []string{"mink", "newt", "vole"}, u.accounts("/users/heron/followers"))
	require.Equal(t, []string{"heron", "otter"}, u.accounts("/users/vole/following"))
}

func checkPosts(t *testing.T, u upgraded) {
	pushed := get[feedtest.Event](u.server, "/posts/pushed?userId=mink")
	require.Equal(t, "The weir is open", *pushed.Content)
	require.Equal(t, []string{"River"}, pushed.Tags)
	require.Equal(t, map[string]any{"depth": 2.0}, pushed.Meta)
	require.Equal(t, &feedtest.Totals{Like: 2, Comment: 2, Share: 1}, pushed.Totals)
	require.Equal(t, &feedtest.Viewer{Liked: true}, pushed.Viewer)

	edited := u.openPost("edited")
	require.Equal(t, "Final wording", *edited.Content, "from the second edit")
	require.Equal(t, []string{"reeds"}, edited.Tags, "from the first edit")

	// One edit has named both post 41 and comment 41, and one delete both post 42 and comment 42.
	comments := u.Page("/posts/pushed/comments").Entries
	require.Equal(t, []string{"comment-kept", "41"}, feedtest.IDs(comments))
	require.Equal(t, "One edit of both", *comments[1].Content)
	require.Equal(t, "One edit of both", *u.openPost("41").Content)
	u.Expect(http.StatusNotFound, http.MethodGet, "/posts/42", "")
}

func checkShares(t *testing.T, u upgraded) {
	for _, feed := range [][]feedtest.Event{u.Profile("beaver", "", 20), u.Timeline("mink", 20)} {
		ids := feedtest.IDs(feed)
		require.NotContains(t, ids, "share-unshared")
		require.NotContains(t, ids, "share-deleted", "the release ignored its delete")
		require.Contains(t, ids, "share-kept")
		kept := feed[slices.Index(ids, "share-kept")]
		require.Equal(t, "A share that stands", *kept.Content)
		require.Equal(t, "pushed", kept.Object.ObjectID)
	}
	require.NotContains(t, u.export(), "A share that is unshared")
	require.NotContains(t, u.export(), "A share that a delete names")
}

func checkSearch(t *testing.T, u upgraded) {
	for query, want := range map[string][]string{
		"q=weir":             {"pulled", "pushed"},
		"q=weir&userId=mink": {"protected", "for-followers", "pulled", "pushed"},
		"q=final+reeds":      {"edited"},
		"q=original":         {},
		"q=deleted":          {},
	} {
		require.Equal(t, want, feedtest.IDs(u.Page("/search?"+query).Entries), query)
	}
}

func (u upgraded) export() string {
	u.T.Helper()
	return u.Expect(http.StatusOK, http.MethodGet, "/admin/export", "").Body
}

func checkErasure(t *testing.T, u upgraded) {
	u.Expect(http.StatusNotFound, http.MethodGet, "/posts/erased", "")
	u.Expect(http.StatusNotFound, http.MethodGet, "/users/eel/followers", "")
	require.NotContains(t, u.accounts("/users/mink/following"), "eel")
	require.NotContains(t, u.export(), "Erased words")
	require.NotContains(t, u.export(), "Deleted words")
}

func checkLog(t *testing.T, u upgraded) {
	var logged, retyped []string
	for line := range strings.Lines(u.export()) {
		var event struct{ ActivityID, Verb, ObjectID, ObjectType string }
		require.NoError(t, json.Unmarshal([]byte(line), &event))
		if event.ObjectType != "" {
			retyped = append(retyped, event.Verb+" "+event.ObjectType+" "+event.ObjectID)
		}
		if event.ObjectType != "comment" { // An event that acted on two things comes once more, with an id of its own.
			logged = append(logged, event.ActivityID)
		}
	}
	require.Equal(t, []string{"delete comment 42", "delete post 42", "edit comment 41", "edit post 41"}, distinct(retyped))
	require.Equal(t, distinct(u.ActivityIDs), distinct(logged))
}

func distinct(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }

func checkReviews(t *testing.T, u upgraded) {
	for state, want := range map[string]string{"rejected": "pulled", "approved": "edited"} {
		reviews := get[struct {
			Reviews []struct{ Post feedtest.Event }
		}](u.server, "/admin/reviews?state="+state).Reviews
		require.Len(t, reviews, 1, state)
		require.Equal(t, want, reviews[0].Post.ObjectID)
	}
	require.ElementsMatch(t, []string{"pushed", "edited"}, feedtest.IDs(u.Page("/feed/rank").Entries))
	require.Equal(t, []string{"pushed"}, feedtest.IDs(u.Page("/feed/rank?scope=valley").Entries))
}

func checkDeadLetters(t *testing.T, u upgraded) {
	var texts []string
	for _, letter := range get[struct{ Letters []struct{ Text string } }](u.server, "/admin/dlq").Letters {
		texts = append(texts, letter.Text)
	}
	if !u.recovered { // A recovery reads the inbox again, and refuses the second claim once more.
		require.Len(t, texts, 2)
	}
	require.Contains(t, strings.Join(texts, "\n"), "foreign-delete")
	require.Contains(t, strings.Join(texts, "\n"), "A second claim to an id")
}

func (u upgraded) notice(postID string) extension.Notice {
	u.T.Helper()
	return get[extension.Notice](u.server, "/like-notices?postId="+postID)
}

func checkExtension(t *testing.T, u upgraded) {
	require.Equal(t, 2, get[int](u.server, "/post-counts/heron"))
	require.Equal(t, 1, get[int](u.server, "/post-counts/tern"))
	if u.recovered { // A new generation starts the processor anew, and must not show it old likes as news.
		require.Empty(t, u.notice("pushed").Likers)
		return
	}
	await(t, "the stored timer to fire", func() bool {
		notice := u.notice("pushed")
		require.ElementsMatch(t, []string{"mink", "vole", "eel"}, notice.Likers)
		return notice.Announced
	})
}

func checkReplayJob(t *testing.T, u upgraded) {
	require.Equal(t, u.Replay, get[replayJob](u.server, "/replays/"+u.Replay.JobID))
}

// checkWebhooks points the webhooks at a receiver. Until then every attempt fails and is kept for a retry, so whatever
// the server has tried to send since its start arrives there too.
func checkWebhooks(t *testing.T, u upgraded) {
	require.Equal(t, attempts{Delivered: u.Steady.Delivered}, u.Steady.attempts(u.server))
	require.Equal(t, attempts{Delivered: u.Failing.Delivered, Retrying: 1}, u.Failing.attempts(u.server))
	endpoint := newReceiver(t, "")
	for _, hook := range []webhook{u.Steady, u.Failing} {
		stored := get[struct{ URL, OwnerID string }](u.server, "/webhooks/"+hook.WebhookID)
		require.Equal(t, "http://"+storedAddress+hook.Path, stored.URL)
		require.Equal(t, "warden", stored.OwnerID)
		u.Expect(http.StatusOK, http.MethodPatch, "/webhooks/"+hook.WebhookID, fmt.Sprintf(`{"url":%q}`, endpoint.URL+hook.Path))
	}

	// A webhook goes through its log in order. Once these are delivered and no retry is left, nothing older is to come.
	u.post(`{"activityId":"new-by-otter","actorId":"otter","verb":"post"}`, `{"activityId":"new-by-heron","actorId":"heron","verb":"post"}`)
	for hook, want := range map[webhook][]string{u.Steady: {"new-by-otter"}, u.Failing: {"new-by-heron", "pending"}} {
		await(t, "the deliveries to "+hook.Path, func() bool {
			if !slices.Contains(endpoint.activityIDs(hook.Path), want[0]) {
				return false
			}
			stored := hook.attempts(u.server)
			return stored.Retrying == 0 && stored.Delivered >= hook.Delivered+len(endpoint.received(hook.Path))
		})
		require.ElementsMatch(t, want, endpoint.activityIDs(hook.Path))
		verifier, err := standardwebhooks.NewWebhook(hook.Secret)
		require.NoError(t, err)
		for _, m := range endpoint.received(hook.Path) {
			require.NoError(t, verifier.Verify(m.body, m.header))
			if m.Data.ActivityID == "pending" {
				require.Equal(t, u.PendingMessageID, m.header.Get("Webhook-Id"))
			}
		}
		// The receiver's port is about to be free for others.
		u.Expect(http.StatusNoContent, http.MethodDelete, "/webhooks/"+hook.WebhookID, "")
	}
}

// An edit, a delete and a like have waited for these posts.
func checkLatePosts(t *testing.T, u upgraded) {
	for _, id := range []string{"late-edited", "late-deleted", "late-liked"} {
		u.post(fmt.Sprintf(`{"activityId":%q,"actorId":"stoat","verb":"post","content":"It came late"}`, id))
	}
	require.Equal(t, "Edited before it came", *u.openPost("late-edited").Content)
	u.Expect(http.StatusNotFound, http.MethodGet, "/posts/late-deleted", "")
	require.Equal(t, 1, u.openPost("late-liked").Totals.Like)
}

func checkNewEvents(t *testing.T, u upgraded) {
	u.post(
		`{"activityId":"pulled","actorId":"heron","verb":"post","content":"Fog over the weir"}`, // a repeat
		`{"activityId":"new-pushed","actorId":"tern","verb":"post"}`,
		`{"activityId":"new-pulled","actorId":"heron","verb":"post"}`,
		`{"activityId":"new-by-eel","actorId":"eel","verb":"post"}`,
		`{"actorId":"moderator","verb":"unhide","objectId":"comment-hidden"}`,
		`{"actorId":"moderator","verb":"unsuspend","objectId":"pike"}`,
		`{"actorId":"vole","verb":"unlike","objectId":"pushed"}`,
		`{"actorId":"vole","verb":"like","objectId":"41"}`,
	)
	timeline := postIDs(u.Timeline("mink", 20))
	require.Equal(t, []string{"new-pulled", "new-pushed"}, timeline[:2])
	require.Contains(t, timeline, "suspended")
	u.Expect(http.StatusNotFound, http.MethodGet, "/posts/new-by-eel", "")
	require.Equal(t, []string{"comment-kept", "comment-hidden", "41"}, feedtest.IDs(u.Page("/posts/pushed/comments").Entries))
	require.Equal(t, &feedtest.Totals{Like: 1, Comment: 3, Share: 1}, u.openPost("pushed").Totals)
	require.Equal(t, 2, get[int](u.server, "/post-counts/tern"))
	require.Equal(t, []string{"vole"}, u.notice("41").Likers)
	require.Equal(t, "pulled", postIDs(u.Profile("heron", "", 20))[3], "the repeat has not moved the post")
}

func checkChangesOfOldItems(t *testing.T, u upgraded) {
	u.post(
		`{"actorId":"otter","verb":"edit","objectId":"edited","content":"Overruled","publishAt":"2001-01-01T00:00:00Z"}`,
		`{"actorId":"otter","verb":"delete","objectId":"41","objectType":"comment"}`,
		`{"actorId":"beaver","verb":"edit","objectId":"share-kept","content":"An edited share"}`,
		`{"actorId":"moderator","verb":"hide","objectId":"comment-kept"}`,
		`{"actorId":"beaver","verb":"protect"}`,
	)
	require.Equal(t, "Final wording", *u.openPost("edited").Content)
	require.Equal(t, "One edit of both", *u.openPost("41").Content)
	require.Equal(t, []string{"comment-hidden"}, feedtest.IDs(u.Page("/posts/pushed/comments").Entries))
	shares := u.Profile("beaver", "otter", 20) // Otter wrote the post.
	require.Equal(t, []string{"share-kept"}, feedtest.IDs(shares))
	require.Equal(t, "An edited share", *shares[0].Content)

	// The stored delete of the share does not reach a new post with the share's id.
	u.post(`{"actorId":"beaver","verb":"post","objectId":"share-deleted","content":"A new post"}`)
	require.Equal(t, "A new post", *get[feedtest.Event](u.server, "/posts/share-deleted?userId=beaver").Content)
}

func checkGeneration(t *testing.T, u upgraded) {
	type generations struct{ Generation, Building int }
	want := generations{Generation: 1}
	if u.recovered {
		want.Generation = 2
	}
	require.Equal(t, want, get[generations](u.server, "/admin/status"))
}
