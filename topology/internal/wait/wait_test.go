package wait

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestCallsDuringARoundShareTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		life, stop := context.WithCancel(t.Context())
		rounds, outcomes := make(chan []int, 3), make(chan error)
		m := NewMerger(life, func(requests []int) error {
			rounds <- requests
			return <-outcomes
		})
		do := func(ctx context.Context, request int) chan error {
			answer := make(chan error, 1)
			go func() { answer <- m.Do(ctx, request) }()
			synctest.Wait()
			return answer
		}
		impatient, giveUp := context.WithCancel(t.Context())
		first, second, third, fourth := do(t.Context(), 1), do(t.Context(), 2), do(impatient, 3), do(t.Context(), 4)
		giveUp()
		require.ErrorIs(t, <-third, context.Canceled)

		outcomes <- nil
		require.NoError(t, <-first)
		synctest.Wait()
		require.Empty(t, second, "it was answered by a round that began before it")

		failure := errors.New("failed")
		outcomes <- failure
		require.ErrorIs(t, <-second, failure)
		require.ErrorIs(t, <-fourth, failure)
		require.Equal(t, [][]int{{1}, {2, 4}}, [][]int{<-rounds, <-rounds})

		last := do(t.Context(), 5)
		stop()
		require.ErrorIs(t, <-last, context.Canceled)
		require.ErrorIs(t, m.Do(t.Context(), 6), context.Canceled)
		outcomes <- nil
		m.Wait()
	})
}

func TestBackoffGrowsUpToItsLimit(t *testing.T) {
	require.Equal(t, 25*time.Millisecond, Retry.Pause(0))
	require.Equal(t, 200*time.Millisecond, Retry.Pause(3))
	require.Equal(t, 5*time.Second, Retry.Pause(1_000_000))
}
