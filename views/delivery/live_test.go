package delivery_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/require"
)

func TestRulesAndVisibilityChooseWhatGoesOut(t *testing.T) {
	o := options(t)
	o.Partitions = 3
	a := start(t, o)
	a.post("old ann post old")
	all, tagged := a.subscribe(`{}`), a.subscribe(`{"actorIds":["ann","cat"],"tags":["go"]}`)
	explicit := a.subscribe(`{"verbs":["BLOCK","view","x-ping","suspend","protect","delete"]}`)
	inside := a.subscribe(`{"verbs":["post"],"visibilities":["followers","private"]}`)

	// What names a post or a like may come before it.
	a.post("like bob like p1", `c1 bob comment p1 "content":"first"`, "unshare bob unshare p1 "+`"publishAt":"`+time.Now().Add(time.Minute).Format(time.RFC3339)+`"`, "view bob view p1")
	a.post(`p1 ann post p1 "tags":["go"],"content":"one"`, `p2 ann post p2 "visibility":"private","content":"draft"`, "p3 bob post p3", "share bob share p1",
		"like2 bob like p2", "follow bob follow ann", "block bob block eve", "mute bob mute eve", "ping bob x-ping any", `edit-old ann edit old "content":"x"`,
		`past ann post past "publishAt":"2020-01-01T00:00:00Z"`, `p4 ann post p4 "visibility":"followers"`)
	all.expect(t, "p1", "p3", "like", "c1", "share", "unshare")
	tagged.expect(t, "p1")
	explicit.expect(t, "view", "block", "ping")
	inside.expect(t, "p2", "p4")

	a.post(`e1 ann edit p1 "content":"two"`, `e2 bob edit c1 "content":"second"`, "unlike bob unlike p1", "unlike2 bob unlike p2", "d4 ann delete p4", "theft eve delete p1")
	all.expect(t, "e1", "e2", "unlike")
	tagged.expect(t, "e1")

	a.post(`hush ann edit p1 "visibility":"private","content":"secret"`, `publish ann edit p2 "visibility":"public","content":"final"`, "dc bob delete c1")
	for _, got := range all.expect(t, "hush", "p2", "publish", "dc") {
		require.NotRegexp(t, "secret|draft", string(got.body))
	}
	tagged.expect(t, "hush")
	explicit.expect(t, "dc")
	inside.expect(t, "p1")

	a.post("p5 cat post p5", "protect cat protect cat", "p6 dan post p6", "suspend mod suspend dan")
	a.post("d3 bob delete p3")
	all.expect(t, "d3")
	explicit.expect(t, "protect", "suspend", "d3")
	inside.expect(t, "p5")

	a.call(http.StatusOK, http.MethodPatch, tagged.path, `{"rules":{"actorIds":["eve"]}}`)
	a.post(`p7 ann post p7 "tags":["go"]`, "p8 eve post p8")
	tagged.expect(t, "p8")
}

func TestManagingAWebhook(t *testing.T) {
	a := start(t, options(t))
	r, other := a.subscribe(`{}`), a.subscribe(`{}`)
	signedBy := func(got request, secret string) error {
		verifier, err := standardwebhooks.NewWebhook(secret)
		require.NoError(t, err)
		return verifier.Verify(got.body, got.header)
	}
	a.post("p1 ann post p1")
	got := r.expect(t, "p1")[0]
	require.NoError(t, signedBy(got, r.secret))
	require.Error(t, signedBy(got, other.secret))

	secret := a.call(http.StatusOK, http.MethodPost, r.path+"/rotate", "").Secret
	require.NotEqual(t, r.secret, secret)
	a.post("p2 ann post p2")
	got = r.expect(t, "p2")[0]
	require.NoError(t, signedBy(got, secret))
	require.NoError(t, signedBy(got, r.secret), "the old secret overlaps")
	eventually(t, "both attempts are listed", func() bool { return len(a.get(r.path+"/attempts").Attempts) == 2 })

	moved := newReceiver(t)
	a.call(http.StatusOK, http.MethodPatch, r.path, fmt.Sprintf(`{"url":%q,"ownerId":"dev"}`, moved.URL))
	require.Len(t, a.get("/webhooks?ownerId=dev").Webhooks, 1)
	page := a.get("/webhooks?limit=1")
	require.ElementsMatch(t, []string{r.id, other.id}, []string{page.Webhooks[0].WebhookID, a.get("/webhooks?cursor=" + *page.Cursor).Webhooks[0].WebhookID})
	for _, path := range []string{"/webhooks", r.path, r.path + "/attempts"} {
		require.NotContains(t, a.Expect(http.StatusOK, http.MethodGet, path, "").Body, "whsec_")
	}
	other.expect(t, "p1", "p2")
	a.Expect(http.StatusNoContent, http.MethodDelete, other.path, "")
	a.call(http.StatusNotFound, http.MethodGet, other.path, "")
	a.call(http.StatusNotFound, http.MethodGet, "/replays/"+r.id, "")
	a.post("p3 ann post p3")
	moved.expect(t, "webhook.verify", "p3")
	require.Empty(t, append(r.all(), other.all()...))

	other.answerWith(func(w http.ResponseWriter, _ request) int {
		w.Header().Set("Location", moved.URL)
		return http.StatusTemporaryRedirect
	})
	for body, cause := range map[string]string{
		`{}`: "url is required", `[`: "one JSON object", `{"url":7}`: "/url has the wrong type", `{"url":"file:///x"}`: "http or https",
		`{"url":"http://a:b@127.0.0.1"}`:              "password",
		`{"url":"","rules":{"actors":[]}}`:            "/rules/actors is not a field",
		`{"url":"","rules":{"verbs":["post","lik"]}}`: "rules.verbs[1]",
		fmt.Sprintf(`{"url":%q}`, other.URL):          "redirects are not followed",
	} {
		require.Contains(t, a.call(http.StatusUnprocessableEntity, http.MethodPost, "/webhooks", body).Detail, cause)
	}
	require.Empty(t, moved.all())
	now := time.Now()
	for body, cause := range map[string]string{
		window(now, now.Add(-time.Hour)): "reversed", window(now, now.Add(time.Hour)): "future", window(now.Add(-121*time.Hour), now): "retention", `{}`: "from must be",
	} {
		require.Contains(t, a.call(http.StatusUnprocessableEntity, http.MethodPost, r.path+"/replay", body).Detail, cause)
	}
}

