package topology

import (
	"context"

	"github.com/freshetfeed/freshet/topology/internal/broker"
)

// posting is one call of Publish.
type posting struct {
	records broker.Records
	done    chan error
}

func (r *Runtime) publish(ctx context.Context, records broker.Records) error {
	for p, runs := range records { // One that Kafka refused would fail the calls that share its request.
		room := r.limits.Room(p.Topic)
		for _, run := range runs {
			for _, record := range run {
				if err := checkSize(p.Topic, record.Size(), room); err != nil {
					return err
				}
			}
		}
	}
	post := &posting{records, make(chan error, 1)}
	return exchange(ctx, r.life, r.posts, post, post.done)
}

// exchange hands a request to one of the runtime's goroutines and waits for its answer.
func exchange[T any](ctx, life context.Context, requests chan<- T, request T, answer <-chan error) error {
	for {
		select {
		case requests <- request:
			requests = nil
		case err := <-answer:
			return err
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-life.Done():
			return context.Cause(life)
		}
	}
}

// gather waits for a request and returns it with all others that are waiting, or nil once life ends.
func gather[T any](life context.Context, requests <-chan T) (all []T) {
	select {
	case first := <-requests:
		all = append(all, first)
	case <-life.Done():
		return nil
	}
	for {
		select {
		case next := <-requests:
			all = append(all, next)
		default:
			return all
		}
	}
}

// runPublisher writes the calls that have queued up together, so that many small ones share a request.
func (r *Runtime) runPublisher(client *broker.Client) {
	var writer *broker.Writer
	for posts := gather(r.life, r.posts); posts != nil; posts = gather(r.life, r.posts) {
		records := posts[0].records
		for _, post := range posts[1:] {
			for p, more := range post.records {
				records[p] = append(records[p], more...)
			}
		}
		var err error
		if writer == nil {
			writer, err = client.NewWriter(r.life, "", 0)
		}
		if err == nil {
			err = writer.Write(r.life, records)
		}
		if err != nil {
			writer = nil
		}
		for _, post := range posts {
			post.done <- err
		}
	}
}
