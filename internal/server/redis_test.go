package server_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/IBM/sarama"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/internal/server"
	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/topology/app"
)

// audience is one author's followers, enough of them to be in every partition, and the posts that they should see, newest first.
// Each post has one like, so the hot list has the same order.
type audience struct {
	readers, posts []string
}

func newAudience(s running) *audience {
	a := new(audience)
	for i := range 8 {
		a.readers = append(a.readers, fmt.Sprint("reader", i))
		s.Send(event(0, a.readers[i], "follow", "author"))
	}
	a.post(s)
	a.awaitCaches(s)
	return a
}

func (a *audience) next() []feedtest.Event {
	second, id := len(a.posts)+1, fmt.Sprint("p", len(a.posts))
	a.posts = slices.Insert(a.posts, 0, id)
	return []feedtest.Event{event(second, "author", "post", id), event(second, "fan", "like", id)}
}

// post adds a post, and waits until it shows.
func (a *audience) post(s running) {
	s.T.Helper()
	body, err := json.Marshal(a.next())
	require.NoError(s.T, err)
	s.Expect(http.StatusOK, post, "/events?wait=true", string(body))
}

// wrong returns the first feed that is not as it should be, if there is one.
func (a *audience) wrong(s running) string {
	s.T.Helper()
	paths := []string{"/feed/rank"}
	for _, reader := range a.readers {
		paths = append(paths, "/feed/timeline?userId="+reader)
	}
	for _, path := range paths {
		var got []string
		for _, e := range s.Page(path).Entries {
			got = append(got, e.ObjectID)
		}
		if !slices.Equal(got, a.posts) {
			return fmt.Sprintf("%s has %v, not %v", path, got, a.posts)
		}
	}
	return ""
}

// require reads every feed twice: as the instance may have kept it in memory, and from the stores.
func (a *audience) require(instances ...running) {
	for _, s := range instances {
		s.T.Helper()
		require.Empty(s.T, a.wrong(s))
		s.API().Feeds.Reread()
		require.Empty(s.T, a.wrong(s))
	}
}

// awaitCaches reads until every timeline comes from Redis, and has the hot list filled.
func (a *audience) awaitCaches(s running) {
	s.T.Helper()
	feeds := s.API().Feeds
	testenv.Await(s.T, "the caches to fill", func() bool {
		misses := feeds.CacheMisses.Load()
		feeds.Reread()
		require.Empty(s.T, a.wrong(s))
		return feeds.CacheMisses.Load() == misses
	})
	s.Expect(http.StatusOK, post, "/admin/reconcile", "")
}

func redisOptions(t *testing.T) server.Options {
	o := options(t)
	o.Hot.Anticheat, o.APIKey, o.Drain = "off", "shared", 0
	return o
}

// startPair starts two instances that share the partitions. change may tell the second from the first.
func startPair(t *testing.T, o server.Options, change func(*server.Options)) (first, second running) {
	o.Kafka = testenv.Kafka(t)
	first = start(t, o)
	o.DataDir = t.TempDir()
	change(&o)
	second = start(t, o)
	testenv.Await(t, "each instance to push", func() bool {
		pushing := 0
		for _, instance := range first.status().Instances {
			for _, group := range instance.Groups {
				if group.Group == "redis" && len(group.Partitions) == int(o.Partitions)/2 {
					pushing++
				}
			}
		}
		return pushing == 2
	})
	return first, second
}