func TestLoopbackIsRefusedAtEachDialUnlessAllowed(t *testing.T) {
	o := options(t)
	a := start(t, o)
	r := a.subscribe(`{}`)
	require.NoError(t, a.Close())
	o.Webhooks.Allow = nil
	a = start(t, o)
	require.Contains(t, a.call(http.StatusUnprocessableEntity, http.MethodPost, "/webhooks", fmt.Sprintf(`{"url":%q}`, r.URL)).Detail, "--webhook-allow")
	a.post("p1 ann post p1")
	eventually(t, "the attempt fails", func() bool { return a.get(r.path+"/attempts").Retrying == 1 })
	require.Contains(t, a.Expect(http.StatusOK, http.MethodGet, r.path+"/attempts", "").Body, "127.0.0.1 is not a public address")
	require.Empty(t, r.all())
}

// All these endpoints share the one partition.
func TestFailingEndpointsAreRetriedAndDelayNoOther(t *testing.T) {
	o := options(t)
	o.Webhooks.Timeout = 5 * time.Minute
	a := start(t, o)
	healthy, hung, down, picky := a.subscribe(`{}`), a.subscribe(`{}`), a.subscribe(`{}`), a.subscribe(`{}`)
	busy, release := a.subscribe(`{"actorIds":["bob"]}`), make(chan struct{})
	hung.answerWith(func(http.ResponseWriter, request) int {
		select {
		case <-release:
		case <-t.Context().Done():
		}
		return http.StatusOK
	})
	down.answer(http.StatusInternalServerError)
	picky.answerWith(func(_ http.ResponseWriter, got request) int {
		if got.Data.ActivityID == "ann0" {
			return http.StatusBadRequest
		}
		return http.StatusOK
	})
	events, ids := postsBy("ann", 0, 1200) // More than fit in memory, or in the list of retries.
	a.post(events...)
	healthy.expect(t, ids...)
	picky.expect(t, ids[1:]...)
	require.Empty(t, hung.all())
	close(release)
	hung.expect(t, ids...)
	eventually(t, "the list of retries is full", func() bool { return a.get(down.path+"/attempts").Retrying == 1000 })

	require.NoError(t, a.Close())
	down.answer(http.StatusOK)
	picky.answer(http.StatusOK)
	a = start(t, o)
	messages := map[string]bool{}
	for _, got := range down.expect(t, ids...) {
		messages[got.header.Get("webhook-id")] = true
	}
	require.Len(t, messages, len(ids), "a retry keeps its webhook-id")
	picky.expect(t, "ann0")

	busy.answerWith(func(w http.ResponseWriter, _ request) int {
		busy.answer(http.StatusOK)
		w.Header().Set("Retry-After", "3")
		return http.StatusTooManyRequests
	})
	a.post("p bob post p")
	tries := busy.expect(t, "p")
	require.GreaterOrEqual(t, tries[1].at.Sub(tries[0].at), 3*time.Second)
	healthy.expect(t, "p")
}

func TestAnEndpointIsDisabledAndItsEventsAreStillLogged(t *testing.T) {
	o := options(t)
	o.Webhooks.GiveUp, o.Webhooks.Timeout = 2*time.Second, 2*time.Second
	a := start(t, o)
	gone, silent, began := a.subscribe(`{}`), a.subscribe(`{}`), time.Now()
	gone.answer(http.StatusGone)
	silent.answerWith(func(http.ResponseWriter, request) int { <-t.Context().Done(); return http.StatusOK })
	a.post("p1 ann post p1")
	eventually(t, "both are disabled", func() bool { return !a.get(gone.path).Enabled && !a.get(silent.path).Enabled })
	require.Contains(t, a.get(gone.path).DisabledReason, "410")
	require.Contains(t, a.get(silent.path).DisabledReason, "failed for 2s")
	require.Contains(t, a.Expect(http.StatusOK, http.MethodGet, silent.path+"/attempts", "").Body, "no answer within 2s")
	a.post("p2 ann post p2")

	job := a.finished(a.replay(gone, began, time.Now()))
	require.Equal(t, "FAILED", job.State)
	require.Contains(t, job.Error, "answered 410")
	require.Len(t, gone.take(), 2)
	gone.answer(http.StatusOK)
	require.Equal(t, "COMPLETED", a.finished(a.replay(gone, began, time.Now())).State)
	require.Equal(t, []string{"p1", "p2", "replay.completed"}, accepted(gone.take()))

	require.True(t, a.call(http.StatusOK, http.MethodPatch, gone.path, `{"enabled":true}`).Enabled)
	a.post("p3 ann post p3")
	gone.expect(t, "p3")
	require.NoError(t, a.Close())
	require.Contains(t, a.log.text.String(), "a webhook is disabled")
	require.NotContains(t, a.log.text.String(), gone.secret[len("whsec_"):])
	require.False(t, slices.ContainsFunc(gone.all(), func(got request) bool { return got.Type == "activity" }))
}
