package server_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/internal/repair"
	"github.com/freshetfeed/freshet/internal/server"
	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app"
	"github.com/freshetfeed/freshet/topology/app/web"
)

func answer[T any](r running, method, path, body string) (value T) {
	r.T.Helper()
	require.NoError(r.T, json.Unmarshal([]byte(r.Expect(http.StatusOK, method, path, body).Body), &value))
	return value
}

// outcome returns the result of a long request.
func outcome[T any](r running, path, body string) T {
	r.T.Helper()
	lines := strings.Split(strings.TrimSpace(r.Expect(http.StatusOK, post, path, body).Body), "\n")
	var last web.Step[T]
	require.NoError(r.T, json.Unmarshal([]byte(lines[len(lines)-1]), &last))
	require.Empty(r.T, last.Error)
	return *last.Result
}

func (r running) status() app.Status { return answer[app.Status](r, get, "/admin/status", "") }

func (r running) awaitGeneration(generation int) {
	r.T.Helper()
	testenv.Await(r.T, fmt.Sprint("generation ", generation), func() bool {
		for _, in := range r.status().Instances {
			if in.Generation != generation || !in.Ready {
				return false
			}
		}
		return true
	})
}

func (r running) requireClean() {
	r.T.Helper()
	require.Empty(r.T, outcome[repair.Verdict](r, "/admin/verify", "").Differences)
	require.Empty(r.T, answer[app.Audit](r, post, "/admin/audit", "").Differences)
}

// surfaces returns all that a random history shows beside timelines.
func (r running) surfaces() (pages []string) {
	for _, path := range []string{"/feed/rank?limit=100", "/search?limit=100&q=%E6%A0%87%E7%AD%BE"} {
		var page struct{ Entries json.RawMessage }
		require.NoError(r.T, json.Unmarshal([]byte(r.Expect(http.StatusOK, get, path, "").Body), &page))
		require.Greater(r.T, len(page.Entries), 100, path)
		pages = append(pages, string(page.Entries))
	}
	return pages
}

func TestARebuildShowsNoWrongPageAndKeepsWhatCannotBeDerived(t *testing.T) {
	o := options(t)
	o.Hot.Anticheat, o.Redis = "off", testenv.Redis(t)
	s, history := start(t, o), feedtest.History(rand.New(rand.NewPCG(21, 0)), 700)
	s.Send(history...)
	s.Sync()
	s.RequireAll(history)
	s.warm(feedtest.Accounts...)
	rejected := s.Page("/feed/rank").Entries[0].ObjectID
	s.Expect(http.StatusOK, post, "/admin/reviews/"+rejected+"/reject", "")
	model, before, letters := feedtest.NewModel(history), s.surfaces(), answer[app.Letters](s, get, "/admin/dlq?processor=log", "").Total
	first, ranked := s.Page("/feed/timeline?userId=a&limit=2"), s.Page("/feed/rank?limit=2")

	require.Equal(t, 2, answer[app.Rebuild](s, post, "/admin/rebuild", "").Generation)
	require.Equal(t, 2, answer[app.Rebuild](s, post, "/admin/rebuild", "").Generation, "it joins the one that runs")
	// Each write must show at once, on whichever generation answers.
	var written []string
	for i, after := 0, 0; after < 5; i++ {
		e := event(i, "writer", "post", fmt.Sprint("w", i))
		body, _ := json.Marshal(e)
		s.Expect(http.StatusOK, post, "/events?wait="+[]string{"own", "true"}[i%2], string(body))
		written = append([]string{e.ObjectID}, written...)
		require.Equal(t, written, s.objects("writer"))
		s.RequireModel(model, 20, feedtest.Accounts[i%4])
		require.Equal(t, before, s.surfaces())
		if s.status().Instances[0].Generation == 2 {
			after++
		}
	}
	s.RequireAll(history)
	require.Equal(t, model.Timeline("a")[2:4], s.Page("/feed/timeline?userId=a&limit=2&cursor="+*first.Cursor).Entries)
	require.NotEmpty(t, s.Page("/feed/rank?limit=2&cursor="+*ranked.Cursor).Entries)
	require.Positive(t, letters)
	require.Equal(t, letters, answer[app.Letters](s, get, "/admin/dlq?processor=log", "").Total)
	s.requireClean()
	redis := testenv.RedisClient(t, o.Redis)
	testenv.Await(t, "the old generation to go", func() bool {
		generations, err := s.API().Host.(*topology.Runtime).Generations(t.Context())
		return err == nil && len(generations) == 1 && len(redis.Keys(t.Context(), o.Namespace+":g1:*").Val()) == 0
	})

	s.Expect(http.StatusOK, post, "/admin/rebuild", "")
	s = s.restart(t, o) // It goes on by itself.
	s.awaitGeneration(3)
	s.RequireModel(model, 20, feedtest.Accounts...)
}

