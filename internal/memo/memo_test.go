package memo_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/memo"
)

func TestAListIsSharedLongerWhileItKeepsChanging(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		version, m := int64(0), memo.Lists[string, int]{Differs: func(before, now int) bool { return before != now }}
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
