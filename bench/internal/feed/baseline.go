package feed

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
	"github.com/go-json-experiment/json"
	"github.com/redis/go-redis/v9"

	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/views/api"
)

const (
	partitions = 4
	// pipelined is how many commands the tuned consumer sends at once, if it has that many.
	pipelined = 1000
)

// baseline is the feed that a good engineer would write: the graph in memory, ZSets of ids, and a hash of posts. It
// commits no offsets, drops no repeats and checks no visibility.
type baseline struct {
	spec
	graph   *graph
	keys    []string // of each account's feed
	client  *redis.Client
	handled atomic.Int64
	jobs    chan []byte
}

type plainPost struct {
	ActivityID string    `json:"activityId"`
	ActorID    string    `json:"actorId"`
	PublishAt  time.Time `json:"publishAt"`
}

func (s spec) feedKey(reader string) string { return s.Namespace + ":g1:feed:{" + reader + "}" }
func (s spec) postsKey() string             { return s.Namespace + ":posts" }
func (s spec) rankKey() string              { return s.Namespace + ":rank" }

func (s spec) runBaseline(ctx context.Context) {
	b := &baseline{spec: s, graph: must(s.Graph.load()), client: s.redis(), jobs: make(chan []byte, 4096)}
	for _, account := range b.graph.accounts {
		b.keys = append(b.keys, s.feedKey(account))
	}
	kafka := must(sarama.NewClient(s.Kafka, nil))
	createTopics(kafka, s.Namespace+".events")
	routes := map[string]api.Handler{
		"/feed/timeline": func(w http.ResponseWriter, r *http.Request) error {
			return b.page(w, r, s.feedKey(r.URL.Query().Get("userId")))
		},
		"/feed/rank": func(w http.ResponseWriter, r *http.Request) error { return b.page(w, r, s.rankKey()) },
	}
	var running sync.WaitGroup
	defer running.Wait()
	if s.Kind == stockGoka {
		routes["/events"] = b.runGoka(ctx, &running, kafka)
		serve(ctx, s.Kind, routes)
		return
	}
	consumer := must(sarama.NewConsumerFromClient(kafka))
	for p := range int32(partitions) {
		records := must(consumer.ConsumePartition(s.Namespace+".events", p, sarama.OffsetOldest))
		context.AfterFunc(ctx, records.AsyncClose)
		running.Go(func() {
			for m := range records.Messages() {
				select {
				case b.jobs <- m.Value:
				case <-ctx.Done():
				}
			}
		})
	}
	dismiss := func() {}
	routes["/bench/workers"] = func(_ http.ResponseWriter, r *http.Request) error {
		text, _ := io.ReadAll(r.Body)
		n, err := strconv.Atoi(string(text))
		dismiss()
		shift, stop := context.WithCancel(ctx)
		for dismiss = stop; n > 0; n-- {
			running.Go(func() { b.work(shift) })
		}
		return err
	}
	routes["/admin/sync"] = func(_ http.ResponseWriter, r *http.Request) error {
		var total int64
		for p := range int32(partitions) {
			end, err := kafka.GetOffset(s.Namespace+".events", p, sarama.OffsetNewest)
			total += end
			if err != nil {
				return err
			}
		}
		for b.handled.Load() < total && topology.Sleep(r.Context(), 2*time.Millisecond) {
		}
		return r.Context().Err()
	}
	serve(ctx, s.Kind, routes)
}

func createTopics(kafka sarama.Client, names ...string) {
	admin := must(sarama.NewClusterAdminFromClient(kafka))
	for _, name := range names {
		check(admin.CreateTopic(name, &sarama.TopicDetail{NumPartitions: partitions, ReplicationFactor: 1}, false))
	}
	for _, name := range names {
		for p := int32(0); p < partitions; time.Sleep(10 * time.Millisecond) { // A leader is named before it is ready.
			if _, err := kafka.GetOffset(name, p, sarama.OffsetNewest); err == nil {
				p++
			}
		}
	}
}

// work takes posts until its shift ends.
func (b *baseline) work(shift context.Context) {
	ctx, pipe, unsent := context.WithoutCancel(shift), b.client.Pipeline(), int64(0)
	for {
		select {
		case <-shift.Done():
			return
		case text := <-b.jobs:
			var p plainPost
			check(json.Unmarshal(text, &p))
			if b.Kind == mastodon {
				b.asMastodon(ctx, p)
			} else {
				b.push(ctx, pipe, p)
			}
		}
		unsent++
		if pipe.Len() >= pipelined || len(b.jobs) == 0 || b.Kind == mastodon {
			must(pipe.Exec(ctx))
			b.handled.Add(unsent)
			unsent = 0
		}
	}
}

func (b *baseline) eachFeed(author string, visit func(key string)) {
	i := b.graph.index[author]
	visit(b.keys[i])
	for _, reader := range b.graph.followers[i] {
		visit(b.keys[reader])
	}
}

func (b *baseline) push(ctx context.Context, pipe redis.Pipeliner, p plainPost) {
	var score, member any = strconv.FormatInt(p.PublishAt.UnixMicro(), 10), p.ActivityID
	b.eachFeed(p.ActorID, func(key string) {
		pipe.Do(ctx, "ZADD", key, score, member)
		if rand.N(100) == 0 {
			pipe.ZRemRangeByRank(ctx, key, 0, -feedCap-1)
		}
	})
}

// asMastodon sends what Mastodon 4.7 sends for each entry, in six round trips.
func (b *baseline) asMastodon(ctx context.Context, p plainPost) {
	b.eachFeed(p.ActorID, func(key string) {
		reblogs := key + ":reblogs"
		if err := b.client.ZScore(ctx, reblogs, p.ActivityID).Err(); !errors.Is(err, redis.Nil) {
			check(err)
		}
		check(b.client.ZAdd(ctx, key, redis.Z{Score: float64(p.PublishAt.UnixMicro()), Member: p.ActivityID}).Err())
		check(b.client.ZRemRangeByRank(ctx, key, 0, -feedCap-1).Err())
		check(b.client.ZRevRangeWithScores(ctx, key, 80, 80).Err())
		check(b.client.Do(ctx, "ZRANGEBYSCORE", reblogs, 0, p.PublishAt.UnixMicro()).Err())
		check(b.client.Exists(ctx, key+":subscribed").Err())
	})
}

// page joins the stored JSON of a ZSet's first 20 members, without decoding it.
func (b *baseline) page(w http.ResponseWriter, r *http.Request, key string) error {
	ctx := r.Context()
	ids, err := b.client.ZRevRangeByScore(ctx, key, &redis.ZRangeBy{Min: "-inf", Max: "+inf", Count: pageSize}).Result() //nolint:staticcheck // Peers send this very command.
	if err != nil {
		return err
	}
	pipe, hash := b.client.Pipeline(), b.postsKey()
	for _, id := range ids {
		pipe.HGet(ctx, hash, id)
	}
	posts, err := pipe.Exec(ctx)
	if err != nil && !errors.Is(err, redis.Nil) {
		return err
	}
	body := append(make([]byte, 0, 8<<10), `{"entries":[`...)
	for i, post := range posts {
		if i > 0 {
			body = append(body, ',')
		}
		body = append(body, post.(*redis.StringCmd).Val()...)
	}
	body = append(body, `],"cursor":null}`...)
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, err = w.Write(body)
	return err
}
