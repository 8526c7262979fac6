package recommend_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet"
	"github.com/freshetfeed/freshet/freshettest"
	"github.com/freshetfeed/freshet/views/api"
	"github.com/freshetfeed/freshet/views/recommend"
)

type entry struct {
	ActorID, ObjectID string
	Score             float64
	Reasons           []string
}

type world struct {
	*freshettest.App
	t *testing.T
}

// start returns a feed with 30 posts that nobody cares for.
func start(t *testing.T, extensions ...freshet.Extension) world {
	t.Parallel()
	w := world{freshettest.Start(t, extensions...), t}
	w.do(times(30, "stranger# post z#")...)
	return w
}

var noon = time.Now().UTC().Add(-time.Hour).Format(time.RFC3339)

// do sends events that are spelt "actor verb object [more JSON members]". Posts have one time, and the rest follow.
func (w world) do(lines ...string) {
	w.t.Helper()
	events := make([]string, len(lines))
	for i, line := range lines {
		words := append(strings.SplitN(line, " ", 4), `"meta":{}`)
		if words[1] == "post" {
			words[3] += fmt.Sprintf(`,"activityId":%q,"publishAt":%q`, words[2], noon)
		}
		events[i] = fmt.Sprintf(`{"actorId":%q,"verb":%q,"objectId":%q,%s}`, words[0], words[1], words[2], words[3])
	}
	w.Send(events...)
}

func times(n int, patterns ...string) (lines []string) {
	for _, pattern := range patterns {
		for i := range n {
			lines = append(lines, strings.ReplaceAll(pattern, "#", fmt.Sprint(i)))
		}
	}
	return lines
}

func (w world) page(reader string) []entry {
	w.t.Helper()
	var page struct{ Entries []entry }
	require.NoError(w.t, json.Unmarshal([]byte(w.Get("/feed/reco?limit=100&userId="+reader)), &page))
	for _, e := range page.Entries {
		require.NotEmpty(w.t, e.Reasons)
	}
	return page.Entries
}

func (w world) ids(reader string) (ids []string) {
	for _, e := range w.page(reader) {
		ids = append(ids, e.ObjectID)
	}
	return ids
}

func TestOneEventChangesANewReadersListThroughEachSource(t *testing.T) {
	for source, story := range map[string][]string{
		"followed":             {"ann post a", "me follow ann"},
		"followed-by-followed": {"ann post a", "bob follow ann", "me follow bob"},
		"liked-together":       {"ann post a", "bob post b", "cy post c", "fan like a", "fan like b", "x like c", "y like c", "me like b"},
		"similar-creators":     {"ann post a", "ann post a2", "bob post b", "fan like a2", "fan like b", "me view a2", "me like b"},
		"similar-text":         {`ann post a "content":"Sourdough needs time"`, `cy post c "content":"The cat needs"`, `bob post b "content":"The rye","tags":["sourdough"]`, "me like b"},
		"similar-embedding":    {`ann post a "embedding":[1,2,0]`, `cy post c "embedding":[0,1,3]`, `di post d "embedding":[1,2]`, `bob post b "embedding":[2,3,0]`, "me like b"},
		"hot":                  {"ann post a", "fan like a"},
	} {
		t.Run(source, func(t *testing.T) {
			w := start(t)
			w.do(story[:len(story)-1]...)
			require.NotEqual(t, "a", w.ids("me")[0])
			w.do(story[len(story)-1])
			first := w.page("me")[0]
			require.Equal(t, "a", first.ObjectID)
			require.Contains(t, first.Reasons, source)
		})
	}
}

func TestTwoGroupsGetDifferentLists(t *testing.T) {
	w := start(t)
	for _, kind := range []string{"cat", "dog"} {
		w.do(times(6, kind+"-author# post "+kind+"#")...)
		for fan := range 4 {
			w.do(times(6, fmt.Sprint(kind, "-fan", fan, " like ", kind, "#"))...)
		}
		w.do(kind + "-reader like " + kind + "5")
	}
	require.NoError(t, w.Restart())
	require.ElementsMatch(t, times(5, "cat#"), w.ids("cat-reader")[:5])
	require.ElementsMatch(t, times(5, "dog#"), w.ids("dog-reader")[:5])
}

func TestSimilarTextFollowsEdits(t *testing.T) {
	w := start(t)
	w.do(`ann post a "content":"量子计算入门"`, `cy post c "content":"gardening"`, `bob post b "content":"学习量子力学"`, "me like b")
	require.Equal(t, "a", w.ids("me")[0])
	w.do(`ann edit a "content":"gardening"`, `cy edit c "content":"量子"`)
	require.Equal(t, "c", w.ids("me")[0])
	require.NotEqual(t, "a", w.ids("me")[1])
}

func TestNoAuthorDominatesAPage(t *testing.T) {
	w := start(t)
	w.do(append(times(60, "loud post l#"), "me follow loud")...)
	page := w.page("me")
	require.Len(t, page, 90)
	for from := range 25 {
		others := slices.DeleteFunc(slices.Clone(page[from:from+10]), func(e entry) bool { return e.ActorID == "loud" })
		require.Len(t, others, 8)
	}
}

func TestAPostThatDrivesReadersAwayRanksLower(t *testing.T) {
	w := start(t)
	w.do("ann post mild", "ann post rude", "me follow ann", "late mute ann", "late view mild", "other view rude")
	require.Equal(t, []string{"rude", "mild"}, w.ids("me")[:2])
	w.do("x view rude", "x block ann")
	require.Equal(t, []string{"mild", "rude"}, w.ids("me")[:2])
	w.do("x unblock ann")
	require.Equal(t, []string{"rude", "mild"}, w.ids("me")[:2])
	w.do(`y mute ann`, fmt.Sprintf(`y view rude "publishAt":%q`, noon)) // The view is heard of last.
	require.Equal(t, []string{"mild", "rude"}, w.ids("me")[:2])
}

func TestAFrozenPostIsLeftOut(t *testing.T) {
	w := start(t)
	w.do("ann post a", "me follow ann", "fan like a")
	require.Contains(t, w.ids("me"), "a")
	require.Equal(t, 200, w.Call("POST", "/admin/reviews/a/reject", "").Code)
	require.NotContains(t, w.ids("me"), "a")
}

func TestAnExtensionAddsASource(t *testing.T) {
	sequels := recommend.Source{Name: "x-sequels", Weight: 2, Recall: func(_ context.Context, r *recommend.Reader, offer recommend.Offer) error {
		liked, err := r.Liked()
		for _, id := range liked {
			offer(id+"-2", 1)
		}
		return err
	}}
	w := start(t, freshet.Extension{Routes: func(app *api.API) error {
		require.ErrorContains(t, app.AddRecallSource(recommend.Source{Name: "hot"}), `begin with "x-"`)
		require.ErrorContains(t, app.AddRecallSource(recommend.Source{Name: "x-empty"}), "needs a Recall")
		require.NoError(t, app.AddRecallSource(sequels))
		require.ErrorContains(t, app.AddRecallSource(sequels), "two recall sources")
		return app.AddRecallSource(recommend.Source{Name: "x-down", Weight: 1, Recall: func(context.Context, *recommend.Reader, recommend.Offer) error {
			return errors.New("down")
		}})
	}})
	w.do("ann post a", "bob post a-2", "cy post c", `di post c-2 "visibility":"private"`, "me like a", "me like c", "me like z1")
	first := w.page("me")[0]
	require.Equal(t, "a-2", first.ObjectID)
	require.Contains(t, first.Reasons, "x-sequels")
	require.NotContains(t, w.ids("me"), "c-2")
}
