package topology_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/topology"
)

var (
	closed = topology.NewStream("closed", topology.String)
	late   = topology.NewStream("late", topology.Int64)
)

// seconds reads each number as its own event time.
func seconds(lateness time.Duration) *topology.Stream[int64] {
	return numbers.WithTime(func(n int64) time.Time { return time.Unix(n, 0) }, lateness)
}

// counting counts a stream's records in windows, and describes each window as it closes.
func counting(in *topology.Stream[int64], windows topology.Windows) topology.Group {
	return topology.Processor("windows", topology.Output(closed), topology.IdleAfter(time.Second),
		topology.Aggregate(in, topology.Aggregation[int64, int64]{
			Windows: windows, State: sums, Late: late,
			Add:   func(count, _ int64) int64 { return count + 1 },
			Merge: func(a, b int64) int64 { return a + b },
			Close: func(ctx *topology.Context, key string, w topology.Window, count int64) error {
				closed.Emit(ctx, key, describe(key, w.Start.Unix(), w.End.Unix(), count))
				return nil
			},
		}))
}

func describe(key string, start, end, count int64) string {
	return fmt.Sprintf("%s [%d,%d) %d", key, start, end, count)
}

func TestWindowsEqualABatchComputation(t *testing.T) {
	const lateness, size, step = 8, 6, 2
	fixed := func(step int64) func(string, []int64) []string {
		return func(key string, times []int64) (all []string) {
			for start := int64(-60); start < 200; start += step {
				if n := len(slices.DeleteFunc(slices.Clone(times), func(at int64) bool { return at < start || at >= start+size })); n > 0 {
					all = append(all, describe(key, start, start+size, int64(n)))
				}
			}
			return all
		}
	}
	sessions := func(key string, times []int64) (all []string) {
		for first, i := 0, 0; i < len(times); i++ {
			if i == len(times)-1 || times[i+1] >= times[i]+size {
				all, first = append(all, describe(key, times[first], times[i]+size, int64(i-first+1))), i+1
			}
		}
		return all
	}
	for name, kind := range map[string]struct {
		windows topology.Windows
		batch   func(string, []int64) []string
	}{
		"tumbling": {topology.Tumbling(size * time.Second), fixed(size)},
		"sliding":  {topology.Sliding(size*time.Second, step*time.Second), fixed(step)},
		"sessions": {topology.Sessions(size * time.Second), sessions},
	} {
		t.Run(name, rapid.MakeCheck(func(rt *rapid.T) {
			d, err := topology.NewDriver(counting(seconds(lateness*time.Second), kind.windows))
			require.NoError(rt, err)
			defer func() { require.NoError(rt, d.Close()) }()
			times, newest := map[string][]int64{}, int64(-20)
			for range rapid.IntRange(1, 30).Draw(rt, "records") {
				newest += rapid.Int64Range(0, 5).Draw(rt, "advance")
				key, at := rapid.SampledFrom([]string{"a", "b", "a\x00b", ""}).Draw(rt, "key"), newest-rapid.Int64Range(0, lateness).Draw(rt, "delay")
				times[key] = append(times[key], at)
				send(t, d, numbers, key, at)
				switch rapid.IntRange(0, 9).Draw(rt, "then") {
				case 1:
					require.NoError(rt, d.Restart())
				case 2:
					require.NoError(rt, d.Advance(time.Minute))
				}
			}
			send(t, d, numbers, "end", 1000)
			require.NoError(rt, d.Advance(time.Minute))
			var want []string
			for _, key := range slices.Sorted(maps.Keys(times)) {
				want = append(want, kind.batch(key, slices.Sorted(slices.Values(times[key])))...)
			}
			require.Equal(rt, want, values(t, d, closed))
			require.Empty(rt, values(t, d, late))
		}))
	}
}

func TestLateRecordsGoToTheSideOutput(t *testing.T) {
	for _, windows := range []topology.Windows{topology.Tumbling(10 * time.Second), topology.Sessions(9 * time.Second)} {
		d := drive(t, counting(seconds(2*time.Second), windows))
		send(t, d, numbers, "k", 0, 1, 25)
		require.NoError(t, d.Restart(), "the watermark must survive")
		send(t, d, numbers, "k", 3)
		require.Equal(t, []string{"k [0,10) 2"}, values(t, d, closed))
		require.Equal(t, []int64{3}, values(t, d, late))
	}
}

func TestAMistypedYearMovesNoWatermark(t *testing.T) {
	d := drive(t, counting(seconds(0), topology.Tumbling(10*time.Second)))
	send(t, d, numbers, "k", 1, d.Now().AddDate(100, 0, 0).Unix(), 2, 10)
	require.Equal(t, []string{"k [0,10) 2"}, values(t, d, closed))
}

