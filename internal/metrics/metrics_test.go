package metrics_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/metrics"
	"github.com/freshetfeed/freshet/topology"
	appmetrics "github.com/freshetfeed/freshet/topology/app/metrics"
	"github.com/freshetfeed/freshet/topology/app/web"
)

func requireSeries(t *testing.T, m *appmetrics.Metrics, state *appmetrics.State, want ...string) string {
	t.Helper()
	w := httptest.NewRecorder()
	m.Serve(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil), state)
	require.Subset(t, strings.Split(w.Body.String(), "\n"), want)
	return w.Body.String()
}

func TestRedisTripsAreCountedByKind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry := appmetrics.New()
		m, ctx := metrics.New(registry), t.Context()
		for _, outcome := range []error{nil, redis.Nil, context.Canceled, errors.New("refused")} {
			read := m.Redis().ProcessHook(func(context.Context, redis.Cmder) error { return outcome })
			require.Equal(t, outcome, read(ctx, redis.NewCmd(ctx, "get", "key")))
		}
		write := m.Redis().ProcessPipelineHook(func(context.Context, []redis.Cmder) error { time.Sleep(time.Second); return nil })
		require.NoError(t, write(ctx, []redis.Cmder{redis.NewCmd(ctx, "multi"), redis.NewCmd(ctx, "ZADD", "key", 1, []byte("ab"))}))
		requireSeries(t, registry, &appmetrics.State{},
			`freshet_redis_commands_total{kind="read"} 4`, `freshet_redis_errors_total{kind="read"} 1`, `freshet_redis_slow_trips_total{kind="read"} 0`,
			`freshet_redis_commands_total{kind="write"} 2`, `freshet_redis_slow_trips_total{kind="write"} 1`, `freshet_redis_trip_seconds_sum{kind="write"} 1`,
			`freshet_redis_written_bytes_total 22`)
	})
}

func TestTheNewestAuditDifferencesAreNamed(t *testing.T) {
	state, first := &appmetrics.State{Audited: time.Now()}, time.Date(2030, 1, 31, 0, 0, 0, 0, time.UTC)
	for i := range 150 {
		state.Differences = append(state.Differences, topology.Balance{
			Stream: "entries", Group: "fanout", Window: first.Add(time.Duration(i) * time.Minute), Emitted: topology.Tally{Count: 146, XOR: 1}, Consumed: topology.Tally{Count: int64(i)},
		})
	}
	const series = `freshet_audit_difference{group="fanout",stream="entries",window="2030-01-31T`
	text := requireSeries(t, appmetrics.New(), state, "freshet_audit_uneven_windows 150", series+`02:20:00Z"} 6`, series+`02:26:00Z"} 1`, series+`02:29:00Z"} 3`)
	require.Equal(t, 100, strings.Count(text, series))
}

// hooks are what runs for each request and each round trip, with the work itself left out.
func hooks(ctx context.Context) map[string]func() {
	registry := appmetrics.New()
	m, push := metrics.New(registry), make([]redis.Cmder, 1000)
	for i := range push {
		push[i] = redis.NewCmd(ctx, "ZADD", "freshet:g1:feed:{otter}", "1700000000000000", "member")
	}
	observe, read := registry.Requests([]web.Route{{Method: http.MethodGet, Path: "/feed/timeline"}}), redis.NewCmd(ctx, "zrevrange", "key", 0, 20)
	one := m.Redis().ProcessHook(func(context.Context, redis.Cmder) error { return nil })
	many := m.Redis().ProcessPipelineHook(func(context.Context, []redis.Cmder) error { return nil })
	return map[string]func(){
		"request": func() {
			observe(web.Finished{Method: http.MethodGet, Path: "/feed/timeline", Status: http.StatusOK, Took: time.Millisecond})
		},
		"redis read":  func() { _ = one(ctx, read) },
		"1000 pushes": func() { _ = many(ctx, push) },
	}
}

func TestHooksDoNotAllocate(t *testing.T) {
	for name, hook := range hooks(t.Context()) {
		require.Zero(t, testing.AllocsPerRun(100, hook), name)
	}
}

func BenchmarkHooks(b *testing.B) {
	for name, hook := range hooks(b.Context()) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				hook()
			}
		})
	}
}
