package released_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
)

// message is a request that a webhook has made.
type message struct {
	Type string
	Data struct{ ActivityID string }

	path   string
	header http.Header
	body   []byte
}

// receiver is the endpoint of all webhooks. Each has a path of its own.
type receiver struct {
	*httptest.Server

	mu       sync.Mutex
	messages []message
}

// newReceiver returns a receiver that takes every message, except that it answers 503 to an activity with the id refused.
func newReceiver(t *testing.T, refused string) *receiver {
	r := new(receiver)
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		assert.NoError(t, err)
		m := message{path: request.URL.Path, header: request.Header, body: body}
		assert.NoError(t, json.Unmarshal(body, &m))
		r.mu.Lock()
		defer r.mu.Unlock()
		r.messages = append(r.messages, m)
		if m.Type == "activity" && m.Data.ActivityID == refused {
			w.Header().Set("Retry-After", "3600")
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(r.Close)
	return r
}

// received returns the messages to a path, without those that verify it.
func (r *receiver) received(path string) []message {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.messages), func(m message) bool { return m.path != path || m.Type == "webhook.verify" })
}

// activityIDs returns the activity of each message to a path, or its type if it has none.
func (r *receiver) activityIDs(path string) (ids []string) {
	for _, m := range r.received(path) {
		if m.Type == "activity" {
			ids = append(ids, m.Data.ActivityID)
		} else {
			ids = append(ids, m.Type)
		}
	}
	return ids
}

// attempts is the answer of GET /webhooks/{id}/attempts.
type attempts struct{ Delivered, Retrying int }

// replayJob is the answer of GET /replays/{id}.
type replayJob struct {
	JobID, State string
	Delivered    int
}
