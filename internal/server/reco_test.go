package server_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/internal/server"
	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/processors/reco"
	"github.com/freshetfeed/freshet/views/recommend"
)

type recoPage struct {
	Entries []feedtest.Event
	Cursor  string
	Variant string
}

func (r running) recoPage(reader, cursor string, limit int) (page recoPage, ids []string) {
	r.T.Helper()
	path := fmt.Sprintf("/feed/reco?userId=%s&cursor=%s&limit=%d", url.QueryEscape(reader), cursor, limit)
	require.NoError(r.T, json.Unmarshal([]byte(r.Expect(http.StatusOK, http.MethodGet, path, "").Body), &page))
	for _, e := range page.Entries {
		ids = append(ids, e.ObjectID)
	}
	return page, ids
}

func (r running) recommended(reader, cursor string) (all []string) {
	r.T.Helper()
	for {
		page, ids := r.recoPage(reader, cursor, 7)
		if all, cursor = append(all, ids...), page.Cursor; cursor == "" {
			return all
		}
		require.Len(r.T, ids, 7)
	}
}

func TestRecommendationsKeepTheirFilter(t *testing.T) {
	o := options(t)
	o.Hot.Anticheat = "off"
	random := rand.New(rand.NewPCG(5, 5))
	history := feedtest.History(random, 600)
	for i, e := range slices.Clone(history) { // More engagement, and its undoing, than a history has of itself.
		for n := 0; e.Verb == "post" && n < 4; n++ {
			verb := []string{"like", "like", "unlike", "view", "comment", "share", "unshare"}[random.IntN(7)]
			history = append(history, feedtest.Event{
				ActivityID: fmt.Sprint("more ", i, " ", n), ActorID: feedtest.Accounts[random.IntN(5)], Verb: verb, ObjectID: e.ObjectID, PublishAt: e.PublishAt,
			})
		}
	}
	random.Shuffle(len(history), func(i, j int) { history[i], history[j] = history[j], history[i] })
	model, r, shown := feedtest.NewModel(history), start(t, o), 0
	r.Send(history...)
	r.Sync()

	latest, ids := map[[3]string]feedtest.Event{}, map[string]bool{}
	for _, e := range history {
		base := map[string]string{"like": "like", "unlike": "like", "share": "share", "unshare": "share", "view": "view", "comment": "comment", "erase": "erase"}[e.Verb]
		key := [3]string{e.ActorID, base, e.ObjectID}
		if base == "erase" {
			key[2] = ""
		}
		old, found := latest[key]
		if !ids[e.ActivityID] && (!found || e.PublishAt.After(old.PublishAt) || e.PublishAt.Equal(old.PublishAt) && e.Verb != base) {
			latest[key] = e
		}
		ids[e.ActivityID] = true
	}
	for _, reader := range feedtest.Accounts {
		if _, erased := latest[[3]string{reader, "erase", ""}]; erased {
			continue
		}
		allowed, public := map[string]bool{}, []string{}
		for _, author := range feedtest.Accounts {
			stranger := feedtest.IDs(model.Profile(author, ""))
			for _, post := range model.Profile(author, reader) {
				seen := slices.ContainsFunc([]string{"like", "share", "view", "comment"}, func(verb string) bool {
					return latest[[3]string{reader, verb, post.ObjectID}].Verb == verb
				})
				if post.Verb != "post" || post.Visibility == "unlisted" || seen || author == reader || mutes(history, reader, author) {
					continue
				}
				if allowed[post.ObjectID] = true; slices.Contains(stranger, post.ActivityID) {
					public = append(public, post.ObjectID)
				}
			}
		}
		got := r.recommended(reader, "")
		require.Subset(t, got, public, "the world is small enough for %s to be offered every public post", reader)
		for _, id := range got {
			require.True(t, allowed[id], "%s was recommended %s wrongly, or twice", reader, id)
			allowed[id], shown = false, shown+1
		}
	}
	require.Greater(t, shown, 100)
}

// mutes is needed because a profile ignores a mute.
func mutes(history []feedtest.Event, reader, author string) bool {
	var last feedtest.Event
	ids := map[string]bool{}
	for _, e := range history {
		if !ids[e.ActivityID] && e.ActorID == reader && e.ObjectID == author && (e.Verb == "mute" || e.Verb == "unmute") &&
			(e.PublishAt.After(last.PublishAt) || e.PublishAt.Equal(last.PublishAt) && e.Verb == "unmute") {
			last = e
		}
		ids[e.ActivityID] = true
	}
	return last.Verb == "mute"
}

