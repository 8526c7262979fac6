package delivery_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/internal/server"
	"github.com/freshetfeed/freshet/internal/testenv"
)

// childOptions makes the test binary a server that can be killed.
const childOptions = "COURIER_TEST_SERVER"

func TestMain(m *testing.M) {
	if os.Getenv(childOptions) == "" {
		os.Exit(m.Run())
	}
	var o server.Options
	if err := json.Unmarshal([]byte(os.Getenv(childOptions)), &o); err != nil {
		panic(err)
	}
	s, err := server.Start(context.Background(), o, slog.Default())
	if err != nil {
		panic(err)
	}
	<-s.Ready
	fmt.Println(s.URL)
	_, _ = io.Copy(io.Discard, os.Stdin) // It ends with the test's process.
}

func options(t *testing.T) server.Options {
	t.Parallel()
	o := server.Defaults()
	o.Listen, o.DataDir, o.Namespace, o.APIKey = "127.0.0.1:0", t.TempDir(), testenv.Namespace(t), "key-of-the-test-server"
	o.Kafka, o.Redis, o.Elasticsearch = testenv.RealKafka(), testenv.RealRedis(), testenv.RealSearch()
	o.Partitions, o.Webhooks.Allow = 1, []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
	return o
}

type app struct {
	feedtest.Client
	*server.Server
	log *lockedText
}

type lockedText struct {
	sync.Mutex
	text strings.Builder
}

func (l *lockedText) Write(p []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.text.Write(p)
}

func start(t *testing.T, o server.Options) app {
	t.Helper()
	ctx, log := testenv.Context(t), new(lockedText)
	s, err := server.Start(ctx, o, slog.New(slog.NewTextHandler(io.MultiWriter(t.Output(), log), nil)))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	select {
	case <-s.Ready:
	case <-ctx.Done():
		t.Fatal("the server never became ready")
	}
	return app{feedtest.Client{T: t, URL: s.URL, Key: s.Key}, s, log}
}

// spawn starts a server in a process of its own.
func spawn(t *testing.T, o server.Options) (_ app, kill func()) {
	t.Helper()
	text, err := json.Marshal(o)
	require.NoError(t, err)
	child := exec.CommandContext(testenv.Context(t), os.Args[0])
	child.Env, child.Stderr = append(os.Environ(), childOptions+"="+string(text)), t.Output()
	_, err = child.StdinPipe()
	require.NoError(t, err)
	stdout, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	kill = sync.OnceFunc(func() { _, _ = child.Process.Kill(), child.Wait() })
	t.Cleanup(kill)
	url, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	return app{Client: feedtest.Client{T: t, URL: strings.TrimSpace(url), Key: o.APIKey}}, kill
}

// answer has the fields of all the routes' answers.
type answer struct {
	WebhookID, Secret, JobID, State, Worker, Error, DisabledReason, Detail string
	Enabled                                                                bool
	Delivered, Retrying                                                    int
	Attempts                                                               []struct{ Status int }
	Webhooks                                                               []answer
	Cursor                                                                 *string
}

func (a app) call(status int, method, path, body string) (got answer) {
	a.T.Helper()
	require.NoError(a.T, json.Unmarshal([]byte(a.Expect(status, method, path, body).Body), &got))
	return got
}

func (a app) get(path string) answer { return a.call(http.StatusOK, http.MethodGet, path, "") }

// post sends events, each spelt as its id, actor, verb and object, and then more JSON members.
func (a app) post(events ...string) {
	a.T.Helper()
	var body strings.Builder
	for _, e := range events {
		f := append(strings.SplitN(e, " ", 5), `"scope":null`)
		fmt.Fprintf(&body, `{"activityId":%q,"actorId":%q,"verb":%q,"objectId":%q,%s}`+"\n", f[0], f[1], f[2], f[3], f[4])
	}
	a.Expect(http.StatusOK, http.MethodPost, "/events?wait=true", body.String())
}

