package server_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/internal/repair"
	"github.com/freshetfeed/freshet/internal/server"
	"github.com/freshetfeed/freshet/internal/testenv"
)

func deleteTopics(t *testing.T, brokers []string, prefix string) {
	admin, err := sarama.NewClusterAdmin(brokers, nil)
	require.NoError(t, err)
	topics, err := admin.ListTopics()
	request := &sarama.DeleteTopicsRequest{Version: 3, Timeout: 10 * time.Second}
	for name := range topics {
		if strings.HasPrefix(name, prefix) {
			request.Topics = append(request.Topics, name)
		}
	}
	controller, controllerErr := admin.Controller()
	require.NoError(t, errors.Join(err, controllerErr))
	require.NotEmpty(t, request.Topics)
	_, err = controller.DeleteTopics(request)
	require.NoError(t, errors.Join(err, admin.Close()))
}

func TestAnythingButTheSourcesOfTruthCanBeLost(t *testing.T) {
	o := options(t)
	o.Kafka, o.Redis, o.Hot.Anticheat = testenv.Kafka(t), testenv.Redis(t), "off"
	s, history := start(t, o), feedtest.History(rand.New(rand.NewPCG(12, 0)), 500)
	s.Send(history...)
	s.Sync()
	s.Sync()
	first, before, model := s.Page("/feed/timeline?userId=a&limit=2"), s.surfaces(), feedtest.NewModel(history)
	whileStopped := func(lose func()) {
		require.NoError(t, s.Close())
		lose()
		s = start(t, o)
	}
	for name, lose := range map[string]func(){
		"Redis": func() { testenv.EmptyRedis(t, testenv.RedisClient(t, o.Redis), o.Namespace) },
		"the index": func() {
			if o.Elasticsearch == "" {
				whileStopped(func() { require.NoError(t, os.RemoveAll(filepath.Join(o.DataDir, "search"))) })
				return
			}
			testenv.DeleteIndices(t, o.Namespace)
			testenv.Await(t, "a new index", func() bool { reply, _ := s.Try(post, "/admin/sync", nil); return reply.Status == http.StatusOK })
		},
		"local state": func() {
			whileStopped(func() { require.NoError(t, os.RemoveAll(filepath.Join(o.DataDir, "state"))) })
		},
		"every derived topic": func() {
			generation := s.status().Generation
			deleteTopics(t, o.Kafka, o.Namespace+".g")
			s.awaitGeneration(generation + 1)
		},
	} {
		t.Log("losing", name)
		s.warm(feedtest.Accounts...)
		lose()
		s.Sync()
		s.RequireModel(model, 20, feedtest.Accounts...)
		require.Equal(t, before, s.surfaces())
		require.Equal(t, model.Timeline("a")[2:4], s.Page("/feed/timeline?userId=a&limit=2&cursor="+*first.Cursor).Entries)
	}
	require.NoError(t, s.Close())
	deleteTopics(t, o.Kafka, o.Namespace+".log-table")
	_, err := server.Start(t.Context(), o, quiet(t))
	require.ErrorContains(t, err, "log-table was deleted, and nothing can derive it again")
}

