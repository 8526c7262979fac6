//go:build linux

package faults

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/topology"
)

// kind is a kind of fault. inject begins one, and returns what ends it, if anything need.
type kind struct {
	name string
	// breaks names a part of the system. A # stands for the victim.
	breaks string
	lasts  time.Duration
	inject func(*rig, fault) (heal func())
}

const (
	everything = "everything"
	// A brief fault ends within the roster's lease of 6 s, and a long one after the groups' session of 10 s.
	brief, middling, long = 3 * time.Second, 8 * time.Second, 13 * time.Second
)

func allKinds() []kind {
	cut, silent := testenv.Weather{Down: true}, testenv.Weather{Silent: true}
	slow := testenv.Weather{Delay: 100 * time.Millisecond}
	oneKafka := func(r *rig, f fault) []*testenv.Proxy { return r.kafka.Routes[f.victim] }
	redis := func(r *rig, _ fault) []*testenv.Proxy { return r.redisProxies }
	search := func(r *rig, _ fault) []*testenv.Proxy { return []*testenv.Proxy{r.searchProxy} }
	return []kind{
		{"kill", "instance#", time.Second, killed(func(*instance, fault) {})},
		{"kill-long", "instance#", long, killed(func(*instance, fault) {})},
		{"state-wiped", "instance#", time.Second, killed(wipe)},
		{"state-corrupt", "instance#", time.Second, killed(corrupt)},
		{"pause-brief", "instance#", brief, pause},
		{"pause-past-lease", "instance#", middling, pause},
		{"pause-past-session", "instance#", long, pause},
		{"disk-full", "instance#", middling, func(r *rig, f fault) func() { return r.instances[f.victim].fillDisk() }},
		{"join-or-leave", "spare", brief, joinOrLeave},
		{"rolling-restart", everything, 0, rollingRestart},
		{"rebuild", "generation", middling, rebuild},
		{"broker-killed", "broker", middling, killBroker},
		{"kafka-cut", "route#", middling, under(cut, oneKafka)},
		{"kafka-silent", "route#", long, under(silent, oneKafka)},
		{"kafka-slow", "route#", middling, under(slow, oneKafka)},
		{"kafka-answers-lost", "route#", middling, under(testenv.Weather{LoseEvery: 25}, oneKafka)},
		{"redis-cut", "redis route", middling, under(cut, redis)},
		{"redis-slow", "redis route", middling, under(testenv.Weather{Delay: 700 * time.Millisecond}, redis)},
		{"redis-answers-lost", "redis route", middling, under(testenv.Weather{LoseEvery: 3}, redis)},
		{"redis-flushed", "redis", 0, func(r *rig, _ fault) func() { r.redisMaster().Do("flushall"); return nil }},
		{"redis-out-of-memory", "redis", middling, starveRedis},
		{"redis-failover", "redis", brief, failOver},
		{"search-down", "search route", middling, under(cut, search)},
		{"search-answers-lost", "search route", middling, under(testenv.Weather{LoseEvery: 3}, search)},
		{"search-429", "search", middling, func(r *rig, _ fault) func() { return raise(&r.search.busy) }},
		{"events-sent-twice", "client", middling, func(r *rig, _ fault) func() { return raise(&r.load.forgetful) }},
		{"poison", "inbox", 0, poison},
		{"webhook-hung", "receiver", middling, func(r *rig, _ fault) func() { return raise(&r.receiver.hung) }},
	}
}

func raise(flag *atomic.Bool) (lower func()) {
	flag.Store(true)
	return func() { flag.Store(false) }
}

func under(weather testenv.Weather, proxies func(*rig, fault) []*testenv.Proxy) func(*rig, fault) func() {
	return func(r *rig, f fault) func() {
		set := func(w testenv.Weather) {
			for _, p := range proxies(r, f) {
				p.Set(w)
			}
		}
		set(weather)
		return func() { set(testenv.Weather{}) }
	}
}

func killed(meanwhile func(*instance, fault)) func(*rig, fault) func() {
	return func(r *rig, f fault) func() {
		in := r.instances[f.victim]
		in.end(syscall.SIGKILL)
		meanwhile(in, f)
		return in.start
	}
}

// wipe takes the instance's name too, so it comes back as a stranger.
func wipe(in *instance, _ fault) { require.NoError(in.t, os.RemoveAll(in.data())) }

// corrupt damages a third of the stores' files: it cuts one short, deletes it, or changes some bytes.
func corrupt(in *instance, f fault) {
	random := rand.New(rand.NewPCG(f.dice, 0))
	require.NoError(in.t, filepath.WalkDir(filepath.Join(in.data(), "state", "v1"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || random.IntN(3) > 0 {
			return err
		}
		data, err := os.ReadFile(path)
		if len(data) == 0 {
			return err
		}
		switch at := random.IntN(len(data)); random.IntN(4) {
		case 0:
			return os.Truncate(path, int64(at))
		case 1:
			return os.Remove(path)
		default:
			copy(data[at:], "not what was written")
			return os.WriteFile(path, data, 0o600)
		}
	}))
}

