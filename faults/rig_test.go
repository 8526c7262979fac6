//go:build linux

package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/topology"
)

// regulars is how many instances always run. One more joins and leaves.
const regulars = 2

// rig is a whole system, with a hand on each of its parts.
type rig struct {
	*fleet
	namespace    string
	kafka        *testenv.Brokers
	redis        testenv.RedisSentinel
	redisProxies []*testenv.Proxy
	searchProxy  *testenv.Proxy
	search       *busySearch
	receiver     *receiver
	balancer     *balancer
	load         *load
	watch        *watch
	handOvers    []time.Duration
	poisoned     int
}

func newRig(t *testing.T) *rig {
	r := &rig{fleet: &fleet{t: t}, namespace: testenv.Namespace(t), search: newBusySearch(t), receiver: newReceiver(t)}
	if r.searchProxy = testenv.NewProxy(t, r.search.URL); *brokers == 0 {
		r.kafka = testenv.SharedBroker(t, regulars+1)
	} else {
		r.kafka = testenv.StartBrokers(t, *brokers, regulars+1)
	}
	redisURL := r.startRedis()
	for i, route := range r.kafka.Routes {
		var addrs []string
		for _, proxy := range route {
			addrs = append(addrs, proxy.Addr)
		}
		in := newInstance(t, fmt.Sprint("instance", i), "--namespace", r.namespace, "--partitions", fmt.Sprint(*partitions), "--drain", "2s",
			"--kafka", strings.Join(addrs, ","), "--redis", redisURL, "--elasticsearch", r.searchProxy.URL,
			"--feed-cap", "200", "--push-limit", "12", "--webhook-allow", "127.0.0.1/32", "--webhook-timeout", "3s")
		if r.instances = append(r.instances, in); i < regulars {
			in.ownDisk()
			in.start()
		}
	}
	r.load, r.balancer = newLoad(r.fleet, *rate, 0.9), &balancer{fleet: r.fleet}
	r.watch = &watch{fleet: r.fleet, load: r.load}
	r.recover()
	r.instances[0].client().Expect(http.StatusCreated, http.MethodPost, "/webhooks",
		fmt.Sprintf(`{"url":%q,"rules":{"actorIds":[%q],"verbs":["post"]}}`, r.receiver.URL, canary))
	return r
}

func port(addr string) string { return addr[strings.LastIndex(addr, ":")+1:] }

// startRedis returns the URL of a sentinel that sends its clients through the proxies.
func (r *rig) startRedis() string {
	r.redis = testenv.RedisSetup{}.StartSentinel(r.t)
	r.redis.Sentinel.Do("sentinel", "set", "main", "failover-timeout", 3000)
	sentinel := testenv.NewProxy(r.t, r.redis.URL)
	for _, server := range []*testenv.RedisServer{r.redis.Master, r.redis.Replica} {
		proxy := testenv.NewProxy(r.t, server.URL)
		sentinel.Rewrite(port(server.Addr), port(proxy.Addr))
		r.redisProxies = append(r.redisProxies, proxy)
	}
	r.redisProxies = append(r.redisProxies, sentinel)
	return sentinel.URL
}

func (r *rig) redisMaster() *testenv.RedisServer {
	if strings.Contains(r.redis.Sentinel.Do("sentinel", "get-master-addr-by-name", "main"), port(r.redis.Master.Addr)) {
		return r.redis.Master
	}
	return r.redis.Replica
}

// busySearch passes requests on to the real search server. While busy it refuses about a third of a bulk's items.
type busySearch struct {
	*httptest.Server
	busy atomic.Bool
}

func newBusySearch(t *testing.T) *busySearch {
	target, err := url.Parse(testenv.RealSearch())
	require.NoError(t, err)
	s, proxy := &busySearch{}, httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.busy.Load() || !strings.HasSuffix(r.URL.Path, "/_bulk") {
			proxy.ServeHTTP(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		var kept []byte
		var refused []int
		for i, item := range slices.Collect(slices.Chunk(slices.Collect(bytes.Lines(body)), 2)) {
			if rand.IntN(3) == 0 {
				refused = append(refused, i)
			} else {
				kept = append(kept, slices.Concat(item...)...)
			}
		}
		var answer struct {
			Items []json.RawMessage `json:"items"`
		}
		if len(kept) > 0 {
			rest := httptest.NewRecorder()
			r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(kept)), int64(len(kept))
			if proxy.ServeHTTP(rest, r); rest.Code != http.StatusOK || json.Unmarshal(rest.Body.Bytes(), &answer) != nil {
				w.WriteHeader(http.StatusBadGateway)
				return
			}
		}
		for _, i := range refused {
			answer.Items = slices.Insert(answer.Items, i, json.RawMessage(`{"index":{"status":429,"error":{"type":"es_rejected_execution_exception"}}}`))
		}
		_ = json.NewEncoder(w).Encode(answer)
	}))
	t.Cleanup(s.Close)
	return s
}

// receiver takes webhooks. While hung it answers none.
type receiver struct {
	*httptest.Server
	hung     atomic.Bool
	received sync.Map // activity ids
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{}
	r.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		var delivery struct{ Data feedtest.Event }
		body, _ := io.ReadAll(request.Body)
		if r.hung.Load() {
			<-request.Context().Done()
		} else if json.Unmarshal(body, &delivery) == nil {
			r.received.Store(delivery.Data.ActivityID, true)
		}
	}))
	t.Cleanup(r.Close)
	return r
}

// balancer sends each read to the next instance that passed its last check of /readyz, and never tries twice.
type balancer struct {
	*fleet
	healthy [regulars + 1]atomic.Bool
}

func (b *balancer) poll(ctx context.Context) {
	for topology.Sleep(ctx, 250*time.Millisecond) {
		for i, in := range b.instances {
			status, _ := in.call(ctx, time.Second, http.MethodGet, "/readyz", nil)
			b.healthy[i].Store(status == http.StatusOK)
		}
	}
}

func (b *balancer) await(instances ...*instance) {
	for _, in := range instances {
		testenv.Await(b.t, "the balancer to take "+in.name, b.healthy[slices.Index(b.instances, in)].Load)
	}
}

func (b *balancer) readWithoutFail(ctx context.Context) {
	for n := 0; topology.Sleep(ctx, 25*time.Millisecond); n++ {
		status, body := 0, []byte("no instance is ready")
		for i := range b.instances {
			if i = (n + i) % len(b.instances); b.healthy[i].Load() {
				status, body = b.instances[i].call(b.t.Context(), 30*time.Second, http.MethodGet, "/feed/timeline?userId="+account(n%accounts), nil)
				break
			}
		}
		if status != http.StatusOK {
			b.t.Errorf("a read failed during a rolling restart: %d %s", status, body)
			return
		}
	}
}