func TestOneProcessorIsResetAndItsDeadLettersAreReplayed(t *testing.T) {
	var weight, refusals atomic.Int64
	weight.Store(1)
	refusals.Store(1)
	counts := topology.NewTable("counts", topology.Int64)
	s := start(t, options(t), server.Extension{Parts: []topology.Part{topology.Serve(counts),
		topology.Processor("counts", topology.Persist(counts), topology.Input(ingest.Activities, func(ctx *topology.Context, id string, e codecs.Event) error {
			if e.ActorID == "bad" && refusals.Load() > 0 {
				return topology.Permanent(errors.New("Not Yet"))
			}
			key := fmt.Sprint(id, " ", weight.Load())
			counts.Set(ctx, key, counts.Get(ctx, key)+1)
			return nil
		})),
	}})
	table := func() (rows []string) {
		s.Sync()
		for _, row := range answer[app.Rows](s, get, "/admin/tables/counts", "").Rows {
			rows = append(rows, row.Key+"="+row.Value)
		}
		return rows
	}
	s.Send(event(1, "a", "post", "p"), event(2, "bad", "post", "q"), event(3, "bad", "post", "r"), event(3, "b", "delete", "p"))
	require.Equal(t, []string{"a post p 1=1", "b delete p 1=1"}, table())
	list := func(filter string) app.Letters { return answer[app.Letters](s, get, "/admin/dlq?"+filter, "") }
	require.Equal(t, []int{3, 2, 2, 0}, []int{list("").Total, list("processor=counts").Total, list("cause=not+yet").Total, list("to=2001-01-01T00:00:00Z").Total})
	require.Contains(t, list("processor=counts").Letters[0].Text, "ActorID:bad")
	require.Len(t, answer[server.Trace](s, get, "/admin/trace?activityId=bad+post+q", "").Letters, 1)
	s.Expect(http.StatusBadRequest, post, "/admin/dlq/drop", "")
	s.Expect(http.StatusBadRequest, post, "/admin/dlq/drop?all=true&procesor=counts", "")

	settle := func(action string) int { return answer[app.Settled](s, post, "/admin/dlq/"+action, "").Settled }
	require.Equal(t, 2, settle("replay?processor=counts"))
	require.Equal(t, 2, list("processor=counts").Total, "they have failed again")
	refusals.Store(0)
	require.Equal(t, []int{2, 0, 1}, []int{settle("replay?processor=counts"), settle("replay?processor=counts"), settle("drop?all=true")})
	require.Zero(t, list("").Total)
	require.Equal(t, []string{"a post p 1=1", "b delete p 1=1", "bad post q 1=1", "bad post r 1=1"}, table())

	weight.Store(2)
	s.Expect(http.StatusOK, post, "/admin/rebuild", `{"processor":"counts"}`)
	require.Equal(t, []string{"a post p 2=1", "b delete p 2=1", "bad post q 2=1", "bad post r 2=1"}, table())
	require.Contains(t, s.Expect(http.StatusConflict, post, "/admin/rebuild", `{"processor":"posts"}`).Body, "posts feeds")
	require.Contains(t, s.Expect(http.StatusConflict, post, "/admin/rebuild", `{"processor":"log"}`).Body, "cannot be derived")

	s.Send(event(4, "b", "like", "p"))
	s.Sync()
	s.Expect(http.StatusOK, post, "/admin/rebuild", `{"processor":"totals"}`)
	testenv.Await(t, "totals to be read again", func() bool {
		reply, err := s.Try(get, "/posts/p", nil)
		require.NoError(t, err)
		require.True(t, reply.Status == http.StatusServiceUnavailable || strings.Contains(reply.Body, `"like":1,`), reply.Body)
		return reply.Status == http.StatusOK
	})
	s.requireClean()
}

func TestFeedsEqualTheModelWhileSettingsChange(t *testing.T) {
	s, history := start(t, options(t)), feedtest.History(rand.New(rand.NewPCG(22, 0)), 700)
	changes := []string{
		`{"push-limit":3}`, `{"pull-percent":50}`, `{"push-limit":null,"push-rate":"20"}`, `{"active-window":"1ms"}`,
		`{"pull-percent":100,"active-window":null}`, `{"pull-percent":0,"push-rate":0}`,
	}
	for round, change := range changes {
		var changing sync.WaitGroup
		var reply feedtest.Reply
		changing.Go(func() { reply, _ = s.Try(http.MethodPatch, "/admin/settings", strings.NewReader(change)) })
		end := len(history) * (round + 1) / len(changes)
		s.Send(history[len(history)*round/len(changes) : end]...)
		changing.Wait()
		require.Equal(t, http.StatusOK, reply.Status, reply.Body)
		s.Sync()
		s.RequireModel(feedtest.NewModel(history[:end]), 20, feedtest.Accounts...)
		s.warm(feedtest.Accounts...)
		s.RequireModel(feedtest.NewModel(history[:end]), 20, feedtest.Accounts...)
		switch cached := outcome[repair.Verdict](s, "/admin/verify", "").Cached; round {
		case 1:
			require.InDelta(t, len(feedtest.Accounts)/2, cached, 5)
		case 4:
			require.Zero(t, cached)
		case 5:
			require.Equal(t, len(feedtest.Accounts), cached)
		}
	}
	require.Equal(t, map[string]string{"pull-percent": "0", "push-rate": "0"}, answer[app.Settings](s, get, "/admin/settings", "").Overrides)
	for _, bad := range []string{`{"feed-cap":1}`, `{"pull-percent":101}`, `{"active-window":7}`} {
		s.Expect(http.StatusBadRequest, http.MethodPatch, "/admin/settings", bad)
	}
}

