package webhooks

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"golang.org/x/sync/errgroup"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/measure"
	"github.com/freshetfeed/freshet/internal/server"
	"github.com/freshetfeed/freshet/processors/webhooks"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/views/delivery"
)

// bed is a server with one webhook, which has been sent some posts once.
type bed struct {
	*Command
	options  server.Options
	server   *server.Server
	log      *topology.Stream[codecs.Event]
	receiver *httptest.Server
	received atomic.Int64
	hook     struct{ WebhookID, Secret string }
	entries  []webhooks.Entry
	from, to time.Time // when those were logged
}

func (c *Command) start(ctx context.Context) (_ *bed, err error) {
	b := &bed{Command: c, options: server.Defaults()}
	o := &b.options
	if o.DataDir, err = os.MkdirTemp("", "freshet-bench-"); err != nil {
		return nil, err
	}
	o.Listen, o.Namespace, o.Kafka, o.Redis, o.Elasticsearch = "127.0.0.1:0", "bench"+strings.ToLower(rand.Text()[:8]), c.Kafka, c.Redis, c.Elasticsearch
	o.Webhooks.Allow, o.Webhooks.ReplayRate = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}, 10_000_000
	b.log = webhooks.NewLog(o.Webhooks.Retention)
	b.receiver = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		b.received.Add(1)
		w.WriteHeader(http.StatusNoContent)
	}))
	if b.server, err = server.Start(ctx, *o, slog.Default()); err == nil {
		err = b.fill(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, b.close())
	}
	return b, nil
}

func (b *bed) close() (err error) {
	if b.server != nil {
		err = b.server.Close()
	}
	b.receiver.Close()
	if len(b.Kafka) > 0 {
		err = errors.Join(err, b.dropTopics())
	}
	return errors.Join(err, os.RemoveAll(b.options.DataDir))
}

func (b *bed) dropTopics() error {
	admin, err := sarama.NewClusterAdmin(b.Kafka, nil)
	if err != nil {
		return err
	}
	topics, err := admin.ListTopics()
	for topic := range topics {
		if strings.HasPrefix(topic, b.options.Namespace+".") {
			err = errors.Join(err, admin.DeleteTopic(topic))
		}
	}
	return errors.Join(err, admin.Close())
}

func call[T any](ctx context.Context, b *bed, method, path, body string, answer *T) error {
	request, reply := httptest.NewRequestWithContext(ctx, method, path, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+b.server.Key)
	b.server.ServeHTTP(reply, request)
	if reply.Code/100 != 2 {
		return fmt.Errorf("%s %s: %s", method, path, reply.Body)
	}
	return json.Unmarshal(reply.Body.Bytes(), answer)
}

func (b *bed) fill(ctx context.Context) error {
	if err := call(ctx, b, http.MethodPost, "/admin/sync", "", new(struct{})); err != nil {
		return err
	}
	if err := call(ctx, b, http.MethodPost, "/webhooks", fmt.Sprintf(`{"url":%q}`, b.receiver.URL), &b.hook); err != nil {
		return err
	}
	lines := make([]string, b.Events)
	for i := range lines {
		lines[i] = fmt.Sprintf(`{"activityId":"p%d","actorId":"a%d","verb":"post","content":"%s"}`+"\n", i, i%1000, strings.Repeat(rand.Text()+" ", 5))
	}
	b.from = time.Now()
	whole, err := b.expect(ctx, b.Events, func() (err error) {
		for batch := range slices.Chunk(lines, 5000) {
			err = errors.Join(err, call(ctx, b, http.MethodPost, "/events", strings.Join(batch, ""), new(struct{})))
		}
		return err
	})
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "from POST /events to the receiver, with all other processors at work: %.0f a second\n", float64(b.Events)/whole.Elapsed.Seconds())
	for entry, err := range b.log.Read(ctx, b.server.API().Host) {
		if err != nil {
			return err
		}
		b.entries = append(b.entries, entry)
	}
	b.to = time.Now()
	return b.server.API().Feeds.Sync(ctx)
}

// expect times some work until the receiver has had a number of requests.
func (b *bed) expect(ctx context.Context, requests int, work func() error) (measure.Sample, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	b.received.Store(0)
	return timed(func() error {
		err := work()
		for ; err == nil && b.received.Load() < int64(requests); err = ctx.Err() {
			time.Sleep(2 * time.Millisecond)
		}
		return err
	})
}

