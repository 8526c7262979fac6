package topology_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/topology"
)

var errDown = errors.New("the database is down")

// rawNumbers writes any bytes to the topic of numbers.
var rawNumbers = topology.NewStream("numbers", topology.String, topology.External())

// In stock goka each of these stops every partition for good.
func TestBadRecordsAreDeadLetteredAndStopNothing(t *testing.T) {
	big := topology.NewStream("big", topology.String)
	onBoth(t, func() []topology.Part {
		return []topology.Part{topology.Serve(sums), summing(func(ctx *topology.Context, key string, n int64) error {
			switch {
			case n == 20:
				panic("boom")
			case n == 30 && ctx.Attempt() < 3:
				return errDown
			case n == 30:
				return fmt.Errorf("wrapped: %w", topology.Permanent(errors.New("no such account")))
			case n == 40:
				big.Emit(ctx, key, strings.Repeat("x", 1<<20))
			}
			return nil
		}, topology.Output(big))}
	}, func(t *testing.T, host topology.Host) {
		send(t, host, rawNumbers, "k", "1", "ten", "20", "30", "40", "", "2")
		if d, driven := host.(*topology.Driver); driven {
			require.NoError(t, errors.Join(d.Advance(time.Second), d.Advance(time.Second)))
		}
		settle(t, host)
		require.Equal(t, []int64{1, 3}, values(t, host, results), "a failed handler's outputs must not count")
		require.Equal(t, map[string]int64{"k": 3}, contents(t, host, sums), "nor its state")

		letters := values(t, host, topology.DeadLetters)
		require.Len(t, letters, 5)
		for i, want := range []struct {
			value, cause string
			attempts     int
		}{
			{"ten", "decode a record of numbers", 1}, {"20", "panic: boom", 1}, {"30", "no such account", 3},
			{"40", "for big is over the limit of 1000000", 1}, {"", "decode a record of numbers", 1},
		} {
			got := letters[i]
			require.Contains(t, got.Cause, want.cause)
			require.Equal(t, []any{"sums", numbers.Topic(host), int64(i + 1), "k", want.value, want.attempts},
				[]any{got.Processor, got.Topic, got.Offset, string(got.Key), string(got.Value), got.Attempts})
		}
	})
}

func TestAnOutageHoldsItsPartitionOnly(t *testing.T) {
	down, calls := true, 0
	d := drive(t, topology.Serve(sums), summing(func(_ *topology.Context, key string, _ int64) error {
		if key == "a" && down {
			calls++
			return errDown
		}
		return nil
	}))
	send(t, d, numbers, "a", 1, 2)
	send(t, d, numbers, "b", 5)
	for range 1000 {
		require.NoError(t, d.Advance(time.Second))
	}
	require.ErrorIs(t, d.Sync(t.Context()), errDown)
	require.InDelta(t, 200, calls, 10, "tries should back off to one in 5 seconds")
	require.Equal(t, map[string]int64{"b": 5}, contents(t, d, sums))

	down = false
	require.NoError(t, d.Advance(5*time.Second))
	settle(t, d)
	require.Equal(t, []int64{1, 3, 5}, values(t, d, results))
	require.Empty(t, values(t, d, topology.DeadLetters))
}

func TestSyncReportsAHandlerThatKeepsFailing(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	r := start(t, onKafka(t), summing(func(*topology.Context, string, int64) error { return map[bool]error{false: errDown}[mended.Load()] }))
	send(t, r, numbers, "k", 1)
	require.ErrorIs(t, r.Sync(testenv.Context(t)), errDown)
	mended.Store(true)
	eventually(t, "the record is tried again", func() bool { return r.Sync(t.Context()) == nil })
	require.Equal(t, []int64{1}, values(t, r, results))
}

func TestUndeclaredUseHoldsAndSaysTheFix(t *testing.T) {
	d := drive(t, topology.Processor("careless", topology.Input(numbers, func(ctx *topology.Context, key string, n int64) error {
		results.Emit(ctx, key, n)
		return nil
	})))
	send(t, d, numbers, "k", 1)
	require.ErrorContains(t, d.Sync(t.Context()), "processor careless emits to results without declaring it: add topology.Output")
}

func TestAtMostOnceDoesNotRetry(t *testing.T) {
	onBoth(t, func() []topology.Part {
		return []topology.Part{summing(func(_ *topology.Context, _ string, n int64) error {
			return map[int64]error{2: errDown}[n]
		}, topology.Delivery(topology.AtMostOnce))}
	}, func(t *testing.T, host topology.Host) {
		send(t, host, numbers, "k", 1, 2, 3)
		settle(t, host)
		require.Equal(t, []int64{1, 4}, values(t, host, results))
		require.Len(t, values(t, host, topology.DeadLetters), 1)
	})
}

