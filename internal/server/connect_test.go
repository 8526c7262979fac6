package server_test

import (
	"bytes"
	"encoding/base64"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/freshetfeed/freshet/internal/server"
	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/topology/app"
)

// connected returns options with the services that some flags name, and embedded ones for the rest.
func connected(t *testing.T, o server.Options, flags ...string) server.Options {
	var services struct {
		app.KafkaOptions  `embed:""`
		server.StoreFlags `embed:""`
	}
	parser, err := kong.New(&services)
	require.NoError(t, err)
	_, err = parser.Parse(flags)
	require.NoError(t, err)
	o.KafkaOptions, o.StoreFlags, o.DataDir = services.KafkaOptions, services.StoreFlags, t.TempDir()
	return o
}

func certificates(service string, a testenv.Authority) []string {
	return []string{"--" + service + "-ca", a.CA, "--" + service + "-cert", a.Cert, "--" + service + "-cert-key", a.Key}
}

// requireWorks takes posts through every service: the first read is from the index and the second from the cache.
func requireWorks(t *testing.T, o server.Options) {
	s := start(t, o)
	s.Send(event(1, "{a}", "follow", "b"), event(2, "b", "post", "p1"), event(3, "{a}", "like", "p1"))
	s.Sync()
	require.Equal(t, []string{"p1"}, s.objects("{a}"))
	s.warm("{a}")
	s.Send(event(4, "b", "post", "p2"))
	s.Sync()
	require.Equal(t, []string{"p2", "p1"}, s.objects("{a}"))
	require.Len(t, s.Page("/feed/rank").Entries, 1)
	require.NoError(t, s.Close())
}

// requireRefused wants the start to fail with a cause. Every secret in these tests holds "hunter".
func requireRefused(t *testing.T, cause string, o server.Options) {
	t.Helper()
	var log bytes.Buffer
	s, err := server.Start(testenv.Context(t), o, slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})))
	if err == nil {
		require.NoError(t, s.Close())
	}
	require.ErrorContains(t, err, cause)
	require.NotContains(t, err.Error()+log.String(), "hunter")
}

func TestKafkaThatDemandsTLSAndSASL(t *testing.T) {
	t.Parallel()
	a := testenv.NewAuthority(t)
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		t.Run(mechanism, func(t *testing.T) {
			o := options(t)
			kafka, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.TLS(a.TLS), kfake.EnableSASL(), kfake.Superuser(mechanism, "otter", "hunter2"))
			require.NoError(t, err)
			t.Cleanup(kafka.Close)
			with := func(password string, more ...string) server.Options {
				return connected(t, o, append(more, "--kafka", kafka.ListenAddrs()[0], "--kafka-sasl", strings.ToLower(mechanism), "--kafka-user=otter", "--kafka-password", password)...)
			}
			requireRefused(t, "unknown authority", with("hunter2", "--kafka-tls"))
			requireRefused(t, "brokers", with("hunter2", "--kafka-ca", a.CA))
			requireRefused(t, "brokers", with("hunter3", certificates("kafka", a)...))
			requireWorks(t, with("hunter2", certificates("kafka", a)...))
		})
	}
}

func TestARedisClusterThatDemandsTLSAndAPassword(t *testing.T) {
	o, a := options(t), testenv.NewAuthority(t)
	cluster := testenv.RedisSetup{Authority: &a, Password: "hunter2"}.StartCluster(t)
	with := func(password string) server.Options {
		return connected(t, o, append(certificates("redis", a), "--redis", strings.Replace(cluster.URL, "://", "://:"+password+"@", 1))...)
	}
	requireRefused(t, "WRONGPASS", with("hunter3"))
	requireWorks(t, with("hunter2"))
}

func TestASearchServerThatDemandsTLSAndCredentials(t *testing.T) {
	o, a := options(t), testenv.NewAuthority(t)
	behind, err := url.Parse(testenv.RealSearch())
	require.NoError(t, err)
	relay := httputil.NewSingleHostReverseProxy(behind)
	proxy := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		r.Header.Del("Authorization")
		switch want := map[string]string{"basic": base64.StdEncoding.EncodeToString([]byte("otter:hunter/2")), "apikey": "hunter2"}[strings.ToLower(scheme)]; {
		case given == "" || given != want:
			w.WriteHeader(http.StatusUnauthorized)
		case behind.Host == "":
			w.WriteHeader(http.StatusTeapot)
		default:
			relay.ServeHTTP(w, r)
		}
	}))
	proxy.TLS, proxy.Config.ErrorLog = a.TLS, slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug)
	proxy.StartTLS()
	t.Cleanup(proxy.Close)
	with := func(user string, more ...string) server.Options {
		return connected(t, o, append(append(more, certificates("elasticsearch", a)...), "--elasticsearch", strings.Replace(proxy.URL, "://", "://"+user, 1))...)
	}
	requireRefused(t, "unknown authority", connected(t, o, "--elasticsearch", strings.Replace(proxy.URL, "://", "://otter:hunter%2F2@", 1)))
	for _, wrong := range []server.Options{with(""), with("otter:hunter3@"), with("", "--elasticsearch-api-key=hunter3")} {
		requireRefused(t, "401", wrong)
	}
	for _, right := range []server.Options{with("otter:hunter%2F2@"), with("", "--elasticsearch-api-key=hunter2")} {
		if right.Namespace = testenv.Namespace(t); behind.Host == "" {
			requireRefused(t, "418", right) // It was let in, and there is no server behind.
		} else {
			requireWorks(t, right)
		}
	}
}

func TestBadConnectionFlagsAreNamedAndSecretsAreNot(t *testing.T) {
	o, a := options(t), testenv.NewAuthority(t)
	const kafka, redis, search = "--kafka=127.0.0.1:1", "--redis=redis://:hunter2@127.0.0.1:1", "--elasticsearch=http://otter:hunter2@127.0.0.1:1"
	for cause, flags := range map[string][]string{
		"need --kafka":                    {"--kafka-password=hunter2"},
		"need --redis":                    {"--redis-ca", a.CA},
		"need --elasticsearch":            {"--elasticsearch-api-key=hunter2"},
		"--kafka-sasl must be":            {kafka, "--kafka-user=otter", "--kafka-password=hunter2"},
		"needs --kafka-user":              {kafka, "--kafka-sasl=plain"},
		"--kafka-ca: the file holds no":   {kafka, "--kafka-ca", os.DevNull},
		"--kafka-cert-key: no such file":  {kafka, "--kafka-cert", a.Cert, "--kafka-cert-key=hunter2"},
		"address that begins with rediss": {redis, "--redis-ca", a.CA},
		"address that begins with https":  {search, "--elasticsearch-ca", a.CA},
		"not both":                        {search, "--elasticsearch-api-key=hunter2"},
		"password percent-encoded":        {"--elasticsearch=http://127.0.0.1:1/hunter2@127.0.0.1:1"},
	} {
		requireRefused(t, cause, connected(t, o, flags...))
	}
}
