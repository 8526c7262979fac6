package cache

import (
	"context"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/testenv"
)

func openOn(t *testing.T, server Server) *Timelines {
	c, err := server.Open("test:", 10)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	return c
}

// fill gives r a valid mark, as soon as the client has found the master.
func fill(t *testing.T, c *Timelines) {
	t.Helper()
	testenv.Await(t, "a valid mark", func() bool {
		pending, err := c.Begin(t.Context(), map[string]string{"r": "token"})
		if err != nil || c.Finish(t.Context(), pending["r"], []codecs.Ref{ref(1, "a")}) != nil {
			return false
		}
		_, ok, _ := c.Read(t.Context(), "r", "token", codecs.Top, 5)
		return ok
	})
}

// requireVoid waits until a read gets r's mark from a server, and fails if it counts.
func requireVoid(t *testing.T, c *Timelines, why string) {
	t.Helper()
	testenv.Await(t, "the old mark", func() bool {
		marks := redis.NewIntCmd(t.Context(), "zcount", c.key("r"), "+inf", "+inf")
		run, _ := c.readAlone(t.Context(), c.key("r"), []redis.Cmder{marks})
		_, valid, _ := c.Read(t.Context(), "r", "token", codecs.Top, 5)
		require.False(t, valid, why)
		return run != "" && marks.Val() == 1
	})
}

// losePush leaves a server with r's mark but not a push, as if replication had lagged.
func losePush(c *Timelines, server *testenv.RedisServer) {
	server.Do("zrem", c.key("r"), ref(1, "a").Member())
}

func TestARestoredSnapshotVoidsMarks(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	c := openOn(t, Server{URL: server.URL})
	fill(t, c)
	server.Do("save")
	push(t, c, ref(2, "b"))
	server.Restart()
	requireVoid(t, c, "the snapshot lacks a push")
	fill(t, c)
}

func TestMarksDoNotSurviveASentinelsFailover(t *testing.T) {
	t.Parallel()
	s := testenv.RedisSetup{}.StartSentinel(t)
	c := openOn(t, Server{URL: s.URL})
	requireMisconfigured(t, Server{URL: s.Sentinel.URL}, "redis+sentinel://")
	fill(t, c)

	// There and back, with no restart and no broken connection.
	s.Replica.AwaitAnswer("1", "zcount", c.key("r"), "+inf", "+inf")
	s.Replica.Do("replicaof", "no", "one")
	losePush(c, s.Replica)
	s.Master.Follow(s.Replica)
	_, ok, _ := c.Read(t.Context(), "r", "token", codecs.Top, 5)
	require.False(t, ok)
	s.Master.Do("replicaof", "no", "one")
	s.Replica.Follow(s.Master)
	requireVoid(t, c, "the master has its own mark back from another")

	fill(t, c)
	s.Replica.AwaitAnswer(s.Master.Do("zrange", c.key("r"), 0, -1), "zrange", c.key("r"), 0, -1)
	s.Master.Kill()
	requireVoid(t, c, "a replica may lack pushes")
	fill(t, c)
	require.Contains(t, s.Replica.Do("info", "replication"), "role:master")
}

func TestMarksDoNotSurviveReshardingOrAClustersFailover(t *testing.T) {
	t.Parallel()
	cluster := testenv.StartCluster(t)
	c := openOn(t, Server{URL: cluster.URL})
	key := c.key("r")
	home, away := cluster.Owner(key), cluster.Nodes[0]
	require.NotEqual(t, home.Addr, away.Addr)
	for _, key := range []string{key, "no tag", "{}empty", "{unclosed", "}{", "a{b}{c}", "{{a}}", "{用户}"} {
		require.Equal(t, home.Do("cluster", "keyslot", key), fmt.Sprint(hashSlot(key)), key)
	}
	fill(t, c)
	cluster.Move(key, away, func() {
		require.False(t, valid(t, c, "token"))
		push(t, c, ref(2, "b"))
	})
	requireVoid(t, c, "the mark is another node's")
	cluster.Move(key, home, func() { require.False(t, valid(t, c, "token")) })
	requireVoid(t, c, "the mark has missed a push while it was away")

	replica := cluster.AddReplica(home)
	fill(t, c)
	var elsewhere string
	for i := 0; elsewhere == "" || cluster.Owner(c.key(elsewhere)) == home; i++ {
		elsewhere = fmt.Sprint("reader", i)
	}
	fills, err := c.Begin(t.Context(), map[string]string{elsewhere: "token"})
	require.NoError(t, err)
	require.NoError(t, c.Finish(t.Context(), fills[elsewhere], nil))
	testenv.Await(t, "replication", func() bool { return home.Do("wait", 1, 100) == "1" })
	home.Kill()
	require.Error(t, c.Ping(t.Context()))
	requireVoid(t, c, "a replica may lack pushes")
	require.Same(t, replica, cluster.Owner(key))
	fill(t, c)
	push(t, c, ref(3, "c"))
	testenv.Await(t, "the dead master to be left out", func() bool { return c.Ping(t.Context()) == nil })
	_, kept, err := c.Read(t.Context(), elsewhere, "token", codecs.Top, 5)
	require.NoError(t, err)
	require.True(t, kept, "the other nodes' timelines still count")
}

