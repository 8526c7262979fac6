package server_test

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/internal/server"
	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/topology/app/command"
)

// options are those of a new installation, on the real services if there are any.
func options(t *testing.T) server.Options {
	t.Parallel()
	o := server.Defaults()
	o.Listen, o.DataDir, o.Namespace = "127.0.0.1:0", t.TempDir(), testenv.Namespace(t)
	o.Kafka, o.Redis, o.Elasticsearch = testenv.RealKafka(), testenv.RealRedis(), testenv.RealSearch()
	return o
}

func quiet(t *testing.T) *slog.Logger { return slog.New(slog.NewTextHandler(t.Output(), nil)) }

type running struct {
	feedtest.Client
	*server.Server
}

func start(t *testing.T, o server.Options, extensions ...server.Extension) running {
	t.Helper()
	ctx := testenv.Context(t)
	s, err := server.Start(ctx, o, quiet(t), extensions...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	select {
	case <-s.Ready:
	case <-ctx.Done():
		t.Fatal("the server never became ready")
	}
	return running{feedtest.Client{T: t, URL: s.URL, Key: s.Key}, s}
}

func (r running) warm(readers ...string) {
	r.T.Helper()
	require.NoError(r.T, r.API().Feeds.Warm(testenv.Context(r.T), readers...))
}

func (r running) restart(t *testing.T, o server.Options) running {
	t.Helper()
	require.NoError(t, r.Close())
	return start(t, o)
}

var epoch = time.Now().UTC().Truncate(time.Second).Add(-time.Hour)

func event(second int, actor, verb, object string) feedtest.Event {
	return feedtest.Event{
		ActivityID: fmt.Sprint(actor, " ", verb, " ", object), ActorID: actor, Verb: verb, ObjectID: object, PublishAt: epoch.Add(time.Duration(second) * time.Second),
	}
}

func (r running) objects(reader string) (ids []string) {
	r.T.Helper()
	for _, e := range r.Timeline(reader, 20) {
		ids = append(ids, e.ObjectID)
	}
	return ids
}

// One history must give one answer under every configuration, through restarts, and while caches fill beside it.
func TestFeedsEqualTheModel(t *testing.T) {
	for seed, c := range []struct{ partitions, feedCap, pushLimit int }{{4, 1000, 10_000}, {1, 1, 10_000}, {3, 5, 4}, {2, 30, 0}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			o := options(t)
			o.Partitions, o.FeedCap, o.PushLimit = int32(c.partitions), c.feedCap, c.pushLimit
			s, random := start(t, o), rand.New(rand.NewPCG(uint64(seed), 0))
			history := feedtest.History(random, 900)
			for round := range 6 {
				var filling sync.WaitGroup
				var fillErr error
				filling.Go(func() { fillErr = s.API().Feeds.Warm(t.Context(), feedtest.Accounts[round:]...) })
				end := len(history) * (round + 1) / 6
				for batch := range slices.Chunk(history[len(history)*round/6:end], 15) {
					s.Send(batch...)
				}
				filling.Wait()
				require.NoError(t, fillErr)
				if round == 2 {
					s = s.restart(t, o)
				}
				s.Sync()
				model := feedtest.NewModel(history[:end])
				s.RequireModel(model, []int{3, 20, 100}[round%3], feedtest.Accounts...)
				s.warm(feedtest.Accounts...)
				s.RequireModel(model, 7, feedtest.Accounts...)
			}
			s.RequireAll(history)
		})
	}
}

func TestAColdReadRefillsTheCacheAndLosingItChangesNothing(t *testing.T) {
	o := options(t)
	o.Redis = testenv.Redis(t)
	s, redis := start(t, o), testenv.RedisClient(t, o.Redis)
	s.Send(event(-1e6, "r", "follow", "a"), event(1, "a", "post", "p1"))
	s.Sync()
	key := o.Namespace + ":g1:feed:{r}"
	filled := func() bool { return redis.ZCount(t.Context(), key, "+inf", "+inf").Val() == 1 }
	require.Equal(t, []string{"p1"}, s.objects("r"))
	require.Eventually(t, filled, time.Minute, 10*time.Millisecond)

	require.Positive(t, testenv.EmptyRedis(t, redis, o.Namespace))
	s.Send(event(2, "a", "post", "p2")) // Its push creates the key again, without p1.
	s.Sync()
	require.Equal(t, []string{"p2", "p1"}, s.objects("r"))
	require.Eventually(t, filled, time.Minute, 10*time.Millisecond)

	// Now the page must come from the cache: an entry that is taken out of it by hand is missed.
	require.EqualValues(t, 1, redis.ZRem(t.Context(), key, "a post p1\x00p1").Val())
	s.API().Feeds.Reread()
	require.Equal(t, []string{"p2"}, s.objects("r"))
}

