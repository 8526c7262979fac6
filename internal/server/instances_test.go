package server_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/internal/server"
	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/topology/app"
)

func TestInstancesShareTheWork(t *testing.T) {
	o := options(t)
	o.Kafka, o.Redis, o.APIKey, o.Drain = testenv.Kafka(t), testenv.Redis(t), "shared", 500*time.Millisecond
	another := func(change func(*server.Options)) server.Options {
		other := o
		other.DataDir = t.TempDir()
		change(&other)
		return other
	}
	a, history := start(t, o), feedtest.History(rand.New(rand.NewPCG(31, 0)), 400)
	a.Send(history[:200]...)
	b := start(t, another(func(o *server.Options) {
		if o.Elasticsearch != "" {
			o.Roles = []string{"api"}
		}
	}))
	for cause, change := range map[string]func(*server.Options){
		"it uses another Redis": func(o *server.Options) { o.Redis = "" },
		"--feed-cap":            func(o *server.Options) { o.FeedCap = 7 },
		"hot lists":             func(o *server.Options) { o.Hot.HotHalfLife = time.Hour },
		"with one role":         func(o *server.Options) { o.Roles, o.Redis = []string{"api"}, "" },
	} {
		_, err := server.Start(t.Context(), another(change), quiet(t))
		require.ErrorContains(t, err, cause)
	}
	b.Send(history[200:]...)
	a.Sync()
	b.RequireAll(history)
	model := feedtest.NewModel(history)
	require.Equal(t, model.Timeline("a")[2:4], b.Page("/feed/timeline?userId=a&limit=2&cursor="+*a.Page("/feed/timeline?userId=a&limit=2").Cursor).Entries)
	b.Expect(http.StatusOK, http.MethodPatch, "/admin/settings", `{"push-limit":5}`)
	require.Equal(t, "5", answer[app.Settings](a, get, "/admin/settings", "").InForce["push-limit"])
	require.Equal(t, "log", answer[server.Trace](b, get, "/admin/trace?activityId="+history[0].ActivityID, "").Stages[0].Group)

	// A sync on one shows on the other, also while they change generations.
	b.Expect(http.StatusOK, post, "/admin/rebuild", "")
	var written []string
	for i, after := 0, 0; after < 4; i++ {
		writer, reader, e := []running{a, b}[i%2], []running{b, a}[i%2], event(i, "writer", "post", fmt.Sprint("w", i))
		body, _ := json.Marshal(e)
		writer.Expect(http.StatusOK, post, "/events?wait=own", string(body))
		written = append([]string{e.ObjectID}, written...)
		require.Equal(t, written, reader.objects("writer"))
		if all := a.status().Instances; len(all) == 2 && all[0].Generation+all[1].Generation == 4 {
			after++
		}
	}
	a.RequireModel(model, 20, feedtest.Accounts...)
	b.requireClean()

	var closing sync.WaitGroup
	var closeErr error
	closing.Go(func() { closeErr = b.Close() })
	testenv.Await(t, "b to drain", func() bool { reply, _ := b.Try(get, "/readyz", nil); return reply.Status != http.StatusOK })
	require.Equal(t, written, b.objects("writer"), "it serves until a balancer has noticed")
	closing.Wait()
	require.NoError(t, closeErr)
	a.Sync()
	require.Len(t, a.status().Instances, 1)
}
