package feed

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime/pprof"
	"strings"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/server"
	"github.com/freshetfeed/freshet/processors"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/processors/push"
	"github.com/freshetfeed/freshet/stores/cache"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/views"
	"github.com/freshetfeed/freshet/views/api"
)

// The kinds of side.
const (
	// whole is freshet serve, and unindexed only the groups and views behind timelines, without the search sink.
	whole, unindexed = "freshet", "freshet-unindexed"
	tuned, mastodon  = "tuned", "mastodon"
	stockGoka        = "goka"
)

const feedCap = 1000

// spec says what a process runs.
type spec struct {
	Services
	Kind, Namespace, Dir string
	Graph                source
	OneLane              bool
	MemoryMB             int
	// Linger is how long goka's producers wait for more, in milliseconds.
	Linger int
}

// Worker is the process of one side. It prints its URL, and stops when its standard input ends.
type Worker struct {
	Spec string `arg:""`
}

// Run runs the side.
func (w *Worker) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()
	return caught(func() {
		var s spec
		check(json.Unmarshal([]byte(w.Spec), &s))
		switch s.Kind {
		case whole:
			s.runWhole(ctx)
		case unindexed:
			s.runUnindexed(ctx)
		default:
			s.runBaseline(ctx)
		}
	})
}

func (s spec) options() server.Options {
	o := server.Defaults()
	o.Listen, o.DataDir, o.Namespace, o.APIKey, o.OneLane, o.FeedCap = "127.0.0.1:0", s.Dir, s.Namespace, key, s.OneLane, feedCap
	o.Kafka, o.Redis, o.Elasticsearch = s.Kafka, s.Redis, s.Elasticsearch
	if s.MemoryMB > 0 {
		o.MemoryMB = s.MemoryMB
	}
	o.LimitMemory()
	return o
}

// benchRoutes do at once what reads do in the background.
func benchRoutes(host topology.Host, warm func(context.Context, ...string) error) map[string]api.Handler {
	readers := func(r *http.Request) []string {
		text, _ := io.ReadAll(r.Body)
		return strings.Fields(string(text))
	}
	var profile *os.File
	return map[string]api.Handler{
		"/bench/warm": func(_ http.ResponseWriter, r *http.Request) error { return warm(r.Context(), readers(r)...) },
		"/bench/activate": func(_ http.ResponseWriter, r *http.Request) error {
			var seen []topology.Record[ingest.Seen]
			for _, reader := range readers(r) {
				seen = append(seen, topology.Record[ingest.Seen]{Key: reader, Value: ingest.Seen{At: codecs.TimeOf(time.Now())}})
			}
			return ingest.Presence.Publish(r.Context(), host, seen...)
		},
		"/bench/kafka": func(w http.ResponseWriter, _ *http.Request) error {
			sizes, err := host.(*topology.Runtime).Bytes()
			return errors.Join(err, api.WriteJSON(w, http.StatusOK, sizes))
		},
		"/bench/profile": func(_ http.ResponseWriter, r *http.Request) (err error) {
			name, _ := io.ReadAll(r.Body)
			if len(name) == 0 {
				pprof.StopCPUProfile()
				return profile.Close()
			} else if profile, err = os.Create(string(name)); err != nil {
				return err
			}
			return pprof.StartCPUProfile(profile)
		},
		"/bench/heap": func(w http.ResponseWriter, _ *http.Request) error { return pprof.WriteHeapProfile(w) },
	}
}

func (s spec) runWhole(ctx context.Context) {
	running := must(server.Start(ctx, s.options(), slog.Default(), server.Extension{Routes: func(app *api.API) error {
		for path, handler := range benchRoutes(app.Host, app.Feeds.Warm) {
			app.Handle(http.MethodPost, path, handler)
		}
		return nil
	}}))
	select {
	case <-running.Ready:
		announce(s.Kind, running.URL)
	case <-ctx.Done():
	}
	<-ctx.Done()
	check(running.Close())
}

func announce(kind, url string) {
	fmt.Println(url)
	fmt.Fprintln(os.Stderr, kind, "is at", url)
}

func (s spec) runUnindexed(ctx context.Context) {
	o := s.options()
	config := processors.Config{
		Push:  push.NewGovernor(push.Settings{Limit: o.PushLimit, Window: o.ActiveWindow}, nil),
		Cache: must(cache.Open(s.Redis, s.Namespace+":g1:", feedCap)), FirstEvent: func() int64 { return 0 },
	}
	graph := must(topology.New(append(processors.Unindexed(config), views.Parts()...)...))
	host := must(topology.Start(ctx, graph, topology.Config{Brokers: s.Kafka, Namespace: s.Namespace, Dir: s.Dir}))
	routes := benchRoutes(host, nil)
	routes["/admin/sync"] = func(_ http.ResponseWriter, r *http.Request) error { return host.Sync(r.Context()) }
	routes["/events"] = func(_ http.ResponseWriter, r *http.Request) error {
		body, err := io.ReadAll(r.Body)
		return errors.Join(err, ingest.Inbox.Publish(r.Context(), host, topology.Record[[]byte]{Value: body}))
	}
	serve(ctx, s.Kind, routes)
	check(host.Close())
}

// serve answers HTTP until ctx ends.
func serve(ctx context.Context, kind string, routes map[string]api.Handler) {
	mux := http.NewServeMux()
	for path, handler := range routes {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			if err := handler(w, r); err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
		})
	}
	listener := must(new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0"))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	announce(kind, "http://"+listener.Addr().String())
	_ = server.Serve(listener)
}
