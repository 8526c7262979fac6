package topology_test

import (
	"context"
	"errors"
	"fmt"
	"hash"
	"io"
	"log"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/lovoo/goka"
	"github.com/lovoo/goka/codec"
	"github.com/lovoo/goka/storage"
	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/topology"
)

// These tests show on stock goka each loss or doubling that this package exists to prevent, and name the test that
// shows it prevented. If one fails after an upgrade of goka, a workaround may be able to go.

// stock is a goka program that reads numbers.
type stock struct {
	*testing.T
	config        topology.Config
	host          *topology.Runtime // only creates, writes and reads topics
	input, output goka.Stream
	table         *topology.Stream[int64]
}

func newStock(t *testing.T, partitions int32) *stock {
	t.Parallel()
	s := &stock{T: t, config: onKafka(t)}
	s.config.Partitions = partitions
	s.table = topology.NewStream("stock-table", topology.Int64, topology.External(), topology.Compacted())
	s.host = start(t, elsewhere(t, s.config), numbers, results, s.table)
	s.input, s.output = goka.Stream(numbers.Topic(s.host)), goka.Stream(results.Topic(s.host))
	return s
}

func (s *stock) group() string { return s.config.Namespace + ".stock" }

func (s *stock) settings() *sarama.Config {
	c := goka.DefaultConfig()
	c.Version = sarama.V2_8_0_0
	c.Consumer.Offsets.Initial, c.Consumer.Offsets.AutoCommit.Interval = sarama.OffsetOldest, 20*time.Millisecond
	c.Consumer.Group.Session.Timeout, c.Consumer.Group.Heartbeat.Interval = 2*time.Second, 200*time.Millisecond
	c.Consumer.MaxWaitTime = 50 * time.Millisecond
	return c
}

func (s *stock) topicManager() goka.TopicManagerBuilder {
	topics := goka.NewTopicManagerConfig()
	topics.Table.Replication = 1
	return goka.TopicManagerBuilderWithConfig(s.settings(), topics)
}

var silent = log.New(io.Discard, "", 0)

// run starts a processor. The function that it returns stops it and returns its error.
func (s *stock) run(callback goka.ProcessCallback, options ...goka.ProcessorOption) (*goka.Processor, func() error) {
	processor, err := goka.NewProcessor(s.config.Brokers, goka.DefineGroup(goka.Group(s.group()),
		goka.Input(s.input, new(codec.Int64), callback), goka.Output(s.output, new(codec.Int64)), goka.Persist(new(codec.Int64)),
	), append([]goka.ProcessorOption{
		goka.WithLogger(silent), goka.WithStorageBuilder(storage.DefaultBuilder(s.config.Dir)), goka.WithTopicManagerBuilder(s.topicManager()),
		goka.WithConsumerGroupBuilder(goka.ConsumerGroupBuilderWithConfig(s.settings())),
		goka.WithConsumerSaramaBuilder(goka.SaramaConsumerBuilderWithConfig(s.settings())),
		goka.WithProducerBuilder(goka.ProducerBuilderWithConfig(s.settings())),
	}, options...)...)
	require.NoError(s, err)
	ctx, cancel := context.WithCancel(s.Context())
	ended := make(chan error, 1)
	go func() { ended <- processor.Run(ctx) }()
	stop := sync.OnceValue(func() error { cancel(); return <-ended })
	s.Cleanup(func() { _ = stop() })
	return processor, stop
}

func (s *stock) awaitCommitted(want int64) {
	s.Helper()
	a := admin(s.T, s.config)
	eventually(s.T, fmt.Sprint("goka commits offset ", want), func() bool {
		var sum int64
		if offsets, err := a.ListConsumerGroupOffsets(s.group(), nil); err == nil {
			for _, block := range offsets.Blocks[string(s.input)] {
				sum += max(block.Offset, 0)
			}
		}
		return sum == want
	})
}