func TestTraceAndExplain(t *testing.T) {
	s := start(t, options(t))
	private := event(3, "a", "post", "secret")
	private.Visibility = "private"
	s.Send(event(0, "r", "follow", "a"), event(0, "r", "follow", "m"), event(1, "r", "mute", "m"), event(2, "a", "post", "p"), private,
		event(4, "m", "post", "muted"), event(5, "x", "post", "far"), event(6, "a", "share", "far"), event(7, "r", "like", "p"), event(8, "r", "unlike", "p"))
	s.Sync()
	s.warm("r")
	for id, want := range map[string]string{
		"p": `{true true ["a" wrote it, and the reader follows them it is in the reader's cached timeline]}`, "secret": "{false false [its visibility is private",
		"muted": `the reader mutes "m"`, "far": `{true true ["x" wrote it, and the reader does not follow them "a" shared it`, "none": "no post has this id",
	} {
		require.Contains(t, fmt.Sprint(answer[repair.Explanation](s, get, "/admin/explain?userId=r&objectId="+id, "")), want)
	}
	for id, want := range map[string]string{
		"a+post+p": "{search true indexed} {redis true of 2 readers looked at, 1 have it", "r+follow+a": "{graph true in force} {fanout true",
		"r+like+p": "{totals true a later event overrules it}", "none": "{log false it is not in the log",
	} {
		require.Contains(t, fmt.Sprint(answer[server.Trace](s, get, "/admin/trace?activityId="+id, "").Stages), want)
	}
	for _, g := range s.status().Instances[0].Groups {
		require.Equal(t, topology.Running, g.State, g.Group)
		if g.Group == "log" {
			require.Equal(t, []int64{10, 0}, []int64{g.Handled, g.Lag})
		}
	}
}

// While admission is held up, live events overtake views, but not one whose id they claim.
func TestLiveEventsOvertakeAFloodOfViews(t *testing.T) {
	gate := make(chan struct{})
	s := start(t, options(t), server.Extension{Parts: []topology.Part{
		topology.Processor("slow", topology.Input(ingest.Activities, func(_ *topology.Context, _ string, e codecs.Event) error {
			select {
			case <-gate:
			case <-time.After(map[codecs.Verb]time.Duration{codecs.View: time.Millisecond}[e.Verb]):
			}
			return nil
		})),
	}})
	flood := make([]feedtest.Event, 30_000)
	for i := range flood {
		flood[i] = event(2, fmt.Sprint("v", i), "view", "unseen")
	}
	rival := event(3, "a", "post", "rival")
	rival.ActivityID = flood[len(flood)-1].ActivityID
	s.Send(append(flood, rival)...)
	body, _ := json.Marshal(event(4, "a", "post", "live"))
	s.Expect(http.StatusOK, post, "/events?wait=own", string(body))
	require.Equal(t, []string{"live"}, s.objects("a"))
	trace := "/admin/trace?activityId=" + strings.ReplaceAll(rival.ActivityID, " ", "+")
	require.Equal(t, "it waits in the slow lane", answer[server.Trace](s, get, trace, "").Stages[0].Detail)

	close(gate)
	s.Sync()
	require.Equal(t, []string{"live"}, s.objects("a"))
	require.Contains(t, answer[server.Trace](s, get, trace, "").Stages[0].Detail, `view "unseen"`)
	require.Empty(t, answer[app.Audit](s, post, "/admin/audit", "").Differences)
}

func TestActivityStreamsCanBePosted(t *testing.T) {
	s := start(t, options(t))
	request, err := http.NewRequestWithContext(t.Context(), post, s.Server.URL+"/events?wait=own", strings.NewReader(
		`[{"type":"Create","id":"c","actor":"a","to":"as:Public","object":{"type":"Note","id":"n","content":"hi"}},{"type":"Arrive","actor":"a"}]`))
	require.NoError(t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + s.Server.Key}, "Content-Type": {"application/activity+json; charset=utf-8"}}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	var receipt map[string]int
	require.NoError(t, errors.Join(json.NewDecoder(response.Body).Decode(&receipt), response.Body.Close()))
	require.Equal(t, map[string]int{"accepted": 1, "skipped": 1}, receipt)
	require.Equal(t, []string{"n"}, s.objects("a"))
}
