package released_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/testenv"
)

var release = flag.String("release", "", "the commit that TestGenerate makes fixtures with")

// The release's source is built as it is, but with two lines added to Go's standard library.
const (
	// age is how far the release's clock is set back. A fixture is thus past every retention and expiry on the day that it
	// is made, and a test that passes then does not begin to fail as time goes by.
	age = 2 * 365 * 24 * time.Hour
	// storedAddress is in the URLs of the fixtures' webhooks. Nothing can listen on port 0, so a server that opens a
	// fixture reaches nobody until its test has changed the URLs. The release dials the address in receiverVariable instead.
	storedAddress    = "127.0.0.1:0"
	receiverVariable = "RELEASED_TEST_RECEIVER"
)

const releaseMain = `package main

import (
	"github.com/freshetfeed/freshet"
	"github.com/freshetfeed/freshet/fixture/extension"
)

func main() { freshet.Main(extension.New()) }
`

func TestGenerate(t *testing.T) {
	if *release == "" {
		t.Skip("it makes fixtures, and needs -release COMMIT")
	}
	require.NotEmpty(t, testenv.RealKafka(), "set FRESHET_KAFKA")
	require.NotEmpty(t, testenv.RealSearch(), "set FRESHET_ELASTICSEARCH")
	commit := run(t, ".", "git", "rev-parse", "--short=7", *release+"^{commit}")
	binary := buildRelease(t, commit)

	for fixture, end := range map[string]func(*server){stoppedFixture: (*server).stop, killedFixture: (*server).kill} {
		t.Run(fixture, func(t *testing.T) {
			dir, endpoint := t.TempDir(), newReceiver(t, "pending")
			s := serve(t, binary, filepath.Join(dir, dataFolder), dialing(endpoint))
			known := fill(t, s, endpoint, "freshet")
			end(s)
			writeJSON(t, dir, factsFile, known)
			pack(t, dir, filepath.Join(fixturesDir, commit, fixture))
		})
	}
	t.Run(kafkaFixture, func(t *testing.T) {
		dir, endpoint, namespace := t.TempDir(), newReceiver(t, "pending"), testenv.Namespace(t)
		s := serve(t, binary, t.TempDir(), dialing(endpoint),
			"--namespace="+namespace, "--kafka="+strings.Join(testenv.RealKafka(), ","), "--elasticsearch="+testenv.RealSearch())
		broker := dialKafka(t, testenv.RealKafka())
		topics := broker.describeTopics(namespace)
		broker.keepAllRecords(topics)
		known := fill(t, s, endpoint, namespace)
		s.stop()
		writeJSON(t, dir, factsFile, known)
		writeJSON(t, dir, kafkaFile, broker.dump(namespace, topics))
		writeJSON(t, dir, searchFile, dumpIndex(t, namespace))
		pack(t, dir, filepath.Join(fixturesDir, commit, kafkaFixture))
	})
}

func dialing(endpoint *receiver) []string {
	return []string{receiverVariable + "=" + endpoint.Listener.Addr().String()}
}

func run(t *testing.T, dir, name string, args ...string) string {
	command := exec.CommandContext(t.Context(), name, args...)
	command.Dir, command.Stderr = dir, t.Output()
	output, err := command.Output()
	require.NoError(t, err, "%s %v", name, args)
	return strings.TrimSpace(string(output))
}

// buildRelease returns the freshet command of a commit, with the fixtures' extension.
func buildRelease(t *testing.T, commit string) string {
	scratch, checkout := t.TempDir(), t.TempDir()
	run(t, "../..", "git", "archive", "--output", filepath.Join(scratch, "source.tar"), commit)
	run(t, checkout, "tar", "-xf", filepath.Join(scratch, "source.tar"))
	require.NoError(t, os.CopyFS(filepath.Join(checkout, "fixture", "extension"), os.DirFS("extension")))
	require.NoError(t, os.WriteFile(filepath.Join(checkout, "fixture", "main.go"), []byte(releaseMain), 0o600))

	library := filepath.Join(run(t, checkout, "go", "env", "GOROOT"), "src")
	replaced := map[string]string{}
	insert := func(file, after, line string) {
		source, err := os.ReadFile(filepath.Join(library, file))
		require.NoError(t, err)
		require.Equal(t, 1, strings.Count(string(source), after), "this version of Go has another %s", file)
		patched := filepath.Join(scratch, filepath.Base(file))
		require.NoError(t, os.WriteFile(patched, []byte(strings.Replace(string(source), after, after+"\n"+line, 1)), 0o600))
		replaced[filepath.Join(library, file)] = patched
	}
	insert("time/time.go", "sec, nsec, mono := runtimeNow()", fmt.Sprintf("sec -= %d", age/time.Second))
	insert("net/dial.go", "func (d *Dialer) DialContext(ctx context.Context, network, address string) (Conn, error) {",
		fmt.Sprintf("if address == %q { address, _ = syscall.Getenv(%q) }", storedAddress, receiverVariable))
	writeJSON(t, scratch, "overlay.json", map[string]map[string]string{"Replace": replaced})

	binary := filepath.Join(scratch, "freshet")
	run(t, checkout, "go", "build", "-trimpath", "-overlay", filepath.Join(scratch, "overlay.json"), "-o", binary, "./fixture")
	return binary
}