func (s *stock) add(ctx goka.Context, n any) {
	sum, _ := ctx.Value().(int64)
	ctx.SetValue(sum + n.(int64))
	ctx.Emit(s.output, ctx.Key(), sum+n.(int64))
}

// blackHole is a producer whose records never reach the broker. They fail when it is told so.
type blackHole struct {
	goka.Producer
	pending chan goka.PromiseFinisher
}

func (b blackHole) option() goka.ProcessorOption {
	return goka.WithProducerBuilder(func([]string, string, func() hash.Hash32) (goka.Producer, error) { return b, nil })
}

func (b blackHole) EmitWithHeaders(string, string, []byte, goka.Headers) *goka.Promise {
	promise, finish := goka.NewPromiseWithFinisher()
	b.pending <- finish
	return promise
}

func (b blackHole) fail(records int) {
	for range records {
		(<-b.pending)(nil, errDown)
	}
}

func (blackHole) Close() error { return nil }

// Here: TestAnUnacknowledgedOutputHoldsBackOffsetsAndState.
func TestStockGokaCommitsPastAnUnacknowledgedEmit(t *testing.T) {
	s, hole := newStock(t, 1), blackHole{pending: make(chan goka.PromiseFinisher, 8)}
	s.run(func(ctx goka.Context, n any) {
		if n.(int64) != 0 {
			ctx.Emit(s.output, ctx.Key(), n)
		}
	}, hole.option())
	send(t, s.host, numbers, "k", 1, 0)
	s.awaitCommitted(2)
	require.Empty(t, values(t, s.host, results), "record 0 is committed, and its output was never written")
	hole.fail(1)
}

// Here: TestAnUnacknowledgedOutputHoldsBackOffsetsAndState.
func TestStockGokaCountsTwiceAfterAFailedWrite(t *testing.T) {
	s, hole := newStock(t, 1), blackHole{pending: make(chan goka.PromiseFinisher, 8)}
	_, stop := s.run(s.add, hole.option())
	send(t, s.host, numbers, "k", 1)
	hole.fail(2)
	_ = stop()
	s.run(s.add)
	s.awaitCommitted(1)
	require.Equal(t, []int64{2}, values(t, s.host, results), "the local write was never undone")
}

func TestAnUnacknowledgedOutputHoldsBackOffsetsAndState(t *testing.T) {
	t.Parallel()
	config := onKafka(t)
	writer := start(t, elsewhere(t, config), numbers)
	filtering := topology.Processor("sums", topology.Persist(sums), topology.Output(results),
		topology.Input(numbers, func(ctx *topology.Context, key string, n int64) error {
			if n != 0 {
				sums.Set(ctx, key, sums.Get(ctx, key)+n)
				results.Emit(ctx, key, sums.Get(ctx, key))
			}
			return nil
		}))
	broken, lost := config, fault{Request: produceKey, Every: 1, Action: cut, Marker: t.TempDir() + "/happened"}
	broken.Sarama = lost.inject()
	first := start(t, broken, filtering)
	send(t, writer, numbers, "k", 1, 0)
	eventually(t, "a write is lost", func() bool { _, err := os.Stat(lost.Marker); return err == nil })
	require.NoError(t, first.Close())

	second := start(t, config, filtering)
	settle(t, second)
	require.Equal(t, []int64{1}, values(t, second, results))
}

// Here: TestAFailureDuringShutdownIsNotCommitted.
func TestStockGokaCommitsAFailureDuringShutdown(t *testing.T) {
	s, entered := newStock(t, 1), make(chan struct{})
	_, stop := s.run(func(ctx goka.Context, _ any) {
		close(entered)
		<-ctx.Context().Done()
		ctx.Fail(errors.New("not handled"))
	})
	send(t, s.host, numbers, "k", 1)
	<-entered
	require.ErrorContains(t, stop(), "not handled")
	s.awaitCommitted(1)
}

