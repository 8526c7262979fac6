package topology_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/topology"
)

func TestEachOfManyConcurrentWaitsSeesItsOwnWrite(t *testing.T) {
	parts := func() []topology.Part { return []topology.Part{summing(nil), topology.Serve(sums)} }
	onBoth(t, parts, func(t *testing.T, host topology.Host) {
		ctx := testenv.Context(t)
		view, err := sums.View(host)
		require.NoError(t, err)
		waits := []func(context.Context) error{
			host.Sync, host.SyncForeground,
			func(ctx context.Context) error { return host.CatchUp(ctx, "sums") },
			func(ctx context.Context) error { return host.Await(ctx, "sums", "sums") },
		}
		var callers errgroup.Group
		for i := range 16 {
			callers.Go(func() error {
				key := strconv.Itoa(i)
				for want := int64(1); want <= 5; want++ {
					if err := numbers.Publish(ctx, host, topology.Record[int64]{Key: key, Value: 1}); err != nil {
						return err
					}
					if err := waits[i%len(waits)](ctx); err != nil {
						return err
					}
					if got, err := view.Get(key); got != want {
						return errors.Join(fmt.Errorf("key %s is %d, not %d", key, got, want), err)
					}
				}
				return nil
			})
		}
		require.NoError(t, callers.Wait())
		require.ErrorContains(t, host.Await(ctx, "sums", "nobody"), "no group is named nobody")
	})
}

func TestAHandlerMayWaitForOneGroupWhileASyncWaitsForIt(t *testing.T) {
	t.Parallel()
	var host atomic.Pointer[topology.Runtime]
	called, resume := make(chan struct{}, 1), make(chan struct{})
	waiter := topology.Processor("waiter", topology.Input(words, func(ctx *topology.Context, _, _ string) error {
		topology.Notify(called)
		select {
		case <-resume:
		case <-ctx.Context().Done():
		}
		return host.Load().Await(ctx.Context(), "sums")
	}))
	r := start(t, onKafka(t), summing(nil), waiter)
	host.Store(r)
	send(t, r, words, "k", "wait")
	<-called

	// The pass that this call begins goes on after it, and cannot end before the handler does.
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, r.Sync(brief), context.DeadlineExceeded)
	require.NoError(t, r.CatchUp(testenv.Context(t), "sums"))
	close(resume)
	settle(t, r)
}
