package main_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/internal/testenv"
)

// binary is the command as go install builds it.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "freshet-test-")
	if err == nil {
		install := exec.CommandContext(context.Background(), "go", "install", ".")
		install.Env, install.Stderr = append(os.Environ(), "GOBIN="+dir), os.Stderr
		err = install.Run()
	}
	code := 1
	if binary = filepath.Join(dir, "freshet"); err == nil {
		code = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, err)
	}
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

// installation is a home folder, an address and a namespace. The addresses of real services pass through from the
// environment.
type installation struct {
	feedtest.Client
	t       *testing.T
	binary  string
	home    string
	env     []string
	process *exec.Cmd
}

func install(t *testing.T) *installation {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	in := &installation{Client: feedtest.Client{T: t, URL: "http://" + listener.Addr().String()}, t: t, binary: binary, home: t.TempDir()}
	in.env = []string{
		"FRESHET_DATA_DIR=" + filepath.Join(in.home, "data"), "FRESHET_LISTEN=" + listener.Addr().String(),
		"FRESHET_SERVER=" + in.URL, "FRESHET_NAMESPACE=" + testenv.Namespace(t), "FRESHET_API_KEY=",
	}
	t.Cleanup(in.kill)
	return in
}

func (in *installation) command(args ...string) *exec.Cmd {
	command := exec.CommandContext(in.t.Context(), in.binary, args...)
	command.Dir, command.Env = in.home, append(os.Environ(), in.env...)
	return command
}

// run returns what a command printed, and whether it succeeded.
func (in *installation) run(stdin io.Reader, args ...string) (string, bool) {
	command := in.command(args...)
	command.Stdin = stdin
	output, err := command.CombinedOutput()
	return string(output), err == nil
}

// launch starts a server and returns its standard output.
func (in *installation) launch(args ...string) *bufio.Scanner {
	in.process = in.command(args...)
	in.process.Stderr = in.t.Output()
	stdout, err := in.process.StdoutPipe()
	require.NoError(in.t, err)
	require.NoError(in.t, in.process.Start())
	return bufio.NewScanner(stdout)
}

// serve starts a server and returns how long it took to become ready.
func (in *installation) serve(flags ...string) time.Duration {
	began := time.Now()
	in.launch(append([]string{"serve"}, flags...)...)
	require.Eventually(in.t, func() bool {
		reply, err := in.Try(http.MethodGet, "/readyz", nil)
		return err == nil && reply.Status == http.StatusOK
	}, 5*time.Minute, 10*time.Millisecond)
	key, err := os.ReadFile(filepath.Join(in.home, "data", "api-key"))
	require.NoError(in.t, err)
	in.Key = strings.TrimSpace(string(key))
	return time.Since(began)
}

func (in *installation) kill() {
	if in.process != nil {
		_ = in.process.Process.Kill()
		_ = in.process.Wait()
		in.process = nil
	}
}

func (in *installation) stop() {
	require.NoError(in.t, in.process.Process.Signal(syscall.SIGTERM))
	require.NoError(in.t, in.process.Wait())
	in.process = nil
}
