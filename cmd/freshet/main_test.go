package main_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/feedtest"
)

func absolute(t *testing.T, path string) string {
	path, err := filepath.Abs(path)
	require.NoError(t, err)
	return path
}

func TestAcknowledgedEventsSurviveKills(t *testing.T) {
	t.Parallel()
	in, random := install(t), rand.New(rand.NewPCG(4, 0))
	history := feedtest.History(random, 3000)
	for part := range slices.Chunk(history, len(history)/8+1) {
		in.serve("--feed-cap=5", "--push-limit=6")
		for batch := range slices.Chunk(part, 20) {
			in.Send(batch...)
			in.Page("/feed/timeline?userId=" + feedtest.Accounts[random.IntN(4)])
		}
		time.Sleep(time.Duration(random.IntN(30)) * time.Millisecond) // It moves the kill about in the pipeline.
		in.kill()
	}
	in.serve("--feed-cap=5", "--push-limit=6")
	in.RequireAll(history)

	// An export gives the same feeds in another installation, with another number of partitions.
	exported, err := in.command("export").Output()
	require.NoError(t, err)
	other := install(t)
	other.serve("--partitions=3")
	output, ok := other.run(bytes.NewReader(exported), "import")
	require.True(t, ok, output)
	other.RequireAll(history)
}

func TestImport(t *testing.T) {
	t.Parallel()
	in, events := install(t), absolute(t, "../../testdata/import/events.jsonl")
	expect := func(ok bool, want, stdin string, args ...string) {
		t.Helper()
		output, succeeded := in.run(strings.NewReader(stdin), append([]string{"import"}, args...)...)
		require.Contains(t, output, want)
		require.Equal(t, ok, succeeded, output)
	}
	expect(false, "no service key", "", events)
	expect(false, "is freshet serve running there?", "", "--api-key=k", events)
	in.serve()
	expect(false, "401 Unauthorized", "", "--api-key=k", events)
	expect(false, "no such file", "", events, "missing.jsonl")
	require.Empty(t, in.Timeline("otter", 20), "nothing is sent if a file is missing")

	for range 2 {
		expect(true, "imported 3 events", "", events)
		expect(true, "imported 4 events", "", "--verb", "Follow", absolute(t, "../../testdata/import/follows.csv"))
		require.Len(t, in.Timeline("otter", 20), 2)
	}
	in.Expect(http.StatusOK, http.MethodPost, "/events?wait=true", `{"actorId":"gone","verb":"unfollow","objectId":"heron","publishAt":"1980-01-01T00:00:00Z"}`)
	expect(false, "standard input: line 2: expected 2 columns", "new heron\nbroken\ngone heron\n", "--verb", "follow", "-")
	require.Len(t, in.Timeline("new", 20), 1, "the good rows go in")
	require.Empty(t, in.Timeline("gone", 20), "a row loses to any dated event")

	second, succeeded := in.run(nil, "serve", "--listen", "127.0.0.1:0")
	require.False(t, succeeded)
	require.Contains(t, second, "is in use by another freshet server")
	in.stop()
}

// curlLine matches the lines that the demo prints.
var curlLine = regexp.MustCompile(`curl -H 'Authorization: Bearer (\S+)' 'http://[^/]+([^']+)'(?: -d '([^']+)')?$`)

func TestTheDemoIsLiveAndItsLinesWork(t *testing.T) {
	t.Parallel()
	in := install(t)
	in.env = append(in.env, "TMPDIR="+in.home)
	var calls [][]string
	for output := in.launch("demo"); len(calls) < 3 && output.Scan(); {
		if call := curlLine.FindStringSubmatch(output.Text()); call != nil {
			calls = append(calls, call)
		}
	}
	require.Len(t, calls, 3)
	in.Key = calls[0][1]
	require.Len(t, in.Page(calls[0][2]).Entries, 3)
	require.Len(t, in.Page(calls[2][2]).Entries, 3)
	in.Expect(http.StatusOK, http.MethodPost, calls[1][2], calls[1][3])
	require.Contains(t, in.Expect(http.StatusOK, http.MethodGet, "/feed/timeline?userId=otter", "").Body, "Hello, river!")
	for newest, since := in.Page(calls[0][2]).Entries[0].ActivityID, time.Now(); in.Page(calls[0][2]).Entries[0].ActivityID == newest; {
		require.Less(t, time.Since(since), time.Minute, "nothing new arrives")
		time.Sleep(50 * time.Millisecond)
	}
	in.stop()
	left, err := os.ReadDir(in.home)
	require.NoError(t, err)
	require.Empty(t, left)
}

// The guide's own code, built as a separate module, takes over an installation that has been in use.
func TestTheGuideWorksAsWritten(t *testing.T) {
	t.Parallel()
	guide, err := os.ReadFile("../../docs/add-a-processor.md")
	require.NoError(t, err)
	in, module := install(t), t.TempDir()
	code := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllSubmatch(guide, -1)
	require.Len(t, code, 2)
	for i, name := range []string{"main.go", "main_test.go"} {
		require.NoError(t, os.WriteFile(filepath.Join(module, name), code[i][1], 0o600))
	}
	for _, args := range [][]string{{"mod", "init", "example.org/myfeed"}, {"work", "init", ".", absolute(t, "../..")}, {"test"}, {"build"}} {
		step := exec.CommandContext(t.Context(), "go", args...)
		step.Dir = module
		output, err := step.CombinedOutput()
		require.NoError(t, err, "go %v: %s", args, output)
	}

	in.serve()
	for i := range 3 {
		in.Send(feedtest.Event{ActorID: "otter", Verb: "post", ObjectID: fmt.Sprint(i)})
	}
	in.Sync()
	in.stop()
	in.binary = filepath.Join(module, "myfeed")
	in.serve()
	in.Sync()
	require.Equal(t, "3\n", in.Expect(http.StatusOK, http.MethodGet, "/post-counts/otter", "").Body)
	require.Len(t, in.Timeline("otter", 20), 3)
	feedtest.Client{T: t, URL: in.URL}.Expect(http.StatusUnauthorized, http.MethodGet, "/post-counts/otter", "")

	own, _ := in.run(nil, "topology", "--server=")
	require.Contains(t, own, "processor post-counts (exactly once)")
	in.binary = binary
	servers, _ := in.run(nil, "topology")
	require.Equal(t, own, servers)
	drawing, _ := in.run(nil, "topology", "--format=mermaid")
	require.Contains(t, drawing, `[("post-counts")]`)
}