// counter is a hook that counts ZADDs and ZREVRANGEs.
type counter struct{ zadds, reads atomic.Int64 }

func (h *counter) note(commands ...redis.Cmder) {
	for _, command := range commands {
		switch command.Name() {
		case "zadd":
			h.zadds.Add(1)
		case "zrevrange":
			h.reads.Add(1)
		}
	}
}

func (h *counter) DialHook(next redis.DialHook) redis.DialHook { return next }

func (h *counter) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, command redis.Cmder) error { h.note(command); return next(ctx, command) }
}

func (h *counter) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		h.note(commands...)
		return next(ctx, commands)
	}
}

func TestEveryKindOfServerDoesTheSame(t *testing.T) {
	t.Parallel()
	a := testenv.NewAuthority(t)
	// The user is the one that docs/access.md gives.
	locked := testenv.RedisSetup{Authority: &a, Password: "root", Args: strings.Fields(
		"--user freshet on >p@ss/word ~test:* +@read +@write +@connection +@transaction -@dangerous +info +wait +cluster|shards +cluster|slots")}
	for kind, start := range map[string]func(*testing.T) string{
		"single":   func(t *testing.T) string { return locked.Start(t).URL },
		"sentinel": func(t *testing.T) string { return locked.StartSentinel(t).URL + "&sentinel_password=root" },
		"cluster": func(t *testing.T) string {
			cluster := locked.StartCluster(t)
			node := strings.Replace(cluster.Nodes[0].URL, "://", "://:root@", 1)
			requireMisconfigured(t, Server{node, a.TLS}, "rediss+cluster://")
			return cluster.URL
		},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			url := start(t)
			as := func(user string) string { return strings.Replace(url, "://", "://"+user+"@", 1) }
			good, anonymous := as("freshet:p%40ss%2Fword"), a.TLS.Clone()
			anonymous.Certificates = nil
			requireMisconfigured(t, Server{good, nil}, "unknown authority")
			require.Error(t, openOn(t, Server{good, anonymous}).Ping(t.Context()))
			requireMisconfigured(t, Server{url, a.TLS}, "NOAUTH")
			requireMisconfigured(t, Server{as("freshet:hunter2"), a.TLS}, "WRONGPASS")
			exercise(t, openOn(t, Server{good, a.TLS}))
		})
	}
	t.Run("plain", func(t *testing.T) { exercise(t, open(t, 10)) })
}

func requireMisconfigured(t *testing.T, server Server, cause string) {
	t.Helper()
	err := openOn(t, server).Ping(t.Context())
	require.ErrorContains(t, err, cause)
	require.NotContains(t, err.Error(), "hunter2")
	require.True(t, Misconfigured(err), err)
}

func TestAServerThatIsDownIsNotMisconfigured(t *testing.T) {
	down := testenv.NewProxy(t, testenv.Redis(t))
	down.SetDown(true)
	for _, form := range []string{"redis://%s", "rediss://%s", "redis+sentinel://%s?master_name=main", "redis+cluster://%s"} {
		err := openOn(t, Server{URL: fmt.Sprintf(form, down.Addr)}).Ping(t.Context())
		require.Error(t, err, form)
		require.False(t, Misconfigured(err), err)
	}
}

func TestValkeyInClusterModeIsRefusedAtAPlainAddress(t *testing.T) {
	valkey := miniredis.RunT(t)
	valkey.Server().SetPreHook(func(peer *server.Peer, command string, _ ...string) bool {
		if command == "INFO" {
			peer.WriteBulk("# Server\r\nserver_name:valkey\r\nserver_mode:cluster\r\nrun_id:0123456789abcdef\r\n")
		}
		return command == "INFO"
	})
	requireMisconfigured(t, Server{URL: "redis://" + valkey.Addr()}, "redis+cluster://")
}

