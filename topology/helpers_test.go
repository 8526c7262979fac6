package topology_test

import (
	"cmp"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/topology"
)

var (
	numbers = topology.NewStream("numbers", topology.Int64, topology.External())
	words   = topology.NewStream("words", topology.String, topology.External())
	results = topology.NewStream("results", topology.Int64)
	sums    = topology.NewTable("sums", topology.Int64)
)

// summing adds each number to its key's sum and emits the sum, after asking check, which may be nil.
func summing(check topology.Handler[int64], options ...topology.Option) topology.Group {
	return topology.Processor("sums", topology.Persist(sums), topology.Output(results), topology.Options(options...),
		topology.Input(numbers, func(ctx *topology.Context, key string, n int64) error {
			sums.Set(ctx, key, sums.Get(ctx, key)+n)
			results.Emit(ctx, key, sums.Get(ctx, key))
			if check == nil {
				return nil
			}
			return check(ctx, key, n)
		}))
}

func drive(t testing.TB, parts ...topology.Part) *topology.Driver {
	t.Helper()
	d, err := topology.NewDriver(parts...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, d.Close()) })
	return d
}

// onKafka returns the configuration of an instance in a new namespace.
func onKafka(t testing.TB) topology.Config {
	return onBrokers(t, testenv.Kafka(t))
}

func onBrokers(t testing.TB, brokers []string) topology.Config {
	return topology.Config{
		Brokers: brokers, Namespace: testenv.Namespace(t), Dir: t.TempDir(), SessionTimeout: 3 * time.Second,
		Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
}

// elsewhere returns the configuration of another instance, or of the same one with its folder wiped.
func elsewhere(t testing.TB, config topology.Config) topology.Config {
	config.Dir = t.TempDir()
	return config
}

func tryStart(t testing.TB, config topology.Config, parts ...topology.Part) (*topology.Runtime, error) {
	t.Helper()
	graph, err := topology.New(parts...)
	require.NoError(t, err)
	r, err := topology.Start(testenv.Context(t), graph, config)
	if err == nil {
		t.Cleanup(func() { require.NoError(t, r.Close()) })
	}
	return r, err
}

func start(t testing.TB, config topology.Config, parts ...topology.Part) *topology.Runtime {
	t.Helper()
	r, err := tryStart(t, config, parts...)
	require.NoError(t, err)
	return r
}

// onBoth runs a test on the driver and on Kafka, which must agree.
func onBoth(t *testing.T, parts func() []topology.Part, test func(t *testing.T, host topology.Host)) {
	t.Parallel()
	t.Run("driver", func(t *testing.T) { test(t, drive(t, parts()...)) })
	t.Run("kafka", func(t *testing.T) { test(t, start(t, onKafka(t), parts()...)) })
}

func send[V any](t testing.TB, host topology.Host, stream *topology.Stream[V], key string, values ...V) {
	t.Helper()
	records := make([]topology.Record[V], len(values))
	for i, v := range values {
		records[i] = topology.Record[V]{Key: key, Value: v}
	}
	require.NoError(t, stream.Publish(testenv.Context(t), host, records...))
}

func settle(t testing.TB, host topology.Host) {
	t.Helper()
	require.NoError(t, host.Sync(testenv.Context(t)))
}

// records returns a stream's records by key, and in order within a key.
func records[V any](t testing.TB, host topology.Host, stream *topology.Stream[V]) (all []topology.Record[V]) {
	t.Helper()
	for r, err := range stream.Read(testenv.Context(t), host) {
		require.NoError(t, err)
		all = append(all, r)
	}
	slices.SortStableFunc(all, func(a, b topology.Record[V]) int { return cmp.Compare(a.Key, b.Key) })
	return all
}

func values[V any](t testing.TB, host topology.Host, stream *topology.Stream[V]) (all []V) {
	t.Helper()
	for _, r := range records(t, host, stream) {
		all = append(all, r.Value)
	}
	return all
}

// contents returns all of a served table.
func contents[V any](t testing.TB, host topology.Host, table *topology.Table[V]) map[string]V {
	t.Helper()
	view, err := table.View(host)
	require.NoError(t, err)
	all := map[string]V{}
	require.NoError(t, view.Scan("", "", func(key string, value V) bool {
		all[key] = value
		return true
	}))
	return all
}

// eventually is for what the sync barrier does not cover: timers, and the state of a group that is held.
func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		require.False(t, time.Now().After(deadline), "still waiting until %s", what)
	}
}
