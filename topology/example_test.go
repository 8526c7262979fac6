package topology_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/freshetfeed/freshet/topology"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	tags := topology.NewStream("tags", topology.String, topology.External())
	counts := topology.NewTable("tag-counts", topology.Int64)
	counter := topology.Processor("tag-counts",
		topology.Persist(counts),
		topology.Input(tags, func(ctx *topology.Context, tag, _ string) error {
			counts.Set(ctx, tag, counts.Get(ctx, tag)+1)
			return nil
		}),
	)

	driver := must(topology.NewDriver(counter, topology.Serve(counts)))
	check(tags.Publish(context.Background(), driver, topology.Record[string]{Key: "go"}, topology.Record[string]{Key: "go"}))
	fmt.Println(must(must(counts.View(driver)).Get("go")))
	check(driver.Close())
	// Output: 2
}

func ExamplePermanent() {
	orders := topology.NewStream("orders", topology.Int64, topology.External())
	driver := must(topology.NewDriver(topology.Processor("billing",
		topology.Input(orders, func(ctx *topology.Context, _ string, cents int64) error {
			if cents < 0 {
				return topology.Permanent(errors.New("negative amount"))
			}
			if ctx.Attempt() == 1 {
				return errors.New("the bank is not answering")
			}
			fmt.Println("billed", cents, "at attempt", ctx.Attempt())
			return nil
		}),
	)))

	ctx := context.Background()
	check(orders.Publish(ctx, driver, topology.Record[int64]{Value: 250}, topology.Record[int64]{Value: -1}))
	check(driver.Advance(time.Second))
	for letter, err := range topology.DeadLetters.Read(ctx, driver) {
		check(err)
		fmt.Printf("dead letter %s: %s\n", letter.Value.Value, letter.Value.Cause)
	}
	check(driver.Close())
	// Output:
	// billed 250 at attempt 2
	// dead letter -1: negative amount
}

func ExampleTimer() {
	signups := topology.NewStream("signups", topology.String, topology.External())
	reminder := topology.NewTimer("reminder", topology.ProcessingTime)
	driver := must(topology.NewDriver(topology.Processor("onboarding",
		topology.Input(signups, func(ctx *topology.Context, user, _ string) error {
			reminder.Set(ctx, user, ctx.Now().Add(24*time.Hour))
			return nil
		}),
		topology.OnTimer(reminder, func(_ *topology.Context, user string) error {
			fmt.Println("remind", user)
			return nil
		}),
	)))

	check(signups.Publish(context.Background(), driver, topology.Record[string]{Key: "u1"}))
	check(driver.Advance(25 * time.Hour))
	check(driver.Close())
	// Output: remind u1
}

func ExampleAggregate() {
	clicks := topology.NewStream("clicks", topology.Int64, topology.External()).
		WithTime(func(second int64) time.Time { return time.Unix(second, 0) }, 0)
	driver := must(topology.NewDriver(topology.Processor("visits",
		topology.Aggregate(clicks, topology.Aggregation[int64, int64]{
			Windows: topology.Sessions(30 * time.Second),
			State:   topology.NewTable("visits", topology.Int64),
			Add:     func(count, _ int64) int64 { return count + 1 },
			Merge:   func(a, b int64) int64 { return a + b },
			Close: func(_ *topology.Context, user string, w topology.Window, count int64) error {
				fmt.Println(user, "clicked", count, "times from", w.Start.Format(time.TimeOnly))
				return nil
			},
		}),
	)))

	for _, second := range []int64{10, 20, 45, 300} {
		check(clicks.Publish(context.Background(), driver, topology.Record[int64]{Key: "u1", Value: second}))
	}
	check(driver.Close())
	// Output: u1 clicked 3 times from 00:00:10
}

func ExampleSink() {
	scores := topology.NewStream("scores", topology.Int64, topology.External())
	database := map[string]int64{}
	driver := must(topology.NewDriver(topology.Sink("database",
		topology.Batch(scores, func(_ context.Context, batch []topology.Record[int64]) error {
			for _, r := range batch {
				database[r.Key] = r.Value // Writing it again changes nothing.
			}
			return nil
		}),
	)))

	check(scores.Publish(context.Background(), driver, topology.Record[int64]{Key: "a", Value: 1}, topology.Record[int64]{Key: "b", Value: 2}))
	fmt.Println(database)
	check(driver.Close())
	// Output: map[a:1 b:2]
}
