package server_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app/web"
	"github.com/freshetfeed/freshet/views/api"
)

const get, post = http.MethodGet, http.MethodPost

func problem(t *testing.T, reply feedtest.Reply) (p api.Problem) {
	t.Helper()
	require.Equal(t, "application/problem+json", reply.Header.Get("Content-Type"))
	require.NoError(t, json.Unmarshal([]byte(reply.Body), &p))
	require.Equal(t, reply.Status, p.Status)
	return p
}

func TestOneInvalidEventStoresNone(t *testing.T) {
	s := start(t, options(t))
	good := `{"actorId":"a","verb":"post"}`
	refused := problem(t, s.Expect(http.StatusUnprocessableEntity, post, "/events", good+`{"actorId":"a","verb":"post","visiblity":"private"}`+good+`{"verb":"post"}`))
	require.Len(t, refused.Errors, 2)
	require.Equal(t, []any{1, "visiblity", web.Invalid{Index: 3, Field: "actorId", Cause: "is required"}},
		[]any{refused.Errors[0].Index, refused.Errors[0].Field, refused.Errors[1]})

	for _, over := range []struct {
		status int
		body   string
	}{
		{http.StatusRequestEntityTooLarge, strings.Repeat(good, codecs.MaxBatchEvents+1)},
		{http.StatusUnprocessableEntity, `{"actorId":"a","verb":"post","content":"` + strings.Repeat("x", codecs.MaxContentBytes+1) + `"}`},
		{http.StatusUnprocessableEntity, `{"actorId":"a","verb":"post","meta":` + strings.Repeat(`{"a":`, 1e6)},
		{http.StatusUnprocessableEntity, strings.Repeat("[", 1e6)},
	} {
		_ = problem(t, s.Expect(over.status, post, "/events", over.body))
	}
	// Wrapped, the body has no length, so the server must count.
	reply, err := s.Try(post, "/events", io.MultiReader(strings.NewReader(strings.Repeat(" ", codecs.MaxBatchBytes+1))))
	require.NoError(t, err)
	require.Equal(t, http.StatusRequestEntityTooLarge, problem(t, reply).Status)
	s.Sync()
	require.Empty(t, s.Timeline("a", 20))
}

func TestEventsWithoutIDOrTimeKeepTheOrderOfTheirRequest(t *testing.T) {
	s := start(t, options(t))
	var body strings.Builder
	for i := range 300 { // several records of the inbox
		fmt.Fprintf(&body, `{"actorId":7,"verb":"Post","content":"%d %s"}`+"\n", i/2, strings.Repeat("x", 1000))
	}
	require.JSONEq(t, `{"accepted":300}`, s.Expect(http.StatusOK, post, "/events?wait=true", body.String()).Body)
	timeline := s.Timeline("7", 100)
	require.Len(t, timeline, 300)
	for i, e := range timeline {
		require.True(t, strings.HasPrefix(*e.Content, fmt.Sprint((299-i)/2, " ")))
		require.Equal(t, e.ActivityID, e.ObjectID)
		require.True(t, i == 0 || e.PublishAt.Before(timeline[i-1].PublishAt))
		require.WithinDuration(t, time.Now(), e.PublishAt, time.Minute)
	}
}

func TestTheLargestEventPassesThrough(t *testing.T) {
	s := start(t, options(t))
	id, tag := strings.Repeat("i", codecs.MaxIDBytes), `"`+strings.Repeat("t", codecs.MaxTagBytes)+`"`
	fields := fmt.Sprintf(`"actorId":%q,"objectId":%[1]q,"content":"%s","tags":[%s],"meta":{"a":"%s"},"embedding":[%s1]}`, id,
		strings.Repeat(`\u0001`, codecs.MaxContentBytes), strings.Repeat(tag+",", codecs.MaxTags-1)+tag,
		strings.Repeat("m", codecs.MaxMetaBytes-8), strings.Repeat("0.5,", codecs.MaxEmbedding-1))
	s.Expect(http.StatusOK, post, "/events?wait=true", `{"verb":"post",`+fields+`{"verb":"edit",`+fields+`{"verb":"share",`+fields)
	timeline := s.Timeline(id, 20)
	require.Len(t, timeline, 2)
	require.Len(t, *timeline[0].Object.Content, codecs.MaxContentBytes)
	require.Empty(t, deadLetters(t, s))
}

