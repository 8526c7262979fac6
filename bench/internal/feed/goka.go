package feed

import (
	"context"
	"io"
	"log"
	"net/http"
	"sync"
	"time"

	"github.com/IBM/sarama"
	"github.com/go-json-experiment/json"
	"github.com/lovoo/goka"
	"github.com/lovoo/goka/codec"
	"github.com/lovoo/goka/storage"

	"github.com/freshetfeed/freshet/views/api"
)

// runGoka runs Freshet's six stages on stock goka, with the graph in memory, and returns the handler that takes one event.
func (b *baseline) runGoka(ctx context.Context, running *sync.WaitGroup, kafka sarama.Client) api.Handler {
	config := goka.DefaultConfig()
	config.Version, config.Consumer.Offsets.Initial = sarama.V2_8_0_0, sarama.OffsetOldest
	config.Producer.Flush.Frequency = time.Duration(b.Linger) * time.Millisecond
	if b.Linger == 0 {
		config.Producer.Flush.Bytes = 0
	}
	goka.ReplaceGlobalConfig(config)
	topics := goka.NewTopicManagerConfig()
	topics.Table.Replication = 1
	name, bytes := func(s string) string { return b.Namespace + "." + s }, new(codec.Bytes)
	streams := []string{"events", "accepted", "logged", "by-post", "entries", "deliveries"}
	byID, byAuthor := func(p plainPost) string { return p.ActivityID }, func(p plainPost) string { return p.ActorID }
	for _, stream := range streams[1:] {
		createTopics(kafka, name(stream))
	}
	for i, stage := range []struct {
		keeps bool
		key   func(plainPost) string
	}{{false, byID}, {true, byID}, {false, byID}, {true, byAuthor}, {false, byAuthor}, {}} {
		edges := []goka.Edge{goka.Input(goka.Stream(name(streams[i])), bytes, func(c goka.Context, value any) {
			var p plainPost
			check(json.Unmarshal(value.([]byte), &p))
			if stage.keeps && c.Value() != nil {
				return
			} else if stage.keeps {
				c.SetValue(value)
			}
			if stage.key != nil {
				c.Emit(goka.Stream(name(streams[i+1])), stage.key(p), value)
				return
			}
			pipe := b.client.Pipeline()
			pipe.HSet(ctx, b.postsKey(), p.ActivityID, value)
			b.push(ctx, pipe, p)
			must(pipe.Exec(ctx))
		})}
		if stage.keeps {
			edges = append(edges, goka.Persist(bytes))
		}
		if stage.key != nil {
			edges = append(edges, goka.Output(goka.Stream(name(streams[i+1])), bytes))
		}
		processor := must(goka.NewProcessor(b.Kafka, goka.DefineGroup(goka.Group(name("of-"+streams[i])), edges...),
			goka.WithStorageBuilder(storage.DefaultBuilder(b.Dir)), goka.WithLogger(log.New(io.Discard, "", 0)),
			goka.WithTopicManagerBuilder(goka.TopicManagerBuilderWithTopicManagerConfig(topics))))
		running.Go(func() { _ = processor.Run(ctx) })
		check(processor.WaitForReadyContext(ctx))
	}
	emitter := must(goka.NewEmitter(b.Kafka, goka.Stream(name("events")), bytes))
	return func(_ http.ResponseWriter, r *http.Request) error {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return err
		}
		return emitter.EmitSync(string(body[:min(len(body), 32)]), body)
	}
}