func pause(r *rig, f fault) func() {
	in := r.instances[f.victim]
	in.signal(syscall.SIGSTOP)
	return func() { in.signal(syscall.SIGCONT) }
}

func joinOrLeave(r *rig, _ fault) func() {
	spare := r.instances[regulars]
	if !spare.wanted.Load() {
		spare.start()
		return nil
	}
	spare.signal(syscall.SIGTERM)
	return func() { spare.end(0) }
}

// rollingRestart also notes how long the others take to pass a sync after an instance has gone.
func rollingRestart(r *rig, _ fault) func() {
	r.balancer.await(r.running()...)
	stop := background(r.t, r.balancer.readWithoutFail)
	defer stop()
	for _, in := range r.running() {
		in.end(syscall.SIGTERM)
		r.handOvers = append(r.handOvers, r.recover().Round(100*time.Millisecond))
		in.start()
		r.recover()
		r.balancer.await(in)
	}
	return nil
}

// rebuild asks until an instance has taken the request. The rebuild goes on through the next rounds.
func rebuild(r *rig, _ fault) func() {
	var asked atomic.Bool
	stop := background(r.t, func(ctx context.Context) {
		for ; !asked.Load() && ctx.Err() == nil; topology.Sleep(ctx, 200*time.Millisecond) {
			status, _ := r.next().call(ctx, 3*time.Second, http.MethodPost, "/admin/rebuild", nil)
			asked.Store(status == http.StatusOK)
		}
	})
	r.pending = append(r.pending, func() bool {
		if asked.Load() {
			stop()
		}
		return asked.Load()
	})
	return nil
}

func killBroker(r *rig, f fault) func() {
	for _, b := range r.kafka.Nodes {
		testenv.Await(r.t, "the last broker that was killed", b.Started)
	}
	b := r.kafka.Nodes[f.victim]
	b.Kill()
	return b.Start
}

func starveRedis(r *rig, _ fault) func() {
	master := r.redisMaster()
	master.Do("config", "set", "maxmemory", 1)
	return func() { master.Do("config", "set", "maxmemory", 0) }
}

// failOver kills a master whose replica has missed its last writes.
func failOver(r *rig, _ fault) func() {
	old := r.redisMaster()
	next := r.redis.Replica
	if old == next {
		next = r.redis.Master
	}
	next.Follow(old)
	r.redis.Sentinel.AwaitAnswer("master-link-status ok", "sentinel", "replicas", "main")
	next.Do("config", "set", "masterauth", "wrong")
	old.Do("client", "kill", "type", "replica")
	time.Sleep(500 * time.Millisecond)
	old.Kill()
	next.Do("config", "set", "masterauth", "")
	return func() {
		testenv.Await(r.t, "the replica's promotion", func() bool { return r.redisMaster() == next })
		old.Restart()
		old.Follow(next)
	}
}

// poison writes straight to the inbox. The good event after the bad ones must take effect, and they must not.
func poison(r *rig, f fault) func() {
	id := fmt.Sprint("poison", f.dice)
	bad := func(content string) string {
		return fmt.Sprintf(`{"activityId":%q,"actorId":"u0","verb":"post","content":"%s"}`, id, content)
	}
	good := feedtest.Event{ActivityID: "after-" + id, ActorID: "u0", Verb: "post", ObjectID: "after-" + id, PublishAt: now()}
	config := sarama.NewConfig()
	config.Producer.RequiredAcks, config.Producer.Return.Successes = sarama.WaitForAll, true
	r.pending = append(r.pending, func() bool {
		status, _ := r.next().call(r.t.Context(), 5*time.Second, http.MethodPost, "/events", []byte(bad(strings.Repeat("x", 2<<20))))
		require.NotEqual(r.t, 2, status/100, "an oversized event was accepted")
		return status == http.StatusUnprocessableEntity || status == http.StatusRequestEntityTooLarge
	})
	testenv.Await(r.t, "the inbox to take poison", func() bool {
		producer, err := sarama.NewSyncProducer(r.kafka.Direct, config)
		if err != nil {
			return false
		}
		defer func() { _ = producer.Close() }()
		for _, value := range []string{"\x00\xff\xfe", `{"actorId":`, strings.Repeat("[", 100_000), bad("\xff"), bad(strings.Repeat("x", 950_000)), string(lines(good))} {
			if _, _, err := producer.SendMessage(&sarama.ProducerMessage{Topic: r.namespace + ".events", Value: sarama.StringEncoder(value)}); err != nil {
				return false
			}
		}
		return true
	})
	r.load.note(good)
	r.poisoned += 5
	return nil
}
