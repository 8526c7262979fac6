package server_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/topology"
)

const marker = "xyzzymarker"

// markedTopics returns the compacted topics that hold the marker: in any record, or with latest set, in one that
// compaction would keep.
func markedTopics(t *testing.T, brokers []string, namespace string, latest bool) (marked []string) {
	admin, err := sarama.NewClusterAdmin(brokers, nil)
	require.NoError(t, err)
	defer func() { require.NoError(t, admin.Close()) }()
	topics, err := admin.ListTopics()
	require.NoError(t, err)
	for name, detail := range topics {
		if policy := detail.ConfigEntries["cleanup.policy"]; !strings.HasPrefix(name, namespace+".") || policy == nil || *policy != "compact" {
			continue
		}
		raw := topology.NewStream("raw", topology.String, topology.Topic(name), topology.Partitions(detail.NumPartitions))
		graph, err := topology.New(raw)
		require.NoError(t, err)
		reader, err := topology.Start(t.Context(), graph, topology.Config{Brokers: brokers, Namespace: namespace, Dir: t.TempDir()})
		require.NoError(t, err)
		holds := map[string]bool{}
		for r, err := range raw.Read(t.Context(), reader) {
			require.NoError(t, err)
			key := fmt.Sprint(r.Partition, r.Key)
			holds[key] = strings.Contains(r.Key+r.Value, marker) || holds[key] && !latest
		}
		require.NoError(t, reader.Close())
		if strings.Contains(fmt.Sprint(slices.Collect(maps.Values(holds))), "true") {
			marked = append(marked, strings.TrimPrefix(name, namespace))
		}
	}
	return marked
}

func TestErasedAndDeletedTextIsGone(t *testing.T) {
	o := options(t)
	var kafka *kfake.Cluster
	if len(o.Kafka) == 0 {
		var err error
		kafka, err = kfake.NewCluster(kfake.NumBrokers(1))
		require.NoError(t, err)
		t.Cleanup(kafka.Close)
		o.Kafka = kafka.ListenAddrs()
	}
	o.Redis = testenv.Redis(t)
	s := start(t, o)
	marked := func(e feedtest.Event) feedtest.Event {
		e.Content, e.Tags, e.Meta = new(marker), []string{marker}, map[string]any{"a": marker}
		return e
	}
	history := []feedtest.Event{event(0, "a", "follow", "gone"), event(0, "gone", "follow", "a"), event(1, "a", "post", "kept")}
	for _, e := range []feedtest.Event{
		event(2, "gone", "post", "p1"), event(3, "gone", "edit", "p1"), event(3, "gone", "edit", "kept"), event(3, "gone", "edit", "never"),
		event(4, "gone", "comment", "kept"), event(5, "gone", "share", "kept"), event(6, "gone", "like", "kept"), event(6, "gone", "unshare", "p1"),
		event(7, "gone", "x-note", "kept"), event(8, "a", "post", "regretted"), event(9, "a", "edit", "regretted"), event(9, "a", "comment", "kept"),
		event(9, "a", "share", "kept"), event(9, "a", "edit", "a share kept"), event(9, "b", "share", "kept"), event(9, "b", "edit", "b share kept"),
		event(9, "b", "comment", "kept"), event(9, "gone", "edit", "gone share kept"),
	} {
		history = append(history, marked(e))
	}
	for i := range 1500 { // more than one step of a sweep
		history = append(history, marked(event(10, "gone", "post", fmt.Sprint("many", i))))
	}
	s.Send(history...)
	s.Sync()
	require.Contains(t, markedTopics(t, o.Kafka, o.Namespace, true), ".log-table")

	removal := []feedtest.Event{
		marked(event(11, "gone", "erase", "")), event(11, "a", "delete", "regretted"), event(11, "a", "delete", "a comment kept"),
		event(11, "a", "delete", "a share kept"), event(11, "b", "unshare", "kept"), event(11, "a", "delete", "b comment kept"),
		marked(event(12, "gone", "post", "afterwards")), marked(event(12, "a", "edit", "a comment kept")),
	}
	s.Send(removal...)
	s.Sync()
	require.Equal(t, []string{"kept"}, s.objects("a"))
	require.NotContains(t, s.Expect(http.StatusOK, get, "/admin/export", "").Body, marker)

	s.Send(history...)       // Sending the events again brings nothing back.
	awaitRemoval := func() { // Sweeps go on by timers, which a sync does not wait for.
		for began := time.Now(); len(markedTopics(t, o.Kafka, o.Namespace, true)) > 0; s.Sync() {
			require.Less(t, time.Since(began), 30*time.Second, "still in %v", markedTopics(t, o.Kafka, o.Namespace, true))
		}
		s.Sync()
	}
	awaitRemoval()
	model := feedtest.NewModel(append(history, removal...))
	s.RequirePosts(model, "a", "kept", "p1", "regretted")
	s.RequireFollows(model, "a", "gone")
	require.Len(t, deadLetters(t, s), 1, "only the edit of another's post")

	if kafka != nil { // A real broker compacts when it sees fit.
		kafka.Compact()
		require.Empty(t, markedTopics(t, o.Kafka, o.Namespace, false))
	}
	o.Generation = 2 // The inbox still has the text, and is read again.
	s = s.restart(t, o)
	s.Sync()
	s.RequirePosts(model, "a", "kept", "p1", "regretted")
	require.Equal(t, []string{"kept"}, s.objects("a"))
	awaitRemoval()

	redis := testenv.RedisClient(t, o.Redis)
	for _, key := range redis.Keys(t.Context(), o.Namespace+":*").Val() {
		require.NotContains(t, fmt.Sprint(key, redis.ZRange(t.Context(), key, 0, -1).Val(), redis.Get(t.Context(), key).Val()), marker)
	}
	if o.Elasticsearch != "" {
		reply, err := feedtest.Client{URL: o.Elasticsearch}.Try(get, "/"+o.Namespace+".*/_search?size=10000", nil)
		require.NoError(t, err)
		require.Contains(t, reply.Body, "kept")
		require.NotContains(t, reply.Body, marker)
	}
}
