package testenv

import (
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

// RedisSetup says how to start Redis servers of a test's own, from the binary that FRESHET_REDIS_SERVER names. Without
// real services the test is skipped.
type RedisSetup struct {
	// Args are added to each data server's command line.
	Args []string
	// Authority, if set, makes each server demand TLS and a client certificate.
	Authority *Authority
	// Password, if set, is that of each server's default user.
	Password string

	port string // of the next server; any free one if empty
}

// RedisServer is a process that lasts as long as the test. It saves only when told to.
type RedisServer struct {
	// Addr is host and port, and URL has no credentials.
	Addr, URL string
	// Client may do everything.
	Client *redis.Client

	t         testing.TB
	port, bus string
	dir       string
	args      []string
	process   *exec.Cmd
}

// Await waits for a state that a server reaches by itself.
func Await(t testing.TB, what string, reached func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !reached(); time.Sleep(20 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "waited a minute for %s", what)
	}
}

var firstPort, portsTaken = rand.IntN(10_000), atomic.Int32{}

// freePort stays below the ports that the system hands out, so that nothing takes one while its server restarts.
func freePort(t testing.TB) (port string) {
	Await(t, "a free port", func() bool {
		port = strconv.Itoa(21_000 + (firstPort+int(portsTaken.Add(1)))%10_000)
		return isFree(t, port)
	})
	return port
}

func isFree(t testing.TB, port string) bool {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:"+port)
	return err == nil && listener.Close() == nil
}

// StartRedis starts a single server with some arguments.
func StartRedis(t testing.TB, args ...string) *RedisServer { return RedisSetup{Args: args}.Start(t) }

// Start starts a single server.
func (setup RedisSetup) Start(t testing.TB) *RedisServer { return setup.data(t) }

func (setup RedisSetup) data(t testing.TB, args ...string) *RedisServer {
	return setup.launch(t, "", slices.Concat([]string{"--save", "", "--repl-diskless-sync-delay", "0", "--masterauth", setup.Password}, args, setup.Args))
}

func (setup RedisSetup) launch(t testing.TB, config string, args []string) *RedisServer {
	t.Helper()
	if RealRedis() == "" {
		t.Skip("needs real services")
	}
	binary := os.Getenv("FRESHET_REDIS_SERVER")
	require.NotEmpty(t, binary, "FRESHET_REDIS is set, so FRESHET_REDIS_SERVER must name a redis-server binary")
	s := &RedisServer{t: t, port: setup.port, dir: t.TempDir()}
	if s.port == "" {
		s.port = freePort(t)
	}
	s.Addr = "127.0.0.1:" + s.port
	s.URL, config = setup.scheme()+"://"+s.Addr, fmt.Sprintf("bind 127.0.0.1\nrequirepass %q\n%s", setup.Password, config)
	var secure *tls.Config
	if a := setup.Authority; a == nil {
		config += "port " + s.port
	} else {
		secure = a.TLS
		config += fmt.Sprintf("port 0\ntls-port %s\ntls-ca-cert-file %q\ntls-cert-file %q\ntls-key-file %q\ntls-replication yes\ntls-cluster yes", s.port, a.CA, a.Cert, a.Key)
	}
	file := filepath.Join(s.dir, "redis.conf")
	require.NoError(t, os.WriteFile(file, []byte(config+"\n"), 0o600))
	s.args = append([]string{binary, file}, args...)
	s.Client = redis.NewClient(&redis.Options{Addr: s.Addr, Password: setup.Password, TLSConfig: secure, Protocol: 2})
	t.Cleanup(func() {
		_ = s.Client.Close()
		s.Kill()
	})
	s.Restart()
	return s
}

func (setup RedisSetup) scheme() string {
	if setup.Authority != nil {
		return "rediss"
	}
	return "redis"
}

// Kill ends the process at once, if it runs.
func (s *RedisServer) Kill() {
	if s.process != nil {
		_ = s.process.Process.Kill()
		_ = s.process.Wait()
		s.process = nil
	}
}

var started = regexp.MustCompile(`Ready to accept connections|\+monitor master`)

// Restart kills the server and starts it again on the same port, with what it last saved.
func (s *RedisServer) Restart() {
	s.t.Helper()
	s.Kill()
	log, err := os.Create(filepath.Join(s.dir, "log"))
	require.NoError(s.t, err)
	process := exec.CommandContext(s.t.Context(), s.args[0], s.args[1:]...)
	process.Dir, process.Stdout, process.Stderr = s.dir, log, log
	require.NoError(s.t, process.Start())
	require.NoError(s.t, log.Close())
	s.process = process
	Await(s.t, "Redis to start", func() bool {
		text, _ := os.ReadFile(log.Name())
		require.NotRegexp(s.t, "FATAL|Failed|Could not create", string(text))
		return started.Match(text)
	})
}

// Do runs a command that must succeed, and returns its answer as text.
func (s *RedisServer) Do(command ...any) string {
	s.t.Helper()
	answer, err := s.Client.Do(s.t.Context(), command...).Result()
	require.NoError(s.t, err, command)
	return fmt.Sprint(answer)
}

// AwaitAnswer waits until the answer to a command holds some text.
func (s *RedisServer) AwaitAnswer(text string, command ...any) {
	s.t.Helper()
	Await(s.t, text, func() bool { return strings.Contains(fmt.Sprint(s.Client.Do(s.t.Context(), command...).Val()), text) })
}

// Follow makes the server a replica of another, and waits until it has the other's data.
func (s *RedisServer) Follow(master *RedisServer) {
	s.t.Helper()
	s.Do("replicaof", "127.0.0.1", master.port)
	s.AwaitAnswer("master_link_status:up", "info", "replication")
}

// RedisSentinel is a master, its replica and one sentinel, which knows them as "main".
type RedisSentinel struct {
	// URL has no credentials.
	URL                       string
	Master, Replica, Sentinel *RedisServer
}

// StartSentinel returns once the sentinel could promote the replica. It does so a second after the master has died.
func (setup RedisSetup) StartSentinel(t testing.TB) RedisSentinel {
	t.Helper()
	s := RedisSentinel{Master: setup.data(t), Replica: setup.data(t)}
	s.Replica.Follow(s.Master)
	s.Sentinel = setup.Monitor(t, s.Master)
	s.Sentinel.AwaitAnswer("master-link-status ok", "sentinel", "replicas", "main")
	s.URL = setup.scheme() + "+sentinel://" + s.Sentinel.Addr + "?master_name=main"
	return s
}

// Monitor starts a sentinel that takes a server for the master "main".
func (setup RedisSetup) Monitor(t testing.TB, master *RedisServer) *RedisServer {
	t.Helper()
	config := "sentinel monitor main 127.0.0.1 " + master.port + " 1\nsentinel down-after-milliseconds main 1000\n"
	if setup.Password != "" {
		config += fmt.Sprintf("sentinel auth-pass main %q\n", setup.Password)
	}
	return setup.launch(t, config, []string{"--sentinel"})
}

// FailToSave has a snapshot fail, after which the server answers writes with MISCONF. mend undoes that.
func (s *RedisServer) FailToSave() (mend func()) {
	s.t.Helper()
	require.NoError(s.t, os.Mkdir(filepath.Join(s.dir, "dump.rdb"), 0o700))
	s.Do("config", "set", "save", "3600 1")
	s.Do("bgsave")
	s.AwaitAnswer("rdb_last_bgsave_status:err", "info", "persistence")
	return func() { s.Do("config", "set", "save", "") }
}
