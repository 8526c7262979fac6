//go:build linux

package faults

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/topology"
)

// The canary writes only for the watch, and the watcher follows it.
const canary, watcher = "canary", "watcher"

// watch holds every instance to the sync barrier while faults go on. Step n publishes the posts kept-n and brief-n, takes
// back brief-(n-1), and syncs. Any page asked for after that must have kept-n and no earlier brief one.
type watch struct {
	*fleet
	load            *load
	synced, checked atomic.Int64
}

func (w *watch) write(ctx context.Context) {
	w.load.send("/events", time.Minute, feedtest.Event{ActivityID: "watching", ActorID: watcher, Verb: "follow", ObjectID: canary, PublishAt: now()})
	for n := int64(1); topology.Sleep(ctx, *period); n++ {
		kept, brief := fmt.Sprint("kept-", n), fmt.Sprint("brief-", n)
		step := []feedtest.Event{
			{ActivityID: kept, ActorID: canary, Verb: "post", ObjectID: kept, Content: new(canary)},
			{ActivityID: brief, ActorID: canary, Verb: "post", ObjectID: brief, Content: new(canary)},
			{ActivityID: "like-" + brief, ActorID: account(0), Verb: "like", ObjectID: brief},
			{ActivityID: "end-" + brief, ActorID: canary, Verb: "delete", ObjectID: fmt.Sprint("brief-", n-1)},
		}
		if n%2 == 0 {
			step[3].Verb, step[3].Visibility = "edit", "private"
		}
		for i := range step {
			step[i].PublishAt = now()
		}
		// Waiting only on an instance that answers lets syncs pass while another is paused.
		if w.load.send("/events", time.Second, step...) && w.sync(ctx) {
			w.synced.Store(n)
		}
	}
}

func (w *watch) sync(ctx context.Context) bool {
	for ; ctx.Err() == nil; topology.Sleep(ctx, 100*time.Millisecond) {
		in := w.next()
		if status, _ := in.call(ctx, 500*time.Millisecond, http.MethodGet, "/readyz", nil); status == http.StatusOK {
			if status, _ := in.call(ctx, 20*time.Second, http.MethodPost, "/admin/sync", nil); status == http.StatusOK {
				return true
			}
		}
	}
	return false
}

func (w *watch) read(ctx context.Context) {
	var readers sync.WaitGroup
	defer readers.Wait()
	for _, in := range w.instances {
		readers.Go(func() {
			for n := 0; topology.Sleep(ctx, 200*time.Millisecond) && !w.t.Failed(); n++ {
				w.readOne(ctx, in, n)
			}
		})
	}
}

var briefID = regexp.MustCompile(`"brief-(\d+)"`)

// readOne gives up soon, so that a paused instance finds a recent request when it wakes.
func (w *watch) readOne(ctx context.Context, in *instance, turn int) {
	synced := w.synced.Load()
	surfaces := []struct {
		path     string
		complete bool
	}{
		{"/feed/timeline?", true}, {"/feed/profile?actorId=canary&", true}, {"/search?q=canary&", true},
		{fmt.Sprint("/posts/brief-", synced-1, "?"), false}, {"/feed/rank?limit=100&", false}, {"/feed/reco?", false},
	}
	surface := surfaces[turn/2%len(surfaces)]
	path := surface.path + "userId=" + watcher
	if turn%2 == 0 { // These keep the others' timelines cached.
		path, surface.complete = "/feed/timeline?userId="+account(turn/2%accounts), false
	}
	status, page := in.call(ctx, 2*time.Second, http.MethodGet, path, nil)
	if !slices.Contains([]int{0, http.StatusOK, http.StatusNotFound, http.StatusServiceUnavailable}, status) {
		w.t.Errorf("%s answered %s with %d %s", in.name, path, status, page)
	}
	if status != http.StatusOK || synced == 0 {
		return
	}
	w.checked.Add(1)
	for _, match := range briefID.FindAllSubmatch(page, -1) {
		if n, _ := strconv.ParseInt(string(match[1]), 10, 64); n < synced {
			w.t.Errorf("%s served %s in %s after the sync of step %d", in.name, match[0], path, synced)
		}
	}
	if surface.complete && !bytes.Contains(page, fmt.Appendf(nil, `"kept-%d"`, synced)) {
		w.t.Errorf("%s left kept-%d out of %s after its sync: %.600s", in.name, synced, path, page)
	}
}
