package topology_test

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/topology"
)

func TestALaterVersionOfAProcessorBringsItsStateUpToDate(t *testing.T) {
	ctx := testenv.Context(t)
	config := topology.Config{Brokers: testenv.Kafka(t), Namespace: testenv.Namespace(t), Dir: t.TempDir(), Partitions: 2}
	words := topology.NewStream("words", topology.String, topology.External())
	run := func(options ...topology.Option) *topology.Runtime {
		graph, err := topology.New(topology.Processor("keeper", options...))
		require.NoError(t, err)
		r, err := topology.Start(ctx, graph, config)
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, r.Close()) })
		return r
	}
	keysLeft := func(r *topology.Runtime, table *topology.Table[string]) int {
		keys := map[string]bool{}
		for record, err := range table.Changes().Read(ctx, r) {
			require.NoError(t, err)
			if keys[record.Key] = true; record.Deleted {
				delete(keys, record.Key)
			}
		}
		return len(keys)
	}

	lasting, dropped := topology.NewTable("seen", topology.String), topology.NewTable("dropped", topology.String)
	first := run(topology.Persist(lasting), topology.Persist(dropped), topology.Input(words, func(ctx *topology.Context, key, value string) error {
		lasting.Set(ctx, key, value)
		dropped.Set(ctx, key, value)
		return nil
	}))
	require.NoError(t, words.Publish(ctx, first, topology.Record[string]{Key: "a"}, topology.Record[string]{Key: "b"}))
	require.NoError(t, first.Sync(ctx))
	require.Equal(t, 2, keysLeft(first, dropped))
	require.NoError(t, first.Close())

	var calls atomic.Int32
	expiring := topology.NewTable("seen", topology.String, topology.TTL(time.Millisecond))
	later := []topology.Option{
		topology.Persist(expiring), topology.Discard("dropped"), topology.Input(words, func(*topology.Context, string, string) error { return nil }),
		topology.Once("count", func(*topology.Context) error { calls.Add(1); return nil }),
	}
	second := run(later...)
	require.Eventually(t, func() bool { return keysLeft(second, expiring)+keysLeft(second, dropped) == 0 }, time.Minute, 20*time.Millisecond)
	require.NoError(t, second.Close())
	require.EqualValues(t, 2, calls.Load(), "once in each partition")

	third := run(later...)
	require.NoError(t, words.Publish(ctx, third, topology.Record[string]{Key: "a"}, topology.Record[string]{Key: "b"}))
	require.NoError(t, third.Sync(ctx))
	require.EqualValues(t, 2, calls.Load())
}

func TestWhatAProcessorEmitsAfterAnotherGroupComesLast(t *testing.T) {
	entered := topology.NewStream("entered", topology.String, topology.External())
	detour, held := topology.NewStream("detour", topology.String), topology.NewStream("held", topology.String)
	released, passed := topology.NewStream("released", topology.String), topology.NewStream("passed", topology.String)
	order := topology.NewTable("order", topology.String)
	forward := func(to *topology.Stream[string], pause time.Duration) topology.Handler[string] {
		return func(ctx *topology.Context, key, value string) error {
			time.Sleep(pause)
			to.Emit(ctx, key, value)
			return nil
		}
	}
	note := func(ctx *topology.Context, key, value string) error {
		order.Set(ctx, key, order.Get(ctx, key)+value+" ")
		return nil
	}
	graph, err := topology.New(
		topology.Processor("split", topology.Output(detour), topology.Output(held), topology.Input(entered, func(ctx *topology.Context, key, value string) error {
			map[string]*topology.Stream[string]{"item": detour, "change": held}[value].Emit(ctx, key, value)
			return nil
		})),
		topology.Processor("hold", topology.After("order"), topology.Output(released), topology.Input(held, forward(released, 0))),
		topology.Processor("slow", topology.Output(passed), topology.Input(detour, forward(passed, 50*time.Millisecond))),
		topology.Processor("order", topology.Persist(order), topology.Input(released, note), topology.Input(passed, note)),
		topology.Serve(order),
	)
	require.NoError(t, err)
	ctx := testenv.Context(t)
	driver, err := graph.Drive(topology.Config{})
	require.NoError(t, err)
	runtime, err := topology.Start(ctx, graph, topology.Config{Brokers: testenv.Kafka(t), Namespace: testenv.Namespace(t), Dir: t.TempDir()})
	require.NoError(t, err)
	defer func() { require.NoError(t, runtime.Close()) }()

	for _, host := range []topology.Host{driver, runtime} {
		require.NoError(t, entered.Publish(ctx, host, topology.Record[string]{Key: "k", Value: "item"}, topology.Record[string]{Key: "k", Value: "change"}))
		require.NoError(t, host.Await(ctx, "order"))
		view, err := order.View(host)
		require.NoError(t, err)
		got, err := view.Get("k")
		require.NoError(t, err)
		require.True(t, slices.Equal([]string{"item", "change"}, strings.Fields(got)), got)
	}
}

func TestASyncFollowsWhatIsSentBackToAProcessorThatWaitsForTheSender(t *testing.T) {
	entered := topology.NewStream("entered", topology.String, topology.External())
	released, sentBack := topology.NewStream("released", topology.String), topology.NewStream("sent-back", topology.String)
	rounds := topology.NewTable("rounds", topology.String)
	release := func(ctx *topology.Context, key, value string) error {
		time.Sleep(200 * time.Millisecond)
		released.Emit(ctx, key, value)
		return nil
	}
	graph, err := topology.New(
		topology.Processor("hold", topology.After("rounds"), topology.Output(released), topology.Input(entered, release), topology.Feedback(sentBack, release)),
		topology.Processor("rounds", topology.Persist(rounds), topology.Output(sentBack), topology.Input(released, func(ctx *topology.Context, key, value string) error {
			rounds.Set(ctx, key, value)
			if value == "first" {
				sentBack.Emit(ctx, key, "second")
			}
			return nil
		})),
		topology.Serve(rounds),
	)
	require.NoError(t, err)
	ctx := testenv.Context(t)
	runtime, err := topology.Start(ctx, graph, topology.Config{Brokers: testenv.Kafka(t), Namespace: testenv.Namespace(t), Dir: t.TempDir()})
	require.NoError(t, err)
	defer func() { require.NoError(t, runtime.Close()) }()

	require.NoError(t, entered.Publish(ctx, runtime, topology.Record[string]{Key: "k", Value: "first"}))
	require.NoError(t, runtime.Sync(ctx))
	view, err := rounds.View(runtime)
	require.NoError(t, err)
	got, err := view.Get("k")
	require.NoError(t, err)
	require.Equal(t, "second", got)
}