// Here: TestForeignInputRestoresCorrectly.
func TestStockGokaLosesTheStateOfForeignInput(t *testing.T) {
	s := newStock(t, 4)
	const keys = 40
	for round := range int64(2) {
		s.config.Dir = t.TempDir()
		_, stop := s.run(s.add)
		var batch []*sarama.ProducerMessage
		for i := range keys {
			batch = append(batch, number(string(s.input), fmt.Sprint("k", i), 1))
		}
		produce(t, s.config, sarama.NewMurmur2Partitioner, batch...)
		s.awaitCommitted((round + 1) * keys)
		require.NoError(t, stop())
	}
	reachedTwo := 0
	for _, sum := range values(t, s.host, results) {
		reachedTwo += int(sum - 1)
	}
	require.Less(t, reachedTwo, keys/2, "most keys start from nothing after a restore")
}

// gate is a dialer whose connections can be frozen, as those of a paused process are.
type gate struct{ sync.RWMutex }

type gatedConn struct {
	net.Conn
	gate *gate
}

func (g *gate) Dial(network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(context.Background(), network, address)
	return gatedConn{conn, g}, err
}

func (c gatedConn) Write(p []byte) (int, error) {
	c.gate.RLock()
	defer c.gate.RUnlock()
	return c.Conn.Write(p)
}

// Here: TestExactAfterAPausedOwnerWakes.
func TestStockGokaCountsTwiceAfterAPause(t *testing.T) {
	s, frozen, paused := newStock(t, 1), new(gate), make(chan struct{})
	gated := func() *sarama.Config {
		c := s.settings()
		c.Net.Proxy.Enable, c.Net.Proxy.Dialer = true, frozen
		return c
	}
	var once sync.Once
	s.run(func(ctx goka.Context, n any) {
		once.Do(func() { frozen.Lock(); close(paused) })
		s.add(ctx, n)
	}, goka.WithConsumerGroupBuilder(goka.ConsumerGroupBuilderWithConfig(gated())), goka.WithProducerBuilder(goka.ProducerBuilderWithConfig(gated())))
	send(t, s.host, numbers, "k", 1)
	<-paused

	s.config.Dir = t.TempDir()
	s.run(s.add)
	send(t, s.host, numbers, "k", 1)
	s.awaitCommitted(2)
	frozen.Unlock()
	eventually(t, "the former owner writes", func() bool { return len(values(t, s.host, results)) > 2 && len(values(t, s.host, s.table)) > 2 })
	require.Equal(t, []int64{1, 2, 1}, values(t, s.host, results)[:3], "the output is doubled")
	require.EqualValues(t, 1, values(t, s.host, s.table)[2], "and the table goes back")
}

// Here: TestBadRecordsAreDeadLetteredAndStopNothing.
func TestStockGokaStopsAtAnUndecodableRecord(t *testing.T) {
	s := newStock(t, 1)
	processor, stop := s.run(s.add)
	send(t, s.host, rawNumbers, "k", "ten", "1")
	<-processor.Done()
	require.ErrorContains(t, stop(), "error decoding message")
	require.Empty(t, values(t, s.host, results))
}

// Here: TestTablesActAsMaps.
func TestStockGokaMixesAKeyUpWithItsOffset(t *testing.T) {
	s := newStock(t, 1)
	s.run(s.add)
	for i, key := range []string{"a", "b", "c", "__offset"} {
		send(t, s.host, numbers, key, 100)
		s.awaitCommitted(int64(i + 1))
	}
	require.NotEqual(t, int64(100), values(t, s.host, results)[0], "the first sum of key __offset")
}

// Here: TestARecordWithoutAValueIsNotDroppedInSilence.
func TestStockGokaDropsARecordWithoutAValue(t *testing.T) {
	s := newStock(t, 1)
	var calls atomic.Int32
	s.run(func(goka.Context, any) { calls.Add(1) })
	produce(t, s.config, sarama.NewHashPartitioner, &sarama.ProducerMessage{Topic: string(s.input), Key: sarama.StringEncoder("k")})
	s.awaitCommitted(1)
	require.Zero(t, calls.Load())
}