// exercise uses every command of the cache, on keys all over a cluster.
func exercise(t *testing.T, c *Timelines) {
	ctx, seen := t.Context(), new(counter)
	c.AddHook(seen)
	require.NoError(t, c.Ping(ctx))
	require.NotContains(t, c.Identity(), "ss/word")
	readers, ranks := []string{"{", "}", "{}", "}{", "{x}", "x}", "x", "a{b}c", "用户"}, map[string]float64{}
	var p Push
	for i, reader := range readers {
		pending, err := c.Begin(ctx, map[string]string{reader: "token"})
		require.NoError(t, err)
		require.NoError(t, c.Finish(ctx, pending[reader], []codecs.Ref{ref(1, "old"+reader)}))
		p.Add(ref(2, reader), readers[i:i+1])
		ranks[codecs.Pair(reader, "post")] = float64(i)
	}
	before := seen.zadds.Load()
	require.NoError(t, c.Push(ctx, &p))
	for _, reader := range readers {
		all := []codecs.Ref{codecs.Top, ref(2, reader), ref(1, "old"+reader)}
		for i, after := range all[:2] {
			page, _, err := c.Read(ctx, reader, "token", after, 5)
			require.NoError(t, err)
			require.Equal(t, Page{all[i+1:], true}, page)
		}
	}
	require.EqualValues(t, len(readers), seen.zadds.Load()-before)
	require.EqualValues(t, 3*len(readers), seen.reads.Load())
	require.NoError(t, c.Free(ctx, readers))

	pending, err := c.BeginRanks(ctx, "token", "")
	require.NoError(t, err)
	require.NoError(t, c.SetRanks(ctx, ranks))
	require.NoError(t, c.FinishRanks(ctx, pending[""], ranks))
	require.NoError(t, c.SetRanks(ctx, map[string]float64{codecs.Pair("用户", "post"): math.Inf(-1)}))
	top, _, err := c.TopRanks(ctx, "", "token", 1)
	require.NoError(t, err)
	require.Equal(t, []string{codecs.Pair("a{b}c", "post")}, top)

	now := time.Now().Unix() / 60
	c.orders.written[now-10], c.orders.written[now-11] = 1, 1
	require.NoError(t, c.PutOrder(ctx, now, "id", []byte("order")))
	order, err := c.Order(ctx, now, "id")
	require.NoError(t, err)
	require.Equal(t, "order", string(order))
	require.Len(t, c.orders.written, 1)
	require.NoError(t, c.Leave(ctx, "word"))
	require.NoError(t, c.Drop(ctx, c.prefix+"probe:"))
	left, err := c.Left(ctx, "word")
	require.NoError(t, err)
	require.False(t, left)
	first, err := c.Claim(ctx, "job", "turn")
	require.NoError(t, err)
	require.True(t, first)
	require.NoError(t, c.SetMissingExpiries(ctx))
	testenv.Await(t, "a signature", func() bool {
		before, signed, err := c.Sign(ctx, "name", time.Minute)
		require.NoError(t, err)
		return signed && before == "name"
	})
}

func TestABadAddressIsRefusedWithoutItsPassword(t *testing.T) {
	for _, form := range []string{
		"%s", "redis:%s", "redis://:%s%%@127.0.0.1", "redis://:%s@127.0.0.1/db", "redis://127.0.0.1:1#%s@127.0.0.1", "redis+ring://:%s@127.0.0.1",
		"redis+sentinel://:%s@127.0.0.1", "redis+cluster://:%s@127.0.0.1/1", "redis+cluster://127.0.0.1?%s=1",
	} {
		_, err := Open(fmt.Sprintf(form, "hunter2"), "test:", 1)
		require.ErrorIs(t, err, errURL, form)
	}
}

func BenchmarkRead(b *testing.B) {
	for _, kind := range []struct{ name, url string }{
		{"single", testenv.StartRedis(b).URL}, {"sentinel", testenv.RedisSetup{}.StartSentinel(b).URL}, {"cluster", testenv.StartCluster(b).URL},
	} {
		b.Run(kind.name, func(b *testing.B) {
			c, err := Open(kind.url, "test:", 1000)
			require.NoError(b, err)
			defer func() { _ = c.Close() }()
			refs := make([]codecs.Ref, 1000)
			for i := range refs {
				refs[i] = ref(i, fmt.Sprint(i))
			}
			pending, err := c.Begin(b.Context(), map[string]string{"r": "token"})
			require.NoError(b, err)
			require.NoError(b, c.Finish(b.Context(), pending["r"], refs))
			for b.Loop() {
				if _, ok, err := c.Read(b.Context(), "r", "token", codecs.Top, 24); !ok {
					b.Fatal("a miss", err)
				}
			}
		})
	}
}
