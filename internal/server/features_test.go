package server_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/internal/server"
	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/views/api"
)

// counter is an extension that counts the log's events and serves the count. Its handler first calls before.
func counter(name string, before func(*topology.Context) error) server.Extension {
	counts := topology.NewTable(name, topology.Int64)
	count := func(ctx *topology.Context, id string, _ codecs.Event) error {
		counts.Set(ctx, id, 1)
		return before(ctx)
	}
	return server.Extension{
		Parts: []topology.Part{topology.Processor(name, topology.Persist(counts), topology.Input(ingest.Activities, count)), topology.Serve(counts)},
		Routes: func(a *api.API) error {
			view, err := counts.View(a.Host)
			a.Handle(get, "/"+name, func(w http.ResponseWriter, _ *http.Request) error {
				n := 0
				if err := view.Scan("", "", func(string, int64) bool { n++; return true }); err != nil {
					return err
				}
				return api.WriteJSON(w, http.StatusOK, n)
			})
			return err
		},
	}
}

func TestAFailingAndASlowProcessorTakeOnlyTheirOwnRoutesDown(t *testing.T) {
	o := options(t)
	s := start(t, o)
	s.Send(event(1, "reader", "follow", "a"), event(2, "a", "post", "p1"))
	s.Sync()
	require.NoError(t, s.Close())

	var mended atomic.Bool
	defer mended.Store(true)
	s = start(t, o,
		counter("held", func(*topology.Context) error {
			if !mended.Load() {
				return errors.New("not yet")
			}
			return nil
		}),
		counter("backfilling", func(ctx *topology.Context) error {
			for !mended.Load() && topology.Sleep(ctx.Context(), time.Millisecond) {
				continue
			}
			return ctx.Context().Err()
		}),
		counter("healthy", func(*topology.Context) error { return nil }),
	)
	answers := func(path string) func() bool {
		return func() bool {
			reply, err := s.Try(get, path, nil)
			return err == nil && reply.Status == http.StatusOK
		}
	}
	s.Expect(http.StatusOK, get, "/readyz", "")
	s.Expect(http.StatusOK, post, "/events?wait=own", `{"actorId":"a","verb":"post","objectId":"p2"}`)
	require.Equal(t, []string{"p2", "p1"}, s.objects("reader"))
	testenv.Await(t, "the healthy processor's route", answers("/healthy"))
	testenv.Await(t, "the routes of webhooks", answers("/webhooks"))
	require.Contains(t, s.Expect(http.StatusServiceUnavailable, get, "/held", "").Body, "the state of held is being restored")
	s.Expect(http.StatusServiceUnavailable, get, "/backfilling", "")
	require.Equal(t, []string{"held", "backfilling"}, s.status().Instances[0].Behind)

	mended.Store(true)
	for _, path := range []string{"/held", "/backfilling"} {
		testenv.Await(t, path+" to catch up without a sync", answers(path))
		require.Equal(t, "3\n", s.Expect(http.StatusOK, get, path, "").Body)
	}
}

func TestAFeatureThatIsLeftOutHasNoGroupsAndNoRoutes(t *testing.T) {
	o := options(t)
	o.Without = []string{"hot", "search", "recommendations", "webhooks"}
	s := start(t, o)
	words := event(2, "a", "post", "p1")
	words.Content = new("river")
	s.Send(event(1, "reader", "follow", "a"), words, event(3, "b", "like", "p1"), event(4, "c", "post", "suggested"))
	s.Sync()
	require.Equal(t, []string{"p1"}, s.objects("reader"))
	require.Zero(t, s.Indexed(t.Context(), "river"))
	s.requireClean()
	s.Expect(http.StatusOK, get, "/admin/explain?userId=reader&objectId=p1", "")
	require.NotRegexp(t, `(processor|sink) (hot|reco|webhook)`, s.Expect(http.StatusOK, get, "/admin/topology", "").Body)
	description := s.Expect(http.StatusOK, get, "/openapi.json", "").Body
	for _, path := range []string{"/feed/rank", "/search", "/feed/reco", "/webhooks"} {
		s.Expect(http.StatusNotFound, get, path, "")
		require.NotContains(t, description, `"`+path+`"`)
	}

	o.Without = []string{"hot"}
	s = s.restart(t, o)
	require.Equal(t, []string{words.ActivityID}, feedtest.IDs(s.Page("/search?q=river").Entries))
	require.NotEmpty(t, s.Page("/feed/reco?userId=reader").Entries)

	o.Without = nil
	s = s.restart(t, o)
	require.Equal(t, []string{words.ActivityID}, feedtest.IDs(s.Page("/feed/rank").Entries))

	require.Equal(t, 1, s.status().Generation, "features that come back need no rebuild")

	o.Without = []string{"recommendations"}
	o.Webhooks.Allow = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
	s = s.restart(t, o)
	testenv.Await(t, "the state of recommendations to be deleted", func() bool {
		status := s.status()
		return status.Generation == 2 && status.OldGenerations == nil
	})
	s.Sync()
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer receiver.Close()
	s.Expect(http.StatusCreated, post, "/webhooks", `{"url":"`+receiver.URL+`"}`)
	require.Zero(t, s.status().Building)
	require.NoError(t, s.Close())

	o.Without = []string{"webhooks"}
	_, err := server.Start(t.Context(), o, quiet(t))
	require.ErrorContains(t, err, "this namespace has had a webhook")

	o.Without = []string{"timelines"}
	_, err = server.Start(t.Context(), o, quiet(t))
	require.ErrorContains(t, err, "which are: hot, search, recommendations, webhooks")
}