func TestRecommendationsArePagedInAFrozenOrderOnAnyInstance(t *testing.T) {
	o := options(t)
	o.Kafka, o.Redis = testenv.Kafka(t), testenv.Redis(t)
	first := start(t, o)
	for i := range 30 {
		first.Send(event(i, fmt.Sprint("author ", i), "post", fmt.Sprint(i)))
	}
	first.Sync()
	order := first.recommended("reader", "")
	require.Len(t, order, 30)
	page, _ := first.recoPage("reader", "", 7)

	first.Send(event(40, "author "+order[10], "delete", order[10]), event(41, "reader", "block", "author "+order[11]),
		event(42, "reader", "view", order[12]), event(43, "reader", "follow", "author "+order[29]), event(44, "newcomer", "post", "new"))
	first.Sync()
	require.NoError(t, first.Close())
	o.DataDir = t.TempDir()
	second := start(t, o)
	require.Equal(t, slices.Concat(order[7:10], order[13:]), second.recommended("reader", page.Cursor))
	require.Equal(t, order[29], second.recommended("reader", "")[0])

	second.Expect(http.StatusBadRequest, http.MethodGet, "/feed/reco?userId=other&cursor="+page.Cursor, "")
	second.Expect(http.StatusBadRequest, http.MethodGet, "/feed/reco", "")
}

func TestAnExperimentCountsEngagementByVariant(t *testing.T) {
	o := options(t)
	o.Hot.Anticheat, o.Reco.RecoWeights = "off", map[string]float64{"followed": 0}
	o.Reco.RecoVariants = `[{"name":"old","share":1},{"name":"new","share":3,"weights":{"followed":1}}]`
	r := start(t, o)
	events := []feedtest.Event{event(0, "friend", "post", "friend's"), event(1, "a", "post", "second"), event(2, "b", "post", "newest")}
	for i := range 80 {
		events = append(events, event(3, fmt.Sprint(i), "follow", "friend"))
	}
	r.Send(events...)
	r.Sync()
	readers := map[string][]string{}
	for i := range 80 {
		page, ids := r.recoPage(fmt.Sprint(i), "", 2)
		again, _ := r.recoPage(fmt.Sprint(i), "", 2)
		require.Equal(t, page.Variant, again.Variant)
		require.Equal(t, map[string]string{"old": "newest", "new": "friend's"}[page.Variant], ids[0])
		readers[page.Variant] = append(readers[page.Variant], fmt.Sprint(i))
	}
	require.InDelta(t, 60, len(readers["new"]), 10)
	for i := range 80 { // Readers of the old variant were not shown it.
		r.Send(event(4, fmt.Sprint(i), "like", "friend's"), event(5, fmt.Sprint(i), "share", "friend's"))
	}
	results := func() []recommend.Result {
		var reply struct{ Variants []recommend.Result }
		r.Sync()
		require.NoError(t, json.Unmarshal([]byte(r.Expect(http.StatusOK, http.MethodGet, "/admin/experiments", "").Body), &reply))
		return reply.Variants
	}
	got := results()
	for i, name := range []string{"old", "new"} {
		n := int64(len(readers[name]))
		require.Equal(t, []int64{n, 2 * n, int64(i) * n}, []int64{got[i].Readers, got[i].Exposures, got[i].Engagements}, name)
	}
	require.Less(t, got[0].ConfidenceInterval[1], got[1].ConfidenceInterval[0])
	logged := 0
	for _, err := range reco.Exposures.Read(t.Context(), r.API().Host) {
		require.NoError(t, err)
		logged++
	}
	require.Equal(t, 160, logged)

	r.Send(feedtest.Event{ActorID: readers["new"][0], Verb: "erase"})
	require.Equal(t, got[1].Engagements-1, results()[1].Engagements)
}

func TestWrongRecommendationSettingsAreRefusedByName(t *testing.T) {
	o := options(t)
	for cause, settings := range map[string]recommend.Flags{
		`no weight named "frshness"`:     {RecoWeights: map[string]float64{"frshness": 1}},
		"the weight hot must be":         {RecoWeights: map[string]float64{"hot": -1}},
		"--reco-variants":                {RecoVariants: "a,b"},
		"shares":                         {RecoVariants: `[{"name":"a","shares":1}]`},
		"two variants named a":           {RecoVariants: `[{"name":"a","share":1},{"name":"a","share":1}]`},
		"cannot name a variant":          {RecoVariants: `[{"share":1}]`},
		"some variant needs a share":     {RecoVariants: `[{"name":"a"}]`},
		"the share of variant a must be": {RecoVariants: `[{"name":"a","share":-1}]`},
	} {
		o.Reco = settings
		_, err := server.Start(t.Context(), o, slog.Default())
		require.ErrorContains(t, err, cause)
	}
}
