package memo_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/memo"
)

func TestAListIsSharedLongerWhileItKeepsChanging(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		version, m := int64(0), memo.NewLists(func(before, now int) bool { return before != now })
		list, made := 0, 0
		read := func() int {
			value, err := m.Get(t.Context(), "list", version, func() (int, error) { made++; return list, nil })
			require.NoError(t, err)
			return value
		}
		for range 600 {
			list++
			read()
			time.Sleep(100 * time.Millisecond)
		}
		require.Equal(t, 9, made, "at 0, 1, 3, 7 and 15 seconds, and then every 10")

		version++
		require.Equal(t, list, read(), "a sync")

		for range 60 {
			list++
			read()
			time.Sleep(time.Second)
		}
		for range 30 {
			read()
			time.Sleep(time.Second)
		}
		list++
		require.Equal(t, list, read(), "a list that has been quiet shows a change within a second")
	})
}

func TestCallersShareWorkButNotAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m memo.Merger
		var tries, failures atomic.Int32
		var done atomic.Bool
		var callers sync.WaitGroup
		work := func() error {
			time.Sleep(time.Second)
			if tries.Add(1) == 1 {
				return errors.New("the first caller has left")
			}
			done.Store(true)
			return nil
		}
		for range 10 {
			callers.Go(func() {
				if m.Do(t.Context(), done.Load, work) != nil {
					failures.Add(1)
				}
			})
		}
		synctest.Wait()
		hurried, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		require.ErrorIs(t, m.Do(hurried, done.Load, work), context.DeadlineExceeded)
		callers.Wait()
		require.Equal(t, [2]int32{2, 1}, [2]int32{tries.Load(), failures.Load()})
	})
}