func TestARedisThatRefusesWritesFreezesNothing(t *testing.T) {
	type redisServer = *testenv.RedisServer
	full := func(policy string) func(*testing.T, redisServer) func() {
		return func(_ *testing.T, r redisServer) func() {
			r.Do("config", "set", "maxmemory-policy", policy)
			r.Do("config", "set", "maxmemory", 1)
			return func() { r.Do("config", "set", "maxmemory", 0) }
		}
	}
	t.Parallel()
	for name, refuse := range map[string]func(*testing.T, redisServer) (mend func()){
		"noeviction": full("noeviction"), "volatile-lru": full("volatile-lru"), "allkeys-lru": full("allkeys-lru"),
		"MISCONF": func(_ *testing.T, r redisServer) func() { return r.FailToSave() },
		"NOREPLICAS": func(_ *testing.T, r redisServer) func() {
			r.Do("config", "set", "min-replicas-to-write", 1)
			return func() { r.Do("config", "set", "min-replicas-to-write", 0) }
		},
		"ACL": func(_ *testing.T, r redisServer) func() {
			r.Do("acl", "setuser", "default", "-@write")
			return func() { r.Do("acl", "setuser", "default", "+@all") }
		},
		"READONLY": func(t *testing.T, r redisServer) func() {
			successor := testenv.StartRedis(t)
			successor.Follow(r)
			successor.Do("replicaof", "no", "one")
			r.Follow(successor)
			return func() { r.Do("replicaof", "no", "one") }
		},
	} {
		t.Run(name, func(t *testing.T) {
			o, r := redisOptions(t), testenv.StartRedis(t)
			o.Redis = r.URL
			s := start(t, o)
			a := newAudience(s)

			mend := refuse(t, r)
			a.post(s)
			a.require(s)
			if name == "noeviction" {
				s.Expect(http.StatusOK, post, "/admin/reconcile", "")
			}
			s = s.restart(t, o)
			a.require(s)
			a.post(s)
			a.require(s)

			mend()
			a.post(s)
			a.require(s)
			a.awaitCaches(s)
		})
	}
}

// A Redis at its limit takes some writes and refuses others, and has room again as keys go.
func TestFeedsEqualTheModelWhileRedisIsAtItsLimit(t *testing.T) {
	t.Parallel()
	for seed, policy := range []string{"noeviction", "volatile-lru", "allkeys-lru"} {
		t.Run(policy, func(t *testing.T) {
			o, r := redisOptions(t), testenv.StartRedis(t, "--maxmemory-policy", policy)
			o.Redis = r.URL
			s, history := start(t, o), feedtest.History(rand.New(rand.NewPCG(uint64(seed), 41)), 600)
			for end := 150; end <= len(history); end += 150 {
				r.Do("config", "set", "maxmemory", 0)
				s.warm(feedtest.Accounts...)
				used, err := strconv.Atoi(r.Client.InfoMap(t.Context(), "memory").Item("Memory", "used_memory"))
				require.NoError(t, err)
				r.Do("config", "set", "maxmemory", used-1000)
				for batch := range slices.Chunk(history[end-150:end], 15) {
					s.Send(batch...)
				}
				s.Sync()
				s.RequireModel(feedtest.NewModel(history[:end]), 7, feedtest.Accounts...)
			}
			require.Regexp(t, "errorstat_OOM|evicted_keys:[1-9]", r.Do("info", "all"), "the limit was never reached")
		})
	}
}

func TestRedisCanEvictWhatWasCachedWithoutAnExpiry(t *testing.T) {
	o, r := redisOptions(t), testenv.StartRedis(t, "--maxmemory-policy", "volatile-lru")
	o.Redis = r.URL
	r.Do("zadd", o.Namespace+":g1:feed:{reader}", "+inf", "\x00v1:an old mark")
	r.Do("zadd", o.Namespace+":g1:rank:scope:news", "+inf", "\x00v1:an old mark")
	r.Do("set", "another program's", "key")
	newAudience(start(t, o))
	r.Do("config", "set", "maxmemory", 1)
	testenv.Await(t, "eviction", func() bool { return r.Do("keys", "*") == "[another program's]" })
}

// stall is a hook that keeps every push from reaching Redis, and its sink from going on, until it is released.
type stall struct{ released chan struct{} }

func (stall) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (stall) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (s stall) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		if commands[0].Name() == "zadd" {
			<-s.released
		}
		return next(ctx, commands)
	}
}

func TestWhileTheSinksAreStuckReadersPull(t *testing.T) {
	o := redisOptions(t)
	o.Redis = testenv.Redis(t)
	first, second := startPair(t, o, func(*server.Options) {})
	a := newAudience(first)
	a.require(first, second)

	stuck := stall{make(chan struct{})}
	release := sync.OnceFunc(func() { close(stuck.released) })
	defer release()
	first.HookRedis(stuck)
	for range 6 { // Some of these are in the first instance's partitions of the hot list.
		first.Send(a.next()...)
	}
	testenv.Await(t, "the posts to show on both instances", func() bool { return a.wrong(first)+a.wrong(second) == "" })

	release()
	a.post(second)
	a.require(first, second)
	a.awaitCaches(second)
}