func TestASinkSinglesOutRecords(t *testing.T) {
	var written []int64
	busy := true
	d := drive(t, topology.Sink("store", topology.Batch(numbers, func(_ context.Context, batch []topology.Record[int64]) error {
		if slices.ContainsFunc(batch, func(r topology.Record[int64]) bool { return r.Value == 13 }) {
			panic("unlucky")
		}
		failed := topology.ItemErrors{}
		for i, r := range batch {
			switch {
			case r.Value < 0:
				failed[i] = topology.Permanent(errors.New("negative"))
			case r.Value == 4 && busy:
				failed[i], busy = errDown, false
			default:
				written = append(written, r.Value)
			}
		}
		return failed
	})))
	send(t, d, rawNumbers, "k", "1", "junk", "-2", "3", "4", "5", "13", "6")
	require.ErrorIs(t, d.Sync(t.Context()), errDown)
	require.NoError(t, d.Advance(time.Second))
	settle(t, d)
	require.ElementsMatch(t, []int64{1, 3, 4, 5, 6}, written, "each good record is written, and once")
	var dead []string
	for _, letter := range values(t, d, topology.DeadLetters) {
		dead = append(dead, string(letter.Value))
	}
	require.ElementsMatch(t, []string{"junk", "-2", "13"}, dead)
}

func TestAHandlerThatHangsIsTimedOut(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	defer close(release)
	var deadlines atomic.Int32
	r := start(t, onKafka(t), summing(func(ctx *topology.Context, _ string, n int64) error {
		switch {
		case n == 10 && deadlines.Load() == 0:
			<-ctx.Context().Done()
			deadlines.Add(1)
			return ctx.Context().Err()
		case n == 100:
			<-release
		}
		return nil
	}, topology.Timeout(400*time.Millisecond)))
	send(t, r, numbers, "k", 1, 10, 100, 1000)
	settle(t, r)
	require.Equal(t, []int64{1, 11, 1011}, values(t, r, results))
	letters := values(t, r, topology.DeadLetters)
	require.Len(t, letters, 1)
	require.Equal(t, []any{"100", "the handler did not return within 400ms", 2}, []any{string(letters[0].Value), letters[0].Cause, letters[0].Attempts})
}

func TestCommitsAndHeartbeatsDoNotWaitBehindAHandler(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	var calls atomic.Int32
	config := onKafka(t)
	r := start(t, config, summing(func(_ *topology.Context, _ string, n int64) error {
		if n == 10 {
			calls.Add(1)
			<-release
		}
		return nil
	}))
	send(t, r, numbers, "k", 1, 10)
	eventually(t, "the record before the slow one is committed", func() bool { return len(values(t, r, results)) == 1 })
	time.Sleep(config.SessionTimeout * 3 / 2)
	close(release)
	settle(t, r)
	require.Equal(t, []int64{1, 11}, values(t, r, results))
	require.EqualValues(t, 1, calls.Load(), "the member must have kept its session")
}

type byteCounter struct{ total *atomic.Int64 }

func (c byteCounter) OnConsume(m *sarama.ConsumerMessage) { c.total.Add(int64(len(m.Value))) }

func TestAStalledSinkStopsIntake(t *testing.T) {
	t.Parallel()
	const total, size, limit = 2000, 32 << 10, 1 << 20
	config, release := onKafka(t), make(chan struct{})
	var fetched, written, largest atomic.Int64
	var once sync.Once
	stalled := make(chan struct{})
	config.Sarama = func(c *sarama.Config) {
		c.Producer.Compression = sarama.CompressionNone
		c.Consumer.Interceptors = []sarama.ConsumerInterceptor{byteCounter{&fetched}}
	}
	config.Partitions = 1
	r := start(t, config, topology.Sink("slow", topology.MaxPending(1000, limit),
		topology.Batch(words, func(_ context.Context, batch []topology.Record[string]) error {
			once.Do(func() { close(stalled) })
			<-release
			written.Add(int64(len(batch)))
			largest.Store(max(largest.Load(), int64(len(batch)*size)))
			return nil
		})))
	for range total / 20 {
		send(t, r, words, "k", slices.Repeat([]string{strings.Repeat("x", size)}, 20)...)
	}
	<-stalled
	ctx, cancel := context.WithTimeout(testenv.Context(t), 2*time.Second)
	defer cancel()
	require.ErrorIs(t, r.Sync(ctx), context.DeadlineExceeded)
	// The batch in hand, the inbox, and sarama's channel and last fetch.
	require.Less(t, fetched.Load(), int64(total*size/4), "intake must stop")

	close(release)
	settle(t, r)
	require.EqualValues(t, total, written.Load())
	require.LessOrEqual(t, largest.Load(), int64(limit+size))
}
