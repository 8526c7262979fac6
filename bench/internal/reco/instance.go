package reco

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/internal/server"
)

// instance is a server in this process, which is fed and read through HTTP. After an error its calls do nothing.
type instance struct {
	*server.Server
	life context.Context
	err  error
}

// with runs some work on a new server, with default settings but for anti-cheat and the weights.
func (c *Command) with(ctx context.Context, weights map[string]float64, work func(*instance)) (err error) {
	o := server.Defaults()
	o.Listen, o.Namespace, o.Hot.Anticheat, o.Reco.RecoWeights = "127.0.0.1:0", "bench"+strings.ToLower(rand.Text()[:10]), "off", weights
	o.Hot.HotWindow = cmp.Or(c.HotWindow, o.Hot.HotWindow)
	o.Kafka, o.Redis, o.Elasticsearch = c.Kafka, c.Redis, c.Elasticsearch
	if o.DataDir, err = os.MkdirTemp("", "freshet-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(o.DataDir)) }()
	in := &instance{life: ctx}
	if in.Server, err = server.Start(ctx, o, slog.Default()); err != nil {
		return err
	}
	in.send(nil)
	work(in)
	return errors.Join(in.err, in.Close())
}

func (in *instance) call(method, path string, body io.Reader) string {
	in.err = cmp.Or(in.err, in.life.Err())
	if in.err != nil {
		return ""
	}
	reply, err := feedtest.Client{URL: in.URL, Key: in.Key}.Try(method, path, body)
	in.err = err
	if err == nil && reply.Status >= http.StatusMultipleChoices {
		in.err = fmt.Errorf("%s %s: %d %s", method, path, reply.Status, reply.Body)
	}
	return reply.Body
}

// send returns how long it took until some events showed on every read.
func (in *instance) send(events []feedtest.Event) time.Duration {
	began := time.Now()
	for batch := range slices.Chunk(events, 5000) {
		body, _ := json.Marshal(batch)
		in.call(http.MethodPost, "/events", bytes.NewReader(body))
	}
	in.call(http.MethodPost, "/admin/sync", nil)
	return time.Since(began)
}

// publish gives each item a post with an author of its own and, unless the data has one, the same time.
func (in *instance) publish(d *dataset, items []string) {
	posts, common := make([]feedtest.Event, len(items)), time.Now().Add(-time.Hour)
	for i, item := range items {
		p := d.posts[item]
		p.ActivityID, p.ActorID, p.Verb, p.PublishAt = item, "author of "+item, "post", cmp.Or(p.PublishAt, common)
		posts[i] = p
	}
	in.send(posts)
}

func (in *instance) absorb(likes []like) time.Duration {
	events := make([]feedtest.Event, len(likes))
	for i, l := range likes {
		events[i] = feedtest.Event{ActorID: l.user, Verb: "like", ObjectID: l.item, PublishAt: l.at}
	}
	return in.send(events)
}

func (in *instance) recommended(user string) (items []string) {
	var page feedtest.Page
	if body := in.call(http.MethodGet, fmt.Sprintf("/feed/reco?limit=%d&userId=%s", depth, url.QueryEscape(user)), nil); in.err == nil {
		in.err = json.Unmarshal([]byte(body), &page)
	}
	for _, entry := range page.Entries {
		items = append(items, entry.ObjectID)
	}
	return items
}