// postsBy spells some posts of an actor, and returns their ids too.
func postsBy(actor string, from, to int) (events, ids []string) {
	for i := from; i < to; i++ {
		id := fmt.Sprint(actor, i)
		events, ids = append(events, fmt.Sprint(id, " ", actor, " post ", id, ` "content":"text of `, id, `"`)), append(ids, id)
	}
	return events, ids
}

func window(from, to time.Time) string {
	return fmt.Sprintf(`{"from":%q,"to":%q}`, from.Format(time.RFC3339Nano), to.Format(time.RFC3339Nano))
}

func (a app) replay(r *receiver, from, to time.Time) (jobPath string) {
	a.T.Helper()
	return "/replays/" + a.call(http.StatusAccepted, http.MethodPost, r.path+"/replay", window(from, to)).JobID
}

func (a app) finished(jobPath string) (job answer) {
	a.T.Helper()
	eventually(a.T, "the job ends", func() bool { job = a.get(jobPath); return job.State == "COMPLETED" || job.State == "FAILED" })
	return job
}

// eventually is for delivery, which the sync barrier does not cover.
func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		require.False(t, time.Now().After(deadline), "still waiting until %s", what)
	}
}

type request struct {
	Type string
	Data struct{ ActivityID, Content string }

	header http.Header
	body   []byte
	at     time.Time
	status int
}

// receiver is a webhook's endpoint on loopback.
type receiver struct {
	*httptest.Server
	id, path, secret string

	mu       sync.Mutex
	requests []request
	respond  func(http.ResponseWriter, request) int
}

func newReceiver(t testing.TB) *receiver {
	r := &receiver{}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, in *http.Request) {
		got := request{header: in.Header, at: time.Now(), status: http.StatusNoContent}
		got.body, _ = io.ReadAll(in.Body)
		r.mu.Lock()
		respond := r.respond
		r.mu.Unlock()
		if json.Unmarshal(got.body, &got) != nil {
			return // Its sender was killed.
		}
		if respond != nil {
			got.status = respond(w, got)
		}
		r.mu.Lock()
		r.requests = append(r.requests, got)
		r.mu.Unlock()
		w.WriteHeader(got.status)
	}))
	t.Cleanup(r.Close)
	return r
}

func (a app) subscribe(rules string) *receiver {
	a.T.Helper()
	r := newReceiver(a.T)
	made := a.call(http.StatusCreated, http.MethodPost, "/webhooks", fmt.Sprintf(`{"url":%q,"rules":%s}`, r.URL, rules))
	r.id, r.path, r.secret = made.WebhookID, "/webhooks/"+made.WebhookID, made.Secret
	require.Equal(a.T, "webhook.verify", r.take()[0].Type)
	return r
}

func (r *receiver) answerWith(respond func(http.ResponseWriter, request) int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.respond = respond
}

func (r *receiver) answer(status int) {
	r.answerWith(func(http.ResponseWriter, request) int { return status })
}

func (r *receiver) all() []request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// take returns the requests so far, and forgets them.
func (r *receiver) take() (taken []request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken, r.requests = r.requests, nil
	return taken
}

// accepted returns the activity ids, or else the types, of the requests that got a 2xx.
func accepted(requests []request) (ids []string) {
	for _, got := range requests {
		if got.status/100 == 2 && got.Type == "activity" {
			ids = append(ids, got.Data.ActivityID)
		} else if got.status/100 == 2 {
			ids = append(ids, got.Type)
		}
	}
	return ids
}

// expect waits for some activities, requires that nothing else came, and forgets them.
func (r *receiver) expect(t testing.TB, ids ...string) []request {
	t.Helper()
	eventually(t, fmt.Sprintf("%.200v arrive", fmt.Sprint(ids)), func() bool { return len(accepted(r.all())) >= len(ids) })
	got := r.take()
	require.ElementsMatch(t, ids, accepted(got))
	return got
}

func distinct(ids []string) []string { return slices.Compact(slices.Sorted(slices.Values(ids))) }
