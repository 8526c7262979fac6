package hot_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/server"
	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/processors/hot"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/views/rank"
)

const day = 24 * time.Hour

// noon is when the tests' stories end. It is long past, so nothing can depend on the wall clock.
var noon = time.Date(2020, 6, 15, 12, 0, 0, 0, time.UTC)

type app struct {
	*testing.T
	server *server.Server
	driver *topology.Driver
}

func options(t *testing.T, anticheat string) server.Options {
	o := server.Defaults()
	o.Listen, o.DataDir, o.Namespace, o.Hot.Anticheat = "127.0.0.1:0", t.TempDir(), testenv.Namespace(t), anticheat
	o.Kafka, o.Redis, o.Elasticsearch = testenv.RealKafka(), testenv.RealRedis(), testenv.RealSearch()
	return o
}

func start(t *testing.T, o server.Options) app {
	s, err := server.Start(testenv.Context(t), o, slog.New(slog.NewTextHandler(t.Output(), nil)))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	a := app{T: t, server: s}
	a.send()
	return a
}

func drive(t *testing.T, o server.Options) app {
	s, driver, err := server.Drive(t.Context(), o, slog.New(slog.NewTextHandler(t.Output(), nil)))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return app{t, s, driver}
}

func (a app) call(status int, method, path, body string) []byte {
	a.Helper()
	request, reply := httptest.NewRequestWithContext(testenv.Context(a), method, path, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+a.server.Key)
	a.server.ServeHTTP(reply, request)
	require.Equal(a, status, reply.Code, "%s %s: %s", method, path, reply.Body)
	return reply.Body.Bytes()
}

func ask[T any](a app, method, path string) (answer T) {
	a.Helper()
	require.NoError(a, json.Unmarshal(a.call(http.StatusOK, method, path, ""), &answer))
	return answer
}

func (a app) post(events ...codecs.Event) {
	a.Helper()
	for batch := range slices.Chunk(events, 2000) {
		var body []byte
		for _, e := range batch {
			body = append(e.AppendJSON(body), '\n')
		}
		a.call(http.StatusAccepted, http.MethodPost, "/events", string(body))
	}
}

func (a app) send(events ...codecs.Event) {
	a.Helper()
	a.post(events...)
	a.call(http.StatusOK, http.MethodPost, "/admin/sync", "")
}

type entry struct {
	ObjectID string
	HotScore float64
	Counts   hot.Counts
}

type page struct {
	Entries, Suggested []entry
	Cursor             string
}

func (a app) page(path string) page {
	a.Helper()
	return ask[page](a, http.MethodGet, path)
}

// rest pages through a feed from a cursor on. The path must have a query.
func (a app) rest(path, cursor string) (all []entry) {
	a.Helper()
	for {
		p := a.page(path + "&cursor=" + cursor)
		all, cursor = append(all, p.Entries...), p.Cursor
		if cursor == "" {
			return all
		}
	}
}

func (a app) rank(scope string) []entry { return a.rest("/feed/rank?limit=100&scope="+scope, "") }

func (a app) reconcile() (outcome struct {
	hot.Report
	Period string
}) {
	a.Helper()
	require.NoError(a, json.Unmarshal(a.call(http.StatusOK, http.MethodPost, "/admin/reconcile", ""), &outcome))
	return outcome
}

type review struct {
	Post     entry
	Suspects int
}

func (a app) reviews(state string) (posts []string) {
	a.Helper()
	for _, r := range ask[struct{ Reviews []review }](a, http.MethodGet, "/admin/reviews?limit=10000&state="+state).Reviews {
		posts = append(posts, r.Post.ObjectID)
	}
	return posts
}

func ids(entries []entry) (all []string) {
	for _, e := range entries {
		all = append(all, e.ObjectID)
	}
	return all
}

func event(at time.Time, actor string, verb codecs.Verb, object string) codecs.Event {
	id := fmt.Sprint(actor, " ", verb, " ", object, " ", at.UnixMicro())
	return codecs.Event{ActivityID: id, ActorID: actor, Verb: verb, ObjectID: object, PublishAt: codecs.TimeOf(at), Given: codecs.HasPublishAt}
}

// liked returns a post with likes from the first n fans.
func liked(at time.Time, author, id string, n int) []codecs.Event {
	events := []codecs.Event{event(at, author, codecs.Post, id)}
	for i := range n {
		events = append(events, event(at, fmt.Sprint("fan", i), codecs.Like, id))
	}
	return events
}

// batch is the hot list without anti-cheat as a plain query. Of two posts with one id, the earlier in events stands.
func batch(events []codecs.Event, o rank.Flags, scope string) (list []entry) {
	posts, clock := map[string]codecs.Event{}, codecs.Undated
	for _, e := range events {
		if _, claimed := posts[e.ObjectID]; e.Verb == codecs.Post && !claimed {
			posts[e.ObjectID] = e
		}
		if slices.Contains([]codecs.Verb{codecs.Post, codecs.Like, codecs.Comment, codecs.Share, codecs.View}, e.Verb) {
			clock = max(clock, e.PublishAt)
		}
	}
	accounts := map[[2]string]map[string]bool{}
	for _, e := range slices.SortedFunc(slices.Values(events), func(a, b codecs.Event) int {
		return cmp.Or(cmp.Compare(a.PublishAt, b.PublishAt), cmp.Compare(len(a.Verb), len(b.Verb)), cmp.Compare(a.ActivityID, b.ActivityID))
	}) {
		post, key := posts[e.ObjectID], [2]string{e.ObjectID, string(e.Verb.Base())}
		switch {
		case e.ActorID == post.ActorID && e.Verb == codecs.Delete:
			delete(posts, e.ObjectID)
		case e.ActorID == post.ActorID && e.Verb == codecs.Edit:
			post.Visibility = e.Visibility
			posts[e.ObjectID] = post
		case e.ActorID == post.ActorID:
		case e.Verb.Undoes():
			delete(accounts[key], e.ActorID)
		case accounts[key] == nil:
			accounts[key] = map[string]bool{e.ActorID: true}
		default:
			accounts[key][e.ActorID] = true
		}
	}
	for id, post := range posts {
		count := func(verb string) int { return len(accounts[[2]string{id, verb}]) }
		n, w, age := hot.Counts{Like: count("like"), Comment: count("comment"), Share: count("share"), UV: count("view")}, o.HotWeights, clock.Time().Sub(post.PublishAt.Time())
		e := w[0]*float64(n.Like) + w[1]*float64(n.Comment) + w[2]*float64(n.Share) + w[3]*float64(n.UV)
		if e > 0 && age <= o.HotWindow && post.Visibility == codecs.Public && (scope == "" || scope == post.Scope) {
			list = append(list, entry{id, e * math.Pow(2, -age.Hours()/o.HotHalfLife.Hours()), n})
		}
	}
	slices.SortFunc(list, func(a, b entry) int {
		return cmp.Or(cmp.Compare(b.HotScore, a.HotScore), posts[a.ObjectID].Ref().Compare(posts[b.ObjectID].Ref()))
	})
	return list[:min(len(list), 1000)]
}

func requireList(t *testing.T, want, got []entry) {
	t.Helper()
	require.NotEmpty(t, want)
	require.Equal(t, ids(want), ids(got))
	for i := range want {
		require.Equal(t, want[i].Counts, got[i].Counts, want[i].ObjectID)
		require.InEpsilon(t, want[i].HotScore, got[i].HotScore, 1e-9, want[i].ObjectID)
	}
}
