package released_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet"
	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/internal/released/extension"
)

// asCommand, in the environment, turns the test binary into the freshet command with the fixtures' extension.
const asCommand = "RELEASED_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		freshet.Main(extension.New())
		return
	}
	os.Exit(m.Run())
}

// serveFlags are given both to the release and to this build. A century keeps readers active, and a webhook's retry
// pending, however old a fixture is.
var serveFlags = []string{
	"--log-format=json", "serve", "--listen=127.0.0.1:0", "--push-limit=2", "--webhook-allow=127.0.0.1/32",
	"--active-window=876000h", "--webhook-retention=876000h", "--webhook-give-up=876000h",
}

// server is a child process that runs freshet serve.
type server struct {
	feedtest.Client
	process *exec.Cmd
	// logged is closed when the process's log has ended.
	logged chan struct{}
}

// serve starts a binary on a data folder and returns once it is ready.
func serve(t *testing.T, binary, dataDir string, env []string, flags ...string) *server {
	t.Helper()
	s := &server{Client: feedtest.Client{T: t}, logged: make(chan struct{})}
	s.process = exec.CommandContext(t.Context(), binary, slices.Concat(serveFlags, flags, []string{"--data-dir=" + dataDir})...)
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "FRESHET_") })
	s.process.Env = slices.Concat(inherited, env, []string{asCommand + "=1"})
	log, err := s.process.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, s.process.Start())
	t.Cleanup(s.kill)

	address := make(chan string, 1)
	go func() {
		defer close(s.logged)
		for lines := bufio.NewScanner(log); lines.Scan(); {
			_, _ = fmt.Fprintln(t.Output(), lines.Text())
			var line struct{ Msg, URL string }
			err := json.Unmarshal(lines.Bytes(), &line)
			if err == nil && line.Msg == "listening" {
				address <- line.URL
			}
		}
	}()
	select {
	case s.URL = <-address:
	case <-s.logged:
		t.Fatal("the server did not start")
	}
	await(t, "the server to be ready", func() bool {
		reply, err := s.Try(http.MethodGet, "/readyz", nil)
		require.NoError(t, err)
		return reply.Status == http.StatusOK
	})
	key, err := os.ReadFile(filepath.Join(dataDir, "api-key"))
	require.NoError(t, err)
	s.Key = strings.TrimSpace(string(key))
	return s
}

func (s *server) kill() {
	_ = s.process.Process.Kill()
	<-s.logged
	_ = s.process.Wait()
}

func (s *server) stop() {
	s.T.Helper()
	require.NoError(s.T, s.process.Process.Signal(syscall.SIGTERM))
	<-s.logged
	require.NoError(s.T, s.process.Wait())
}

// post sends events, written as JSON, and waits until they show.
func (s *server) post(events ...string) {
	s.T.Helper()
	s.Expect(http.StatusOK, http.MethodPost, "/events?wait=true", strings.Join(events, "\n"))
}

// call makes a request that must get a status, and decodes the answer.
func call[T any](s *server, status int, method, path, body string) (answer T) {
	s.T.Helper()
	reply := s.Expect(status, method, path, body)
	require.NoError(s.T, json.Unmarshal([]byte(reply.Body), &answer), reply.Body)
	return answer
}

func get[T any](s *server, path string) T {
	s.T.Helper()
	return call[T](s, http.StatusOK, http.MethodGet, path, "")
}

// await polls on the test's own goroutine, so that the condition may fail the test.
func await(t testing.TB, what string, condition func() bool) {
	t.Helper()
	deadline := time.Now().Add(3 * time.Minute)
	for !condition() {
		require.True(t, time.Now().Before(deadline), "gave up waiting for %s", what)
		time.Sleep(20 * time.Millisecond)
	}
}
