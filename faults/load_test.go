//go:build linux

package faults

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/topology"
)

const accounts = 60

func account(n int) string { return fmt.Sprint("u", n) }

func now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

func lines(events ...feedtest.Event) []byte {
	var body bytes.Buffer
	for _, e := range events {
		_ = json.NewEncoder(&body).Encode(e)
	}
	return body.Bytes()
}

// load sends events at a steady rate, catches up after an outage, and remembers all that it has sent.
type load struct {
	*fleet
	rate  int
	cheap float64 // the share of events that are only logged
	// forgetful loses the first acknowledgement of each request.
	forgetful atomic.Bool

	mu     sync.Mutex
	random *rand.Rand
	due    time.Time
	made   int
	posts  []feedtest.Event

	acked []feedtest.Event
}

func newLoad(f *fleet, rate int, cheap float64) *load {
	return &load{fleet: f, rate: rate, cheap: cheap, random: rand.New(rand.NewPCG(*seed, 1))}
}

var verbs = strings.Fields(strings.Repeat("like ", 8) + strings.Repeat("comment view post ", 3) + "unlike unlike share unshare edit delete follow unfollow")

func (l *load) event() feedtest.Event {
	l.made++
	actor := l.random.IntN(accounts)
	e := feedtest.Event{ActivityID: fmt.Sprint("e", l.made), ActorID: account(actor), Verb: "x-tick", PublishAt: now()}
	if l.random.Float64() < l.cheap {
		return e
	}
	switch e.Verb = verbs[l.random.IntN(len(verbs))]; {
	case e.Verb == "post" || len(l.posts) == 0:
		e.Verb, e.ObjectID, e.Content = "post", e.ActivityID, new("words of "+e.ActivityID)
		l.posts = append(l.posts, e)
	case strings.HasSuffix(e.Verb, "follow"): // Three accounts come to have too many followers to be pushed.
		e.ObjectID = account([]int{l.random.IntN(3), (actor + 1 + l.random.IntN(8)) % accounts}[l.random.IntN(2)])
	default:
		post := l.posts[len(l.posts)-1-l.random.IntN(min(len(l.posts), []int{20, len(l.posts)}[l.random.IntN(2)]))]
		if e.ObjectID = post.ObjectID; e.Verb == "edit" || e.Verb == "delete" {
			e.ActorID = post.ActorID
		}
		if e.Verb == "edit" {
			e.Visibility = []string{"public", "followers", "private"}[l.random.IntN(3)]
		}
	}
	return e
}

// batch returns a period's events, and how long it is until they are due.
func (l *load) batch() (batch []feedtest.Event, wait time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for range int(float64(l.rate) * period.Seconds()) {
		batch = append(batch, l.event())
	}
	l.due = cmp.Or(l.due, time.Now()).Add(*period)
	return batch, time.Until(l.due)
}

func (l *load) run(ctx context.Context) {
	for ctx.Err() == nil {
		batch, wait := l.batch()
		topology.Sleep(ctx, wait)
		if l.send("/events", 5*time.Second, batch...) && l.forgetful.Load() {
			l.deliver("/events", 5*time.Second, lines(batch...))
		}
	}
}

// send reports whether the events were acknowledged. It gives up only when the test ends.
func (l *load) send(path string, timeout time.Duration, events ...feedtest.Event) bool {
	acked := l.deliver(path, timeout, lines(events...))
	if acked {
		l.note(events...)
	}
	return acked
}

func (l *load) deliver(path string, timeout time.Duration, body []byte) bool {
	for ctx := l.t.Context(); ctx.Err() == nil; topology.Sleep(ctx, 100*time.Millisecond) {
		switch status, answer := l.next().call(ctx, timeout, http.MethodPost, path, body); status {
		case http.StatusOK, http.StatusAccepted:
			return true
		case 0, http.StatusServiceUnavailable:
		default:
			l.t.Errorf("%s answered %d %s", path, status, answer)
			return false
		}
	}
	return false
}

func (l *load) note(events ...feedtest.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.acked = append(l.acked, events...)
}

func (l *load) acknowledged() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.acked)
}
