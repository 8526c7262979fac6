package run

import (
	"context"

	"github.com/freshetfeed/freshet/topology/internal/broker"
	"github.com/freshetfeed/freshet/topology/internal/task"
	"github.com/freshetfeed/freshet/topology/internal/wait"
)

// Publish implements [Host].
func (r *Runtime) Publish(ctx context.Context, records broker.Records) error {
	for p, batches := range records { // One that Kafka refused would fail the calls that share its request.
		room := r.limits.Room(p.Topic)
		for _, batch := range batches {
			for _, record := range batch {
				if err := task.CheckSize(p.Topic, record.Size(), room); err != nil {
					return err
				}
			}
		}
	}
	return r.publisher.Do(ctx, records)
}

// newPublisher returns a merger that writes the records of concurrent calls together, so that many small ones share a request.
func newPublisher(life context.Context, client *broker.Client) *wait.Merger[broker.Records] {
	var writer *broker.Writer
	return wait.NewMerger(life, func(calls []broker.Records) (err error) {
		records := calls[0]
		for _, call := range calls[1:] {
			for p, more := range call {
				records[p] = append(records[p], more...)
			}
		}
		if writer == nil {
			writer, err = client.NewWriter(life, "", 0)
		}
		if err == nil {
			err = writer.Write(life, records)
		}
		if err != nil {
			writer = nil
		}
		return err
	})
}