func TestARecordWithoutAValueIsNotDroppedInSilence(t *testing.T) {
	t.Parallel()
	config := onKafka(t)
	r := start(t, config, summing(nil))
	produce(t, config, sarama.NewHashPartitioner, &sarama.ProducerMessage{Topic: numbers.Topic(r), Key: sarama.StringEncoder("k")})
	settle(t, r)
	require.Len(t, values(t, r, topology.DeadLetters), 1)
}

// Here: TestALateProcessorCatchesUpOrIsRefused.
func TestStockGokaSkipsWhatCameBeforeItsFirstStart(t *testing.T) {
	s := newStock(t, 1)
	send(t, s.host, numbers, "k", 100)
	defaults := s.settings()
	defaults.Consumer.Offsets.Initial = goka.DefaultConfig().Consumer.Offsets.Initial
	s.run(s.add, goka.WithConsumerGroupBuilder(goka.ConsumerGroupBuilderWithConfig(defaults)))
	eventually(t, "goka handles a record", func() bool {
		send(t, s.host, numbers, "k", 1)
		return len(values(t, s.host, results)) > 0
	})
	require.EqualValues(t, 1, values(t, s.host, results)[0])
}

func TestAPlainGokaProgramReadsOurStreamsAndTables(t *testing.T) {
	s := newStock(t, 4)
	side := topology.NewTable("side", topology.Int64)
	r := start(t, elsewhere(t, s.config), summing(func(ctx *topology.Context, key string, n int64) error {
		side.Set(ctx, key, -n)
		return nil
	}, topology.Persist(side)))
	want := map[string]int64{}
	for i := range int64(20) {
		want[fmt.Sprint("k", i)] = i
		send(t, r, numbers, fmt.Sprint("k", i), i)
	}
	settle(t, r)

	var mu sync.Mutex
	streamed, joined := map[string]int64{}, map[string]int64{}
	table := goka.Table(sums.Changes().Topic(r))
	reader, err := goka.NewProcessor(s.config.Brokers, goka.DefineGroup(goka.Group(s.group()),
		goka.Join(table, sums.Codec()),
		goka.Input(goka.Stream(results.Topic(r)), results.Codec(), func(ctx goka.Context, sum any) {
			mu.Lock()
			defer mu.Unlock()
			streamed[ctx.Key()], joined[ctx.Key()] = sum.(int64), ctx.Join(table).(int64)
		})),
		goka.WithLogger(silent), goka.WithStorageBuilder(storage.MemoryBuilder()),
		goka.WithTopicManagerBuilder(s.config.GokaTopicManager),
		goka.WithConsumerGroupBuilder(goka.ConsumerGroupBuilderWithConfig(s.config.SaramaConfig())),
		goka.WithConsumerSaramaBuilder(goka.SaramaConsumerBuilderWithConfig(s.config.SaramaConfig())))
	require.NoError(t, err)
	view, err := goka.NewView(s.config.Brokers, table, sums.Codec(),
		goka.WithViewLogger(silent), goka.WithViewStorageBuilder(storage.MemoryBuilder()),
		goka.WithViewTopicManagerBuilder(s.config.GokaTopicManager),
		goka.WithViewConsumerSaramaBuilder(goka.SaramaConsumerBuilderWithConfig(s.config.SaramaConfig())))
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { _ = reader.Run(ctx) })
	running.Go(func() { _ = view.Run(ctx) })

	eventually(t, "goka has read everything", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(streamed) == len(want) && view.Recovered()
	})
	require.Equal(t, want, streamed)
	require.Equal(t, want, joined)
	for key, sum := range want {
		require.Equal(t, sum, must(view.Get(key)))
	}
	scan := must(view.IteratorWithRange(side.Key(r, "k7"), ""))
	defer scan.Release()
	require.True(t, scan.Next())
	require.Equal(t, int64(-7), must(scan.Value()))
}