func awaitWindows(t *testing.T, host topology.Host, want []string) {
	t.Helper()
	if d, driven := host.(*topology.Driver); driven {
		require.NoError(t, d.Advance(time.Second))
	}
	eventually(t, "the windows close", func() bool { return len(values(t, host, closed)) >= len(want) })
	require.Equal(t, want, values(t, host, closed))
	require.Empty(t, values(t, host, late))
}

func TestAnIdlePartitionStallsNoWindow(t *testing.T) {
	onBoth(t, func() []topology.Part {
		return []topology.Part{counting(seconds(0), topology.Tumbling(10*time.Second))}
	}, func(t *testing.T, host topology.Host) {
		send(t, host, numbers, "a", 1, 2)
		send(t, host, numbers, "b", 3, 15) // another partition
		awaitWindows(t, host, []string{"a [0,10) 2", "b [0,10) 1"})
	})
}

// While a processor catches up on history its partitions drift far apart, and a re-keyed stream mixes them.
func TestWatermarksFlowThroughAReKeyedStream(t *testing.T) {
	const span, keys = 5000, 8
	mixed := topology.NewStream("mixed", topology.Int64)
	onBoth(t, func() []topology.Part {
		return []topology.Part{
			topology.Processor("rekey", topology.Output(mixed), topology.IdleAfter(time.Second), topology.MaxPending(400, 1<<20),
				topology.Input(seconds(0), func(ctx *topology.Context, _ string, _ int64) error {
					mixed.Emit(ctx, "all", 0)
					return nil
				})),
			counting(mixed, topology.Tumbling(1000*time.Second)),
		}
	}, func(t *testing.T, host topology.Host) {
		var history []topology.Record[int64]
		var want []string
		for at := range int64(span + 1) {
			for key := range keys {
				history = append(history, topology.Record[int64]{Key: fmt.Sprint(key), Value: at})
			}
			if at%1000 == 0 && at < span {
				want = append(want, describe("all", at, at+1000, 1000*keys))
			}
		}
		require.NoError(t, numbers.Publish(testenv.Context(t), host, history...))
		awaitWindows(t, host, want)
	})
}

var alarm = topology.NewTimer("alarm", topology.ProcessingTime)

// alarms sets a timer so many milliseconds ahead, and emits when it fires.
func alarms(fired func(ctx *topology.Context, key string) error) topology.Group {
	return topology.Processor("alarms", topology.Output(results),
		topology.Input(numbers, func(ctx *topology.Context, key string, n int64) error {
			alarm.Set(ctx, key, ctx.Timestamp().Add(time.Duration(n)*time.Millisecond))
			return nil
		}),
		topology.OnTimer(alarm, func(ctx *topology.Context, key string) error {
			results.Emit(ctx, key, ctx.Time().UnixMilli())
			return fired(ctx, key)
		}))
}

func TestTimersFireOnceAndInOrder(t *testing.T) {
	var began time.Time
	d := drive(t, alarms(func(ctx *topology.Context, key string) error {
		switch ctx.Time().Sub(began).Milliseconds() {
		case 10:
			alarm.Set(ctx, key, began.Add(15*time.Millisecond))
			alarm.Cancel(ctx, key, began.Add(30*time.Millisecond))
		case 20:
			if ctx.Attempt() == 1 {
				return errDown
			}
		case 40:
			return topology.Permanent(errors.New("broken alarm"))
		}
		return nil
	}))
	began = d.Now()
	send(t, d, numbers, "k", 50, 40, 30, 20, 20, 10)
	require.NoError(t, errors.Join(d.Advance(9*time.Millisecond), d.Restart()))
	require.Empty(t, values(t, d, results))
	require.NoError(t, errors.Join(d.Advance(time.Second), d.Restart(), d.Advance(time.Second)))
	at := began.UnixMilli()
	require.Equal(t, []int64{at + 10, at + 15, at + 20, at + 50}, values(t, d, results))
	letters := values(t, d, topology.DeadLetters)
	require.Len(t, letters, 1)
	require.Equal(t, []string{"alarm", "k", "broken alarm"}, []string{letters[0].Timer, string(letters[0].Key), letters[0].Cause})
}

func TestTimersSurviveTheLossOfAnInstance(t *testing.T) {
	t.Parallel()
	config, quiet := onKafka(t), func(*topology.Context, string) error { return nil }
	first := start(t, config, alarms(quiet))
	var batch []int64
	for n := range int64(1000) {
		batch = append(batch, 3000-n)
	}
	send(t, first, numbers, "k", batch...)
	settle(t, first)
	require.NoError(t, first.Close())

	second := start(t, elsewhere(t, config), alarms(quiet))
	eventually(t, "the timers fire", func() bool { return len(values(t, second, results)) >= len(batch) })
	fired := values(t, second, results)
	require.Len(t, fired, len(batch))
	require.True(t, slices.IsSortedFunc(fired, cmp.Compare))
}