func TestACacheThatWasOutOfUseIsNotTrusted(t *testing.T) {
	o := options(t)
	o.Redis = testenv.Redis(t)
	s := start(t, o)
	s.Send(event(0, "r", "follow", "a"))
	s.Sync()
	s.warm("r")

	without := o
	without.Redis = ""
	s = s.restart(t, without)
	s.Send(event(1, "a", "post", "p1"))
	s.Sync()
	require.Equal(t, []string{"p1"}, s.restart(t, o).objects("r"))
}

// The inbox has expired, so the log alone must give the same feeds and still know its ids.
func TestANewGenerationGivesTheSameFeeds(t *testing.T) {
	o := options(t)
	o.Kafka = testenv.Kafka(t)
	s, history := start(t, o), feedtest.History(rand.New(rand.NewPCG(11, 0)), 900)
	s.Send(history...)
	s.Sync()
	s.RequireAll(history)
	admin, err := sarama.NewClusterAdmin(o.Kafka, nil)
	require.NoError(t, err)
	require.NoError(t, errors.Join(admin.DeleteRecords(o.Namespace+".events", map[int32]int64{0: -1}), admin.Close()))

	o.Generation = 2
	s = s.restart(t, o)
	slices.Reverse(history)
	s.Send(history...) // Now every loser of an id comes first.
	slices.Reverse(history)
	s.Sync()
	s.RequireAll(history)

	o.Generation = 1 // A generation that was left behind is never taken up again.
	require.Equal(t, 2, s.restart(t, o).status().Generation)
}

func TestWithRedisDownReadsAreRightAndSyncIs503(t *testing.T) {
	o := options(t)
	proxy := testenv.NewProxy(t, testenv.Redis(t))
	o.Redis = proxy.URL
	s := start(t, o)
	s.Send(event(0, "r", "follow", "a"), event(1, "a", "post", "p1"))
	s.Sync()
	s.warm("r")

	proxy.SetDown(true)
	require.Equal(t, []string{"p1"}, s.objects("r"))
	s.Send(event(2, "a", "post", "p2"))
	require.NotEmpty(t, s.Expect(http.StatusServiceUnavailable, http.MethodPost, "/admin/sync", "").Header.Get("Retry-After"))

	proxy.SetDown(false)
	s.Sync()
	require.Equal(t, []string{"p2", "p1"}, s.objects("r"))
}

func TestStartingIsRefusedWithTheCause(t *testing.T) {
	o := options(t)
	refusal := func(change func(*server.Options)) error {
		changed := o
		change(&changed)
		_, err := server.Start(t.Context(), changed, slog.Default())
		return err
	}
	s := start(t, o)
	require.ErrorContains(t, refusal(func(*server.Options) {}), "is in use by another freshet server")
	key, err := os.Stat(command.KeyFile(o.DataDir))
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), key.Mode().Perm())
	require.NoError(t, s.Close())

	require.ErrorContains(t, refusal(func(o *server.Options) { o.Partitions = 2 }), o.Namespace+".log-table has 4 partitions but 2 are configured")
	require.ErrorContains(t, refusal(func(o *server.Options) { o.FeedCap = 0 }), "--feed-cap must be at least 1")
	require.ErrorContains(t, refusal(func(o *server.Options) { o.Namespace = "../Up" }), `"../Up" cannot name a namespace`)
	require.ErrorContains(t, refusal(func(o *server.Options) { o.Redis = "localhost:6379" }), "must be a URL such as redis://")
	require.ErrorContains(t, refusal(func(o *server.Options) {
		o.DataDir = t.TempDir()
		require.NoError(t, os.Mkdir(filepath.Join(o.DataDir, "search"), 0o700))
	}), "is not a freshet data folder")
	require.Equal(t, s.Server.Key, start(t, o).Server.Key, "the key is generated once")
}
