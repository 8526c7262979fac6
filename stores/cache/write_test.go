package cache

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/testenv"
)

func validRanks(t *testing.T, c *Timelines) bool {
	_, ok, err := c.TopRanks(t.Context(), "", "token", 5)
	require.NoError(t, err)
	return ok
}

func fillRanks(t *testing.T, c *Timelines) {
	fills, err := c.BeginRanks(t.Context(), "token", "")
	require.NoError(t, err)
	require.NoError(t, c.FinishRanks(t.Context(), fills[""], map[string]float64{codecs.Pair("", "a"): 1, codecs.Pair("", "b"): 2}))
	require.True(t, validRanks(t, c))
}

func TestAFullServerLosesOnlyTheSetsThatItRefusesToAddTo(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	c, ctx := openOn(t, Server{URL: server.URL}), t.Context()
	fill(t, c)
	fillRanks(t, c)
	server.Do("config", "set", "maxmemory", 1)

	require.NoError(t, c.SetRanks(ctx, map[string]float64{codecs.Pair("", "a"): math.Inf(-1)}))
	require.True(t, validRanks(t, c), "a removal needs no room")
	require.NoError(t, c.SetRanks(ctx, map[string]float64{codecs.Pair("", "c"): 3}))
	require.False(t, validRanks(t, c))
	_, err := c.BeginRanks(ctx, "token", "")
	require.True(t, IsFull(err), err)

	for range 10 {
		require.Error(t, c.PutOrder(ctx, time.Now().Unix()/60, "id", []byte("order")))
	}
	_, ok, err := c.Read(ctx, "r", "token", ref(2, "a later page"), 5)
	require.NoError(t, err, "refusals must not open the breaker")
	require.True(t, ok)
	push(t, c, ref(2, "b"))
	require.False(t, valid(t, c, "token"))

	server.Do("config", "set", "maxmemory", 0)
	push(t, c, ref(3, "c"))
	require.False(t, valid(t, c, "token"))
	fill(t, c)
}

func TestAWriteThatIsNotTakenInvalidates(t *testing.T) {
	t.Parallel()
	type server = *testenv.RedisServer
	for name, refuse := range map[string]func(server) (mend func()){
		"MISCONF": server.FailToSave,
		"NOREPLICAS": func(s server) func() {
			s.Do("config", "set", "min-replicas-to-write", 1)
			return func() { s.Do("config", "set", "min-replicas-to-write", 0) }
		},
		"NOPERM": func(s server) func() {
			s.Do("acl", "setuser", "default", "-@write")
			return func() { s.Do("acl", "setuser", "default", "+@all") }
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := testenv.StartRedis(t)
			c := openOn(t, Server{URL: s.URL})
			fill(t, c)
			mend := refuse(s)
			require.NoError(t, c.Ping(t.Context()))
			require.True(t, valid(t, c, "token"))
			push(t, c, ref(2, "b"))
			requireVoid(t, c, "the push was refused")
			_, err := c.Begin(t.Context(), map[string]string{"r": "token"})
			require.ErrorContains(t, err, name)
			require.False(t, c.tenures.of(0).open(), "a tenure would only be closed again")
			mend()
			requireVoid(t, c, "the push is still missing")
			fill(t, c)
		})
	}
}

func TestABrokenConnectionCostsNothingButAnOutageInvalidates(t *testing.T) {
	t.Parallel()
	url := testenv.Redis(t)
	proxy, prefix := testenv.NewProxy(t, url), testenv.Namespace(t)+":"
	reader, err := Open(url, prefix, 10)
	require.NoError(t, err)
	sink, err := Open(proxy.URL, prefix, 10)
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = reader.Close(), sink.Close() })
	sink.Share(reader)
	fill(t, reader)

	proxy.SetDown(true)
	time.AfterFunc(3*writeRetryGap, func() { proxy.SetDown(false) })
	push(t, sink, ref(2, "b"))
	page, _, err := reader.Read(t.Context(), "r", "token", codecs.Top, 5)
	require.NoError(t, err)
	require.Equal(t, []codecs.Ref{ref(2, "b"), ref(1, "a")}, page.Refs)

	proxy.SetDown(true)
	push(t, sink, ref(3, "c"))
	requireVoid(t, reader, "the push never came")
}

func TestTwoMastersNeverBothCount(t *testing.T) {
	t.Parallel()
	deposed, promoted := testenv.StartRedis(t), testenv.StartRedis(t)
	promoted.Follow(deposed)
	x, y := openOn(t, Server{URL: deposed.URL}), openOn(t, Server{URL: promoted.URL})
	y.Share(x)
	fill(t, x)
	promoted.AwaitAnswer("1", "zcount", x.key("r"), "+inf", "+inf")
	require.False(t, valid(t, y, "token"), "a replica may lag")

	promoted.Do("replicaof", "no", "one")
	push(t, y, ref(2, "b"))
	requireVoid(t, x, "the deposed master answers reads, but the push went to the other")
	fill(t, y)
	push(t, x, ref(3, "c"))
	requireVoid(t, y, "the deposed master has taken the push")

	pending := begin(t, y)
	require.ErrorIs(t, x.Finish(t.Context(), pending, []codecs.Ref{ref(1, "a")}), errRunEnded, "a fill must stay on one server")
}

func TestOnlyAMasterWhoseReplicasFollowItIsAWitness(t *testing.T) {
	t.Parallel()
	master, replica := testenv.StartRedis(t), testenv.StartRedis(t)
	replica.Follow(master)
	c := openOn(t, Server{URL: master.URL})
	sign := func(c *Timelines, name string) (string, bool) {
		before, signed, err := c.Sign(t.Context(), name, time.Minute)
		require.NoError(t, err)
		return before, signed
	}
	testenv.Await(t, "a signature", func() bool { _, signed := sign(c, "x"); return signed })

	before, signed := sign(openOn(t, Server{URL: replica.URL}), "y")
	require.Equal(t, "x", before, "a server that refuses writes still tells the name")
	require.False(t, signed)

	replica.Do("replicaof", "no", "one")
	master.AwaitAnswer("connected_slaves:0", "info", "replication")
	_, signed = sign(c, "x")
	require.False(t, signed, "another instance may be signing on the promoted replica")
}