// fill gives a server all that a fixture holds. Its last event is acknowledged, but may still be on its way.
func fill(t *testing.T, s *server, endpoint *receiver, namespace string) facts {
	releaseNow := func() string { return time.Now().Add(-age).UTC().Format(time.RFC3339Nano) }
	began := releaseNow()
	known := facts{
		Namespace: namespace,
		Steady:    subscribe(s, "/steady", `{"actorIds":["otter","beaver","mink","vole","eel"]}`),
		Failing:   subscribe(s, "/failing", `{"actorIds":["heron"],"verbs":["post"]}`),
	}

	history, err := os.ReadFile(filepath.Join(fixturesDir, "history.jsonl"))
	require.NoError(t, err)
	for request := range strings.SplitSeq(string(history), "\n\n") {
		s.post(request)
		for line := range strings.Lines(request) {
			var event struct{ ActivityID string }
			require.NoError(t, json.Unmarshal([]byte(line), &event))
			known.ActivityIDs = append(known.ActivityIDs, event.ActivityID)
		}
		for _, reader := range []string{"mink", "vole", "newt"} {
			s.Timeline(reader, 20) // A read fills the reader's cache.
		}
	}
	s.Expect(http.StatusOK, http.MethodPost, "/admin/reviews/pulled/reject", "")
	s.Expect(http.StatusOK, http.MethodPost, "/admin/reviews/edited/approve", "")
	s.Sync() // An erasure ends by feedback.

	await(t, "the first delivery", func() bool { return known.Failing.attempts(s).Delivered == 1 })
	s.post(`{"activityId":"pending","actorId":"heron","verb":"post","content":"Its delivery has failed once"}`,
		`{"activityId":"last-delivered","actorId":"otter","verb":"post","content":"The last to be delivered"}`)
	await(t, "a retry to be stored", func() bool { return known.Failing.attempts(s).Retrying == 1 })
	require.Equal(t, []string{"pulled", "pending"}, endpoint.activityIDs(known.Failing.Path))
	known.Failing.Delivered = 1
	known.PendingMessageID = endpoint.received(known.Failing.Path)[1].header.Get("Webhook-Id")
	await(t, "all deliveries to be stored", func() bool {
		ids := endpoint.activityIDs(known.Steady.Path)
		known.Steady.Delivered = len(ids)
		return slices.Contains(ids, "last-delivered") && known.Steady.attempts(s).Delivered == len(ids)
	})

	window := fmt.Sprintf(`{"from":%q,"to":%q}`, began, releaseNow())
	known.Replay = call[replayJob](s, http.StatusAccepted, http.MethodPost, "/webhooks/"+known.Steady.WebhookID+"/replay", window)
	await(t, "the replay to end", func() bool {
		known.Replay = get[replayJob](s, "/replays/"+known.Replay.JobID)
		return known.Replay.State == "COMPLETED"
	})
	require.Positive(t, known.Replay.Delivered)
	require.Equal(t, attempts{Delivered: known.Steady.Delivered}, known.Steady.attempts(s))

	s.Expect(http.StatusAccepted, http.MethodPost, "/events", `{"activityId":"in-flight","actorId":"tern","verb":"post","content":"Sent just before the end"}`)
	known.ActivityIDs = append(known.ActivityIDs, "pending", "last-delivered", "in-flight")
	return known
}

func subscribe(s *server, path, rules string) webhook {
	request := fmt.Sprintf(`{"url":"http://%s%s","ownerId":"warden","rules":%s}`, storedAddress, path, rules)
	created := call[webhook](s, http.StatusCreated, http.MethodPost, "/webhooks", request)
	created.Path = path
	return created
}

func (w webhook) attempts(s *server) attempts {
	s.T.Helper()
	return get[attempts](s, "/webhooks/"+w.WebhookID+"/attempts")
}
