package server_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/region"
	"github.com/freshetfeed/freshet/internal/server"
	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/topology"
)

// mirroredTopics are those of deploy/mirrormaker.properties, with their partitions here.
var mirroredTopics = map[string]int32{"freshet.log-table": 2, "freshet.delivery_log": 2, "freshet.webhooks": 1}

// site is a region with a Kafka of its own, and embedded Redis and search.
type site struct {
	running
	options server.Options
}

func startSite(t *testing.T, name, peer string, brokers []string) *site {
	o := server.Defaults()
	o.Listen, o.DataDir, o.Kafka, o.Partitions = "127.0.0.1:0", t.TempDir(), brokers, 2
	o.Regions, o.Webhooks.Allow = region.Flags{Name: name, Peer: peer}, []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
	return &site{start(t, o), o}
}

// rawTopic returns a function that reads all of a topic's committed records, once the topic exists.
func rawTopic(t *testing.T, brokers []string, name string, partitions int32) func() []topology.Record[[]byte] {
	stream := topology.NewStream("raw", topology.Bytes, topology.Topic(name), topology.Partitions(partitions))
	graph, err := topology.New(stream)
	require.NoError(t, err)
	var host *topology.Runtime
	dir := t.TempDir()
	return func() (all []topology.Record[[]byte]) {
		if host == nil {
			testenv.Await(t, "topic "+name, func() bool {
				host, err = topology.Start(t.Context(), graph, topology.Config{Brokers: brokers, Namespace: "raw", Dir: dir, CacheBytes: 1 << 20})
				return err == nil
			})
			t.Cleanup(func() { require.NoError(t, host.Close()) })
		}
		for r, err := range stream.Read(t.Context(), host) {
			require.NoError(t, err)
			all = append(all, r)
		}
		return all
	}
}

// flow is one topic on its way from one region to the other.
type flow struct {
	to               []string
	topic            string
	partitions       int32
	original, copied func() []topology.Record[[]byte]
}

// pair is two regions. carry returns once a flow's copy has caught up, and cut stops whatever does that by itself.
type pair struct {
	t      *testing.T
	eu, us *site
	flows  []flow
	carry  func(flow)
	cut    func()
}

func newPair(t *testing.T, eu, us []string) *pair {
	p := &pair{t: t, eu: startSite(t, "eu", "us", eu), us: startSite(t, "us", "eu", us)}
	for from, to := range map[*site]*site{p.eu: p.us, p.us: p.eu} {
		for topic, n := range mirroredTopics {
			name := from.options.Regions.Name + "." + topic
			p.flows = append(p.flows, flow{to.options.Kafka, name, n, rawTopic(t, from.options.Kafka, topic, n), rawTopic(t, to.options.Kafka, name, n)})
		}
	}
	return p
}

// copyByHand does for one flow what MirrorMaker would.
func (p *pair) copyByHand(f flow) {
	config := topology.Config{}.SaramaConfig()
	config.Producer.Partitioner = sarama.NewManualPartitioner
	admin, err := sarama.NewClusterAdmin(f.to, config)
	require.NoError(p.t, err)
	defer func() { _ = admin.Close() }()
	if err := admin.CreateTopic(f.topic, &sarama.TopicDetail{NumPartitions: f.partitions, ReplicationFactor: 1}, false); err != nil {
		require.ErrorIs(p.t, err, sarama.ErrTopicAlreadyExists)
	}
	have := map[int32]int{}
	for _, r := range f.copied() {
		have[r.Partition]++
	}
	var messages []*sarama.ProducerMessage
	for _, r := range f.original() {
		if have[r.Partition]--; have[r.Partition] < 0 {
			m := &sarama.ProducerMessage{Topic: f.topic, Partition: r.Partition, Key: sarama.StringEncoder(r.Key), Timestamp: r.Timestamp}
			if messages = append(messages, m); len(r.Value) > 0 {
				m.Value = sarama.ByteEncoder(r.Value)
			}
		}
	}
	producer, err := sarama.NewSyncProducer(f.to, config)
	require.NoError(p.t, err)
	defer func() { _ = producer.Close() }()
	require.NoError(p.t, producer.SendMessages(messages))
}

// heal returns once each region has all that the other had received, and has finished the rebuilds which that caused.
func (p *pair) heal() {
	p.eu.Sync()
	p.us.Sync()
	for _, f := range p.flows {
		p.carry(f)
	}
	for _, s := range []*site{p.eu, p.us} {
		testenv.Await(p.t, "the region to take in the other", func() bool {
			reply, err := s.Try(post, "/admin/region/sync", nil)
			require.NoError(p.t, err)
			var status region.Status
			return reply.Status == http.StatusOK && json.Unmarshal([]byte(reply.Body), &status) == nil && !status.Stale
		})
	}
}

func (s *site) generation() int { return s.status().Instances[0].Generation }

// withoutRegions leaves out the routes that only a region has.
func (d described) withoutRegions() described {
	for path := range d.document.Paths.Map() {
		if strings.HasPrefix(path, "/admin/region") {
			d.document.Paths.Delete(path)
		}
	}
	return d
}

// hookReceiver is a webhook's endpoint.
type hookReceiver struct {
	*httptest.Server
	mu  sync.Mutex
	got []hookMessage
}

type hookMessage struct{ activity, id string }

func newHookReceiver(t *testing.T) *hookReceiver {
	r := new(hookReceiver)
	r.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		var body struct {
			Type string
			Data struct{ ActivityID string }
		}
		if json.NewDecoder(request.Body).Decode(&body) == nil && body.Type == "activity" {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.got = append(r.got, hookMessage{body.Data.ActivityID, request.Header.Get("Webhook-Id")})
		}
	}))
	t.Cleanup(r.Close)
	return r
}

// take requires that exactly some activities have come since the last call, and returns their messages.
func (r *hookReceiver) take(t *testing.T, want ...string) (got []hookMessage) {
	t.Helper()
	testenv.Await(t, "deliveries", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		got, r.got = slices.Concat(got, r.got), nil
		return len(got) >= len(want)
	})
	var activities []string
	for _, m := range got {
		activities = append(activities, m.activity)
	}
	require.ElementsMatch(t, want, activities)
	return got
}
