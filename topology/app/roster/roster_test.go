package roster_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app/roster"
)

func TestWithoutKafkaAnInstanceServesOnlyWhileItIsKnownToBeAlone(t *testing.T) {
	kafka, err := kfake.NewCluster(kfake.NumBrokers(1))
	require.NoError(t, err)
	graph, err := topology.New(roster.Topic)
	require.NoError(t, err)
	ctx := testenv.Context(t)
	join := func(witness roster.Witness) *roster.Roster {
		runtime, err := topology.Start(ctx, graph, topology.Config{Brokers: kafka.ListenAddrs(), Namespace: testenv.Namespace(t), Dir: t.TempDir()})
		require.NoError(t, err)
		r := roster.New(runtime, witness)
		t.Cleanup(func() { _, _ = r.Close(), runtime.Close() })
		require.NoError(t, r.Join(ctx))
		testenv.Await(t, "readiness", func() bool { return r.CatchUp(func() error { return nil }) == nil && r.Ready() })
		return r
	}
	began := time.Now()
	var cutOffHasLapsed atomic.Bool
	newcomer := join(func(context.Context, string, time.Duration) (string, bool, error) {
		if cutOffHasLapsed.Swap(true) {
			return "", true, nil
		}
		return "cut off", true, nil
	})
	require.NoError(t, newcomer.AwaitUnheard(ctx))
	require.Greater(t, time.Since(began), roster.Lease, "a newcomer must wait out one that it cannot hear")

	var rival atomic.Bool
	alone := join(func(_ context.Context, name string, _ time.Duration) (string, bool, error) {
		if rival.Load() {
			return "rival", true, nil
		}
		return name, true, nil
	})
	require.NoError(t, alone.AwaitUnheard(ctx))
	unsure := map[string]*roster.Roster{
		"down": join(func(context.Context, string, time.Duration) (string, bool, error) {
			return "", false, errors.New("down")
		}),
		"evicted": join(func(context.Context, string, time.Duration) (string, bool, error) { return "", true, nil }),
		"deposed": join(func(_ context.Context, name string, _ time.Duration) (string, bool, error) { return name, false, nil }),
	}
	require.ErrorContains(t, unsure["down"].AwaitUnheard(ctx), "down")

	kafka.Close()
	require.Never(t, func() bool { return !alone.Ready() }, roster.Lease+time.Second, 50*time.Millisecond)
	for witness, r := range unsure {
		require.False(t, r.Ready(), witness)
	}
	rival.Store(true)
	require.Eventually(t, func() bool { return !alone.Ready() }, roster.Lease/2, 10*time.Millisecond)
}
