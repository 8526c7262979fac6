package delivery_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func texts(requests []request) map[string]string {
	all := map[string]string{}
	for _, r := range requests {
		all[r.Data.ActivityID] = r.Data.Content
	}
	return all
}

func TestAnAppsOwnEventGoesOutOnlyAsFarAsWhatItNamesIsPublic(t *testing.T) {
	const text = `"content":"words"`
	a := start(t, options(t))
	r := a.subscribe(`{"verbs":["x-note"]}`)
	a.post("open a post open", `closed a post closed "visibility":"followers"`, `quiet a post quiet "visibility":"unlisted"`,
		"c-open b comment open", "c-closed a comment closed", "s-closed a share closed",
		"protects shy protect shy", "follows b follow friend", "blocks a block pest")
	a.post(
		"on-closed b x-note closed "+text, "on-closed-comment b x-note c-closed "+text, "on-closed-share b x-note s-closed "+text,
		"on-unlisted b x-note quiet "+text, "at-protected b x-note shy "+text, `target-closed b x-note open "targetId":"closed",`+text,
		"by-blocked pest x-note open "+text, `before-closed b x-note later-closed "objectType":"post",`+text,

		"on-open b x-note open "+text, "on-comment b x-note c-open "+text, "at-account b x-note friend "+text,
		`on-tag b x-note rivers "objectType":"tag",`+text, "on-unknown b x-note later-closed "+text,
		`before-open b x-note later-open "objectType":"post",`+text, `target-unknown b x-note open "targetId":"later-closed",`+text,
	)
	a.post(`later-closed a post later-closed "visibility":"private"`, "later-open a post later-open")
	a.post("last b x-note open")
	want := map[string]string{
		"on-open": "words", "on-comment": "words", "at-account": "words", "on-tag": "words", "before-open": "words", "on-unknown": "", "last": "",
		"target-unknown": "",
	}
	require.Equal(t, want, texts(r.expect(t, "on-open", "on-comment", "at-account", "on-tag", "before-open", "on-unknown", "target-unknown", "last")))
}

func TestOnlyChangesThatTookEffectGoOut(t *testing.T) {
	a := start(t, options(t))
	r, unlisted := a.subscribe(`{}`), a.subscribe(`{"visibilities":["unlisted"],"verbs":["post"]}`)
	a.post("p a post 42", "42 a comment 42", "c pest comment 42", `s b share 42 "content":"first"`, `q a post q "visibility":"unlisted"`, "l b like q")
	r.expect(t, "p", "42", "c", "s")
	unlisted.expect(t, "q")

	a.post("ambiguous a delete 42", "foreign b delete c", `edit-share b edit s "content":"second"`)
	require.Equal(t, "second", r.expect(t, "edit-share")[0].Data.Content)
	a.post("delete-share b delete s", "remove a delete c", "block a block pest", "blocked pest comment 42", "blocked-like pest like 42")
	r.expect(t, "delete-share", "remove")
	a.post("last a post last")
	r.expect(t, "last")
}

func TestAChangeGoesOnlyToTheWebhooksOfTheItemThatItActedOn(t *testing.T) {
	a := start(t, options(t))
	r := a.subscribe(`{}`)
	a.post("root b post root", `p a post 42 "visibility":"private"`, "42 a comment root")
	r.expect(t, "root", "42")
	a.post(`delete-post a delete 42 "objectType":"post"`, `edit-comment a edit 42 "objectType":"comment","content":"new"`)
	r.expect(t, "edit-comment")
	a.post("last a post last")
	r.expect(t, "last")
}