// bare signs and posts the same bodies, which are made beforehand, and does nothing else.
func (b *bed) bare(ctx context.Context, concurrency int, ratio string) measure.Side {
	messages := make([]delivery.Message, len(b.entries))
	for i, entry := range b.entries {
		messages[i] = delivery.Activity(entry)
	}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: concurrency}}
	post := func(signer *standardwebhooks.Webhook, m delivery.Message) error {
		now := time.Now()
		signature, err := signer.Sign(m.ID, now, m.Body)
		request, malformed := http.NewRequestWithContext(ctx, http.MethodPost, b.receiver.URL, bytes.NewReader(m.Body))
		if err := errors.Join(err, malformed); err != nil {
			return err
		}
		request.Header = http.Header{
			"Content-Type": {"application/json"}, "Webhook-Id": {m.ID}, "Webhook-Timestamp": {strconv.FormatInt(now.Unix(), 10)}, "Webhook-Signature": {signature},
		}
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}
	return measure.Side{Name: fmt.Sprint("bare loop, ", concurrency, " at a time"), Ratio: ratio, Run: func() (measure.Sample, error) {
		return b.expect(ctx, len(messages), func() error {
			var senders errgroup.Group
			for first := range concurrency {
				senders.Go(func() error {
					signer, err := standardwebhooks.NewWebhook(b.hook.Secret)
					for i := first; i < len(messages) && err == nil; i += concurrency {
						err = post(signer, messages[i])
					}
					return err
				})
			}
			return senders.Wait()
		})
	}}
}

// live times the way from writing the delivery log to the receiver.
func (b *bed) live(ctx context.Context, report *measure.Report) error {
	ours := measure.Side{Name: "freshet", Run: func() (measure.Sample, error) {
		return b.expect(ctx, len(b.entries), func() error { return b.log.Publish(ctx, b.server.API().Host, b.entries...) })
	}}
	return report.Compare("live", len(b.entries), b.Runs, ours, b.bare(ctx, b.options.Webhooks.Concurrency, "webhook-live"))
}

// job times a replay from its request to its last message.
func (b *bed) job(ctx context.Context, name, ratio string, events int, from, to time.Time) measure.Side {
	return measure.Side{Name: name, Ratio: ratio, Run: func() (measure.Sample, error) {
		var job struct {
			JobID, State string
			Delivered    int
		}
		window := fmt.Sprintf(`{"from":%q,"to":%q}`, from.Format(time.RFC3339Nano), to.Format(time.RFC3339Nano))
		sample, err := b.expect(ctx, events+1, func() error {
			return call(ctx, b, http.MethodPost, "/webhooks/"+b.hook.WebhookID+"/replay", window, &job)
		})
		for err == nil && job.State != "COMPLETED" && job.State != "FAILED" {
			err = call(ctx, b, http.MethodGet, "/replays/"+job.JobID, "", &job)
		}
		if err == nil && job.Delivered != events {
			err = fmt.Errorf("the job delivered %d events of %d", job.Delivered, events)
		}
		return sample, err
	}}
}

func (b *bed) replay(ctx context.Context, report *measure.Report) error {
	return report.Compare("replay", len(b.entries), b.Runs, b.job(ctx, "freshet", "", len(b.entries), b.from, b.to), b.bare(ctx, 1, "webhook-replay"))
}

// window replays the same few entries from a partition that holds nothing else, and from the middle of a long one.
func (b *bed) window(ctx context.Context, report *measure.Report) error {
	events := max(len(b.entries)/6, 1)
	var sides []measure.Side
	for _, filler := range []int{b.Filler, 0} {
		c := *b.Command
		c.Events = events
		own, err := c.start(ctx)
		if err != nil {
			return err
		}
		defer func() { _ = own.close() }()
		if err := own.bury(ctx, filler); err != nil {
			return err
		}
		sides = append(sides, own.job(ctx, fmt.Sprint(filler, " more entries in the log"), "webhook-window", events, own.from, own.to))
	}
	return report.Compare("one window", events, b.Runs, sides...)
}

// bury moves the window to a new copy of the entries, between two runs of filler that are not delivered.
func (b *bed) bury(ctx context.Context, filler int) error {
	err := call(ctx, b, http.MethodPatch, "/webhooks/"+b.hook.WebhookID, `{"enabled":false}`, new(struct{}))
	write := func(entries int) {
		for ; entries > 0 && err == nil; entries -= len(b.entries) {
			err = b.log.Publish(ctx, b.server.API().Host, b.entries...)
		}
		time.Sleep(2 * time.Millisecond)
	}
	write(filler / 2)
	b.from = time.Now().Add(-time.Millisecond)
	write(len(b.entries))
	b.to = time.Now()
	time.Sleep(time.Second) // A job reads this far past its window.
	write(filler / 2)
	return errors.Join(err, b.server.API().Feeds.Sync(ctx))
}