func TestVerifyAndReplayMendWhatWasRemovedByHand(t *testing.T) {
	o := options(t)
	o.Redis = testenv.Redis(t)
	s, redis, began := start(t, o), testenv.RedisClient(t, o.Redis), time.Now().Add(-time.Second)
	s.Send(event(0, "r", "follow", "a"))
	s.Sync()
	s.warm("r", "a")
	old, edit := event(1, "a", "post", "edited"), event(5, "a", "edit", "edited")
	old.Content, edit.Content = new("before"), new("after")
	s.Send(old, event(2, "a", "post", "deleted"), event(3, "a", "post", "kept"), event(4, "r", "like", "kept"))
	s.Sync()
	time.Sleep(5 * time.Millisecond) // Kafka's timestamps are milliseconds.
	window := fmt.Sprintf(`{"from":%q,"to":%q}`, began.Format(time.RFC3339Nano), time.Now().Format(time.RFC3339Nano))
	time.Sleep(5 * time.Millisecond)
	s.Send(edit, event(6, "a", "delete", "deleted"))
	s.Sync()
	s.Expect(http.StatusOK, post, "/admin/reconcile", "")
	s.requireClean()

	damage := func() {
		require.EqualValues(t, 1, redis.ZRem(t.Context(), o.Namespace+":g1:feed:{r}", "a post kept\x00kept").Val())
		require.EqualValues(t, 1, redis.ZRem(t.Context(), o.Namespace+":g1:rank:global", "\x00kept").Val())
		require.NoError(t, s.RemoveFromIndex(t.Context(), "edited", "deleted"))
		s.API().Feeds.Reread()
		s.Sync() // The instance now keeps the damaged page.
		require.Equal(t, []string{"edited"}, s.objects("r"))
	}
	requireMended := func() {
		s.Sync()
		require.Equal(t, []string{"kept", "edited"}, s.objects("r"))
		require.Len(t, s.Page("/search?q=after").Entries, 1)
		require.Len(t, s.Page("/feed/rank").Entries, 1)
		require.Equal(t, 2, s.Indexed(t.Context()))
		require.Zero(t, s.Indexed(t.Context(), "before"))
		s.requireClean()
	}
	damage()
	require.Equal(t, repair.Replayed{Documents: 3, Entries: 6}, outcome[repair.Replayed](s, "/admin/replay", window))
	requireMended()

	damage()
	want := []string{`the index lacks "a post edited"`, `the cached timeline of "r" lacks "a post kept"`, `the hot list "" in Redis lacks or misplaces "\x00kept"`}
	require.Equal(t, want, outcome[repair.Verdict](s, "/admin/verify", `{"sample":100}`).Differences)
	require.Equal(t, want, outcome[repair.Verdict](s, "/admin/verify", `{"repair":true}`).Differences)
	requireMended()
	s.Expect(http.StatusBadRequest, post, "/admin/replay", strings.Replace(window, "}", `,"into":["webhooks"]}`, 1))
}

func TestASnapshotOrEvictionLeavesNoHole(t *testing.T) {
	o := options(t)
	redis := testenv.StartRedis(t)
	o.Redis = redis.URL
	s, history := start(t, o), feedtest.History(rand.New(rand.NewPCG(23, 0)), 600)
	for i, fault := range []func(){
		func() { redis.Do("save") },
		func() { redis.Kill(); redis.Restart() },
		func() {
			redis.Do("config", "set", "maxmemory-policy", "allkeys-random")
			redis.Do("config", "set", "maxmemory", "1")
			testenv.Await(t, "eviction", func() bool { return redis.Client.DBSize(t.Context()).Val() == 0 })
			redis.Do("config", "set", "maxmemory", "0")
		},
	} {
		s.Send(history[i*150 : (i+1)*150]...)
		s.Sync()
		s.warm(feedtest.Accounts...)
		fault()
		s.Sync()
		s.RequireModel(feedtest.NewModel(history[:(i+1)*150]), 20, feedtest.Accounts...)
	}
}

func TestWithSearchDownWarmReadersAreServed(t *testing.T) {
	o := options(t)
	if o.Elasticsearch == "" {
		t.Skip("the embedded index cannot be down")
	}
	proxy := testenv.NewProxy(t, o.Elasticsearch)
	o.Elasticsearch = proxy.URL
	s := start(t, o)
	s.Send(event(0, "warm", "follow", "a"), event(0, "cold", "follow", "a"), event(1, "a", "post", "p"))
	s.Sync()
	s.warm("warm")
	proxy.SetDown(true)
	for range 10 { // The breaker opens on the way.
		require.Equal(t, []string{"p"}, s.objects("warm"))
		require.NotEmpty(t, s.Expect(http.StatusServiceUnavailable, get, "/feed/timeline?userId=cold", "").Header.Get("Retry-After"))
	}
	proxy.SetDown(false)
	s.Sync()
	require.Equal(t, []string{"p"}, s.objects("cold"))
}
