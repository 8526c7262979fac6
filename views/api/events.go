package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/topology"
)

const (
	// publishTimeout turns a broker that has gone silent into a 503.
	publishTimeout = 10 * time.Second
	// bodyTimeout bounds the time that a client may take to send its events.
	bodyTimeout = 2 * time.Minute
	// recordBytes is how much of a request goes into one record of the inbox, unless a single event is larger.
	recordBytes = 64 << 10
	// maxTraceBytes is the most that W3C Trace Context asks to be passed on.
	maxTraceBytes = 512
)

// receiptClock gives each event its own time of receipt, a microsecond after the one before if need be.
type receiptClock struct {
	mu   sync.Mutex
	next codecs.Time
}

func (c *receiptClock) reserve(events int) (first codecs.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	first = max(c.next, codecs.TimeOf(time.Now()))
	c.next = first + codecs.Time(events)
	return first
}

func (a *API) postEvents(w http.ResponseWriter, r *http.Request) error {
	admin, err := a.authenticate(w, r)
	if err != nil {
		return err
	}
	params, err := parameters(r)
	if err != nil {
		return err
	}
	wait := params.Get("wait") == "own" // There is one queue, so a request's own events are behind all earlier ones.
	if text := params.Get("wait"); text != "" && !wait {
		if wait, err = strconv.ParseBool(text); err != nil {
			return Problem{Status: http.StatusBadRequest, Detail: "wait must be true, false or own"}
		}
	}
	body, err := readBody(w, r)
	if err != nil {
		return err
	}
	records, count, err := a.inboxRecords(body, r.Header, admin)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), publishTimeout)
	defer cancel()
	if err := ingest.Inbox.Publish(ctx, a.Host, records...); err != nil {
		return err
	}
	status := http.StatusAccepted
	if wait {
		if err := a.Feeds.Sync(r.Context()); err != nil {
			a.log.Warn("answering 503", "path", r.URL.Path, "error", err)
			return Problem{Status: http.StatusServiceUnavailable, Detail: "the events are stored, but cannot be shown yet: a dependency is not answering"}
		}
		a.SetReady(true)
		status = http.StatusOK
	}
	return WriteJSON(w, status, map[string]int{"accepted": count})
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	tooLarge := Problem{Status: http.StatusRequestEntityTooLarge, Detail: fmt.Sprintf("the body is over the limit of %d bytes", codecs.MaxBatchBytes)}
	if r.ContentLength > codecs.MaxBatchBytes {
		return nil, tooLarge
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout))
	body := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
	if _, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, codecs.MaxBatchBytes)); errors.As(err, new(*http.MaxBytesError)) {
		return nil, tooLarge
	} else if err != nil {
		return nil, Problem{Status: http.StatusBadRequest, Detail: "could not read the body: " + err.Error()}
	}
	_ = control.SetReadDeadline(time.Time{}) // It would otherwise end a long wait.
	return body.Bytes(), nil
}

// inboxRecords validates a body and packs its events, as they were written, into records of JSON Lines.
func (a *API) inboxRecords(body []byte, header http.Header, admin bool) (records []topology.Record[[]byte], count int, err error) {
	key := header.Get("Idempotency-Key")
	if len(key) > codecs.MaxIDBytes {
		return nil, 0, Problem{Status: http.StatusBadRequest, Detail: fmt.Sprintf("Idempotency-Key is over the limit of %d bytes", codecs.MaxIDBytes)}
	}
	var firsts []int
	var forbidden codecs.Invalids
	err = codecs.ParseBatch(body, codecs.TimeOf(time.Now()), func(index int, e codecs.Event, text []byte) {
		if e.Verb.Moderates() && !admin {
			forbidden = append(forbidden, codecs.Invalid{Index: index, Field: "verb", Cause: string(e.Verb) + " needs the service key"})
		}
		if len(records) == 0 || len(records[len(records)-1].Value)+len(text) > recordBytes {
			records, firsts = append(records, topology.Record[[]byte]{Value: make([]byte, 0, min(len(body)+1, recordBytes))}), append(firsts, index)
		}
		last := &records[len(records)-1]
		last.Value, count = append(append(last.Value, text...), '\n'), count+1
	})
	var invalid codecs.Invalids
	switch {
	case errors.As(err, &invalid):
		return nil, 0, noneStored(http.StatusUnprocessableEntity, invalid)
	case err != nil:
		return nil, 0, Problem{Status: http.StatusRequestEntityTooLarge, Detail: err.Error()}
	case len(forbidden) > 0:
		return nil, 0, noneStored(http.StatusForbidden, forbidden)
	}
	received := a.clock.reserve(count)
	for i := range records {
		headers := []topology.Header{{Key: ingest.ReceivedHeader, Value: strconv.AppendInt(nil, int64(received)+int64(firsts[i]), 10)}}
		if key != "" {
			headers = append(headers, topology.Header{Key: ingest.IdempotencyHeader, Value: fmt.Appendf(nil, "%d %s", firsts[i], key)})
		}
		for _, name := range []string{"traceparent", "tracestate"} {
			if value := header.Get(name); value != "" && len(value) <= maxTraceBytes {
				headers = append(headers, topology.Header{Key: name, Value: []byte(value)})
			}
		}
		records[i].Headers = headers
	}
	return records, count, nil
}

func noneStored(status int, why codecs.Invalids) Problem {
	return Problem{Status: status, Detail: fmt.Sprintf("no event was stored: event %d: %v", why[0].Index, why[0]), Errors: why}
}