func TestBadReadsAre400(t *testing.T) {
	s := start(t, options(t))
	s.Send(event(1, "a", "post", "p1"), event(2, "a", "post", "p2"))
	s.Sync()
	cursor := *s.Page("/feed/timeline?userId=a&limit=1").Cursor
	for path, want := range map[string]string{
		"/feed/timeline":                                      "userId is required",
		"/feed/timeline?userId=a%00b":                         "userId holds a control character",
		"/feed/timeline?userId=%zz":                           "malformed query string",
		"/feed/profile?userId=a":                              "actorId is required",
		"/feed/timeline?userId=a&limit=0":                     "limit must be from 1 to 100",
		"/feed/timeline?userId=a&limit=101":                   "limit must be from 1 to 100",
		"/feed/timeline?userId=a&limit=ten":                   "limit must be from 1 to 100",
		"/feed/timeline?userId=b&cursor=" + cursor:            "another reader or feed",
		"/feed/profile?actorId=a&userId=a&cursor=" + cursor:   "another reader or feed",
		"/feed/timeline?userId=a&cursor=" + cursor[1:] + "AA": "damaged",
	} {
		require.Contains(t, problem(t, s.Expect(http.StatusBadRequest, get, path, "")).Detail, want)
	}
}

func deadLetters(t *testing.T, s running) (letters []topology.DeadLetter) {
	for r, err := range topology.DeadLetters.Read(t.Context(), s.API().Host) {
		require.NoError(t, err)
		letters = append(letters, r.Value)
	}
	return letters
}

func TestAnyKafkaClientCanWriteTheInbox(t *testing.T) {
	o := options(t)
	o.Kafka = testenv.Kafka(t)
	s := start(t, o)
	config := topology.Config{}.SaramaConfig()
	config.Producer.Partitioner = sarama.NewMurmur2Partitioner
	producer, err := sarama.NewSyncProducer(o.Kafka, config)
	require.NoError(t, err)
	stamp := time.Now().UTC().Truncate(time.Millisecond).Add(-time.Minute)
	const trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	for i, value := range []string{
		`{"activityId":"e1","actorId":"a","verb":"post","content":"first"}`, `not JSON`, `{"actorId":"a","verb":"poke"}`,
		`{"activityId":"e1","actorId":"a","verb":"post","content":"second"}`, `{"actorId":"b","verb":"post"}`, `{"actorId":"b","verb":"post"}`,
	} {
		_, _, err := producer.SendMessage(&sarama.ProducerMessage{
			Topic: o.Namespace + ".events", Key: sarama.StringEncoder(fmt.Sprint(i)), Value: sarama.StringEncoder(value), Timestamp: stamp,
			Headers: []sarama.RecordHeader{{Key: []byte("traceparent"), Value: []byte(trace)}},
		})
		require.NoError(t, err)
	}
	require.NoError(t, producer.Close())
	s.Sync()
	want := feedtest.Event{ActivityID: "e1", ActorID: "a", Verb: "post", ObjectID: "e1", PublishAt: stamp, Visibility: "public", Content: new("first")}
	want.Totals, want.Viewer = new(feedtest.Totals), new(feedtest.Viewer)
	require.Equal(t, []feedtest.Event{want}, s.Timeline("a", 20))
	require.Len(t, s.Timeline("b", 20), 2)
	letters := deadLetters(t, s)
	require.Len(t, letters, 3)
	require.Equal(t, "not JSON", string(letters[0].Value))
	require.Contains(t, letters[2].Cause, `activityId "e1" belongs to another event`)
	for r, err := range ingest.ByPost.Read(t.Context(), s.API().Host) {
		require.NoError(t, err)
		require.Equal(t, []topology.Header{{Key: "traceparent", Value: []byte(trace)}}, r.Headers)
	}
}

// The broker is one that the test can stop, whatever the other services are.
func TestWithKafkaDownEventsGet503(t *testing.T) {
	o, dir := options(t), t.TempDir()
	kafka, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.DataDir(dir))
	require.NoError(t, err)
	t.Cleanup(func() { kafka.Close() })
	o.Kafka = kafka.ListenAddrs()
	s := start(t, o)
	s.Send(event(1, "a", "post", "p1"))
	s.Sync()

	kafka.Close()
	for range 3 {
		_ = problem(t, s.Expect(http.StatusServiceUnavailable, post, "/events", `{"actorId":"a","verb":"post"}`))
	}
	_ = problem(t, s.Expect(http.StatusServiceUnavailable, post, "/admin/sync", ""))
	require.Equal(t, []string{"p1"}, s.objects("a"))

	var port int
	_, err = fmt.Sscanf(o.Kafka[0], "127.0.0.1:%d", &port)
	require.NoError(t, err)
	kafka, err = kfake.NewCluster(kfake.Ports(port), kfake.DataDir(dir))
	require.NoError(t, err)
	s.Send(event(2, "a", "post", "p2"))
	s.Sync()
	require.Equal(t, []string{"p2", "p1"}, s.objects("a"))
}
