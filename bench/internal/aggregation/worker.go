package aggregation

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"sync"
	"time"

	"github.com/IBM/sarama"
	"github.com/lovoo/goka"
	"github.com/lovoo/goka/codec"
	"github.com/lovoo/goka/storage"

	"github.com/freshetfeed/freshet/topology"
)

// Worker is the process of one Go side. Like the Java one, it prints "booting" before it starts, "started" at its first
// record, and stops when its standard input ends.
type Worker struct {
	Side                      string `arg:"" enum:"freshet,goka"`
	Kafka                     []string
	Input, Output, Name, Data string
}

// Run runs the side.
func (w *Worker) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()
	var first sync.Once
	started := func() { first.Do(func() { fmt.Println("started") }) }
	fmt.Println("booting")
	if w.Side == "goka" {
		return w.runGoka(ctx, started)
	}
	return w.runFreshet(ctx, started)
}

func (w *Worker) runFreshet(ctx context.Context, started func()) error {
	amounts := topology.NewStream("amounts", topology.Int64, topology.Topic(w.Input))
	totals := topology.NewStream("totals", topology.Int64, topology.Topic(w.Output))
	sums := topology.NewTable("sums", topology.Int64)
	graph, err := topology.New(topology.Processor("sums",
		topology.Persist(sums), topology.Output(totals),
		topology.Input(amounts, func(ctx *topology.Context, key string, amount int64) error {
			started()
			sum := sums.Get(ctx, key) + amount
			sums.Set(ctx, key, sum)
			totals.Emit(ctx, key, sum)
			return nil
		}),
	))
	if err != nil {
		return err
	}
	runtime, err := topology.Start(ctx, graph, topology.Config{Brokers: w.Kafka, Namespace: w.Name, Dir: w.Data, Partitions: partitions})
	if err != nil {
		return err
	}
	<-ctx.Done()
	return runtime.Close()
}

// runGoka keeps goka's defaults, acks=1 among them, but for reading from the start and committing offsets as often as
// the other sides do.
func (w *Worker) runGoka(ctx context.Context, started func()) error {
	config := goka.DefaultConfig()
	config.Version = sarama.V2_8_0_0
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Offsets.AutoCommit.Interval = 100 * time.Millisecond
	goka.ReplaceGlobalConfig(config)
	topics := goka.NewTopicManagerConfig()
	topics.Table.Replication = 1
	processor, err := goka.NewProcessor(w.Kafka, goka.DefineGroup(goka.Group(groupOf(w.Name)),
		goka.Persist(new(codec.Int64)), goka.Output(goka.Stream(w.Output), new(codec.Int64)),
		goka.Input(goka.Stream(w.Input), new(codec.Int64), func(ctx goka.Context, amount any) {
			started()
			sum, _ := ctx.Value().(int64)
			sum += amount.(int64)
			ctx.SetValue(sum)
			ctx.Emit(goka.Stream(w.Output), ctx.Key(), sum)
		}),
	), goka.WithStorageBuilder(storage.DefaultBuilder(w.Data)), goka.WithLogger(log.New(io.Discard, "", 0)),
		goka.WithTopicManagerBuilder(goka.TopicManagerBuilderWithTopicManagerConfig(topics)))
	if err != nil {
		return err
	}
	return processor.Run(ctx)
}

// groupOf returns the consumer group of a run, which package topology names.
func groupOf(name string) string { return name + ".g1.sums" }