func TestADeadLetteredDeliveryInvalidatesTheCaches(t *testing.T) {
	o := redisOptions(t)
	o.Kafka, o.Redis = testenv.Kafka(t), testenv.Redis(t)
	s := start(t, o)
	a := newAudience(s)

	// The delivery of p0 turns out to have been damaged.
	removed := testenv.RedisClient(t, o.Redis).ZRem(t.Context(), o.Namespace+":g1:feed:{reader0}", "author post p0\x00p0")
	require.EqualValues(t, 1, removed.Val())
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true
	producer, err := sarama.NewSyncProducer(o.Kafka, config)
	require.NoError(t, err)
	_, _, err = producer.SendMessage(&sarama.ProducerMessage{Topic: o.Namespace + ".g1.deliveries", Value: sarama.StringEncoder("damaged")})
	require.NoError(t, errors.Join(err, producer.Close()))
	s.Sync()
	require.Equal(t, 1, answer[app.Letters](s, get, "/admin/dlq?processor=redis", "").Total)
	a.require(s)
	a.awaitCaches(s)
}

func TestAPlainAddressInFrontOfAPairThatFailsOverAndBack(t *testing.T) {
	o, first, second := redisOptions(t), testenv.StartRedis(t), testenv.StartRedis(t)
	second.Follow(first)
	address := testenv.NewProxy(t, first.URL)
	o.Redis = address.URL
	s := start(t, o)
	a := newAudience(s)
	detach := func() {
		second.AwaitAnswer("1", "zcount", o.Namespace+":g1:feed:{reader7}", "+inf", "+inf")
		second.Do("replicaof", "no", "one")
	}

	// The first server loses a push and gets its marks back, and no connection breaks.
	detach()
	a.post(s)
	first.Follow(second)
	first.Do("replicaof", "no", "one")
	a.require(s)

	// The address leads to the second server for a while, and the first stays a master.
	second.Follow(first)
	a.awaitCaches(s)
	detach()
	address.Divert("", second.Addr)
	a.post(s)
	address.Divert("", first.Addr)
	a.require(s)
	a.awaitCaches(s)
}

func TestInstancesThatSeeDifferentMastersUnderSentinel(t *testing.T) {
	o, pair := redisOptions(t), testenv.RedisSetup{}.StartSentinel(t)
	const user = "second-instance"
	allow := []any{"acl", "setuser", user, "on", "nopass", "+@all", "allchannels"}
	pair.Sentinel.Do(allow...)
	pair.Sentinel.Do("sentinel", "set", "main", "down-after-milliseconds", 60_000)
	sentinels := testenv.NewProxy(t, pair.URL)
	o.Redis = sentinels.URL
	first, second := startPair(t, o, func(o *server.Options) { o.Redis += "&sentinel_password=any&sentinel_username=" + user })
	a := newAudience(first)

	// The network splits. One sentinel loses sight of the replica, and another has promoted it.
	pair.Replica.Do("replicaof", "no", "one")
	pair.Master.AwaitAnswer("connected_slaves:0", "info", "replication")
	pair.Sentinel.Do("sentinel", "reset", "main")
	other := testenv.RedisSetup{}.Monitor(t, pair.Replica)
	other.Do(allow...)
	sentinels.Divert(user, other.Addr)
	pair.Master.Do("client", "kill", "type", "normal")

	for _, filler := range []running{first, second, first} {
		a.awaitCaches(filler)
		a.post(filler)
		a.require(first, second)
	}
	require.NotEqual(t, pair.Master.Do("get", o.Namespace+":g0:signed"), pair.Replica.Do("get", o.Namespace+":g0:signed"))
}

func TestInstancesStartWhileRedisIsDown(t *testing.T) {
	o := redisOptions(t)
	proxy := testenv.NewProxy(t, testenv.Redis(t))
	o.Kafka, o.Redis = testenv.Kafka(t), proxy.URL
	first := start(t, o)
	a := newAudience(first)

	proxy.SetDown(true)
	first.Send(a.next()...)
	first = first.restart(t, o)
	o.DataDir = t.TempDir()
	second := start(t, o)
	a.require(first, second)
	second.Expect(http.StatusServiceUnavailable, post, "/admin/sync", "")

	stranger := o
	stranger.DataDir, stranger.Redis = t.TempDir(), strings.Replace(o.Redis, proxy.Addr, proxy.Addr+"/1", 1)
	_, err := server.Start(t.Context(), stranger, quiet(t))
	require.ErrorContains(t, err, "its Redis and --feed-cap are")

	proxy.SetDown(false)
	a.post(second)
	a.require(first, second)
	a.awaitCaches(first)
}
