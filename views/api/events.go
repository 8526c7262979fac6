package api

import (
	"context"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/codecs/activitystreams"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app"
	"github.com/freshetfeed/freshet/topology/app/web"
)

const (
	// publishTimeout turns a broker that has gone silent into a 503.
	publishTimeout = 10 * time.Second
	// recordBytes is how much of a request goes into one record of the inbox, unless a single event is larger.
	recordBytes = 64 << 10
	// recordsAtOnce is how many records of a request are written together. Other requests' records go in between.
	recordsAtOnce = 16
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
	params, err := web.Parameters(r)
	if err != nil {
		return err
	}
	wait, own, bulk := params.Get("wait") == "own", params.Get("wait") == "own", params.Get("lane") == "bulk"
	if text := params.Get("wait"); text != "" && !own {
		if wait, err = strconv.ParseBool(text); err != nil {
			return Problem{Status: http.StatusBadRequest, Detail: "wait must be true, false or own"}
		}
	}
	if params.Has("lane") && !bulk && params.Get("lane") != "live" {
		return Problem{Status: http.StatusBadRequest, Detail: "lane must be live or bulk"}
	}
	var request eventsRequest
	err = a.Gate.intake.withBody(w, r, bulk, func(body []byte) (err error) {
		request, err = parseRequest(body, r.Header, admin)
		if err != nil {
			return err
		}
		parcels := request.parcels
		request.parcels = nil // They must not stay in memory through the wait below.
		return a.publish(r.Context(), parcels, bulk)
	})
	if err != nil {
		return err
	}
	status := http.StatusAccepted
	if wait {
		if err := a.Instance.Sync(r.Context(), request.scope(own)); err != nil {
			a.Log.Warn("answering 503", "path", r.URL.Path, "error", err)
			return Problem{Status: http.StatusServiceUnavailable, Detail: "the events are stored, but cannot be shown yet: a dependency is not answering"}
		}
		status = http.StatusOK
	}
	return WriteJSON(w, status, request.receipt)
}

// live returns the generation that takes events now. A request may outlast its own.
func (a *API) live() *API { return Of(a.Instance.Live()) }

func (a *API) syncForeground(ctx context.Context) error { return a.Instance.Sync(ctx, app.Foreground) }

// publish writes a request's records, a few at a time. Those that have to wait count as received when they are written.
func (a *API) publish(ctx context.Context, parcels []parcel, bulk bool) error {
	if !bulk {
		ctx = context.WithoutCancel(ctx) // A client that leaves must not cut its request in two.
	}
	unfinished := &a.Gate.intake.backlog
	small := bytesOf(parcels) <= smallBodyBytes
	for len(parcels) > 0 {
		if !small {
			err := unfinished.wait(ctx, a.syncForeground)
			if err != nil {
				return err
			}
		}
		next, err := a.pace(ctx, parcels[:min(len(parcels), recordsAtOnce)], bulk)
		if err == nil {
			err = a.write(ctx, next, bulk)
		}
		if err != nil {
			return err
		}
		if !small {
			unfinished.add(bytesOf(next))
		}
		parcels = parcels[len(next):]
	}
	return nil
}

// pace returns the first parcels that may be written now. A bulk request waits until the slow lane has room for one.
func (a *API) pace(ctx context.Context, parcels []parcel, bulk bool) ([]parcel, error) {
	lane := a.live().Stores.Lane
	if !bulk {
		lane.Overtake()
		return parcels, nil
	}
	err := lane.Wait(func() context.Context { return ctx }, int64(parcels[0].events))
	if err != nil {
		return nil, err
	}
	n := 1
	for n < len(parcels) && lane.Try(int64(parcels[n].events)) {
		n++
	}
	return parcels[:n], nil
}

func (a *API) write(ctx context.Context, parcels []parcel, bulk bool) error {
	records := make([]topology.Record[[]byte], len(parcels))
	for i, p := range parcels {
		if bulk {
			p.headers = append(p.headers, topology.Header{Key: ingest.LaneHeader, Value: []byte("paced")})
		}
		received := strconv.AppendInt(nil, int64(a.clock.reserve(p.events)), 10)
		records[i] = topology.Record[[]byte]{Value: p.lines, Headers: append(p.headers, topology.Header{Key: ingest.ReceivedHeader, Value: received})}
	}
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	return ingest.Inbox.Publish(ctx, a.live().Host, records...)
}

func bytesOf(parcels []parcel) (total int64) {
	for _, p := range parcels {
		total += int64(len(p.lines))
	}
	return total
}

// parcel is one record of the inbox: some events, as they were written, in JSON Lines.
type parcel struct {
	lines   []byte
	events  int
	headers []topology.Header
}

type receipt struct {
	Accepted int `json:"accepted"`
	// Skipped counts the ActivityStreams activities that a feed has no use for.
	Skipped int `json:"skipped,omitzero"`
}

type eventsRequest struct {
	receipt
	parcels  []parcel
	hasViews bool
}

// scope returns what a request waits for. With wait=own that is only what reads need to show its events.
func (r *eventsRequest) scope(own bool) app.Scope {
	switch {
	case !own:
		return app.Everything
	case r.hasViews: // They may be in the slow lane.
		return app.Essential
	}
	return app.Foreground
}

// parseRequest validates a body and packs its events.
func parseRequest(body []byte, header http.Header, admin bool) (r eventsRequest, err error) {
	key, now := header.Get("Idempotency-Key"), codecs.TimeOf(time.Now())
	if len(key) > codecs.MaxIDBytes {
		return r, Problem{Status: http.StatusBadRequest, Detail: fmt.Sprintf("Idempotency-Key is over the limit of %d bytes", codecs.MaxIDBytes)}
	}
	if kind, _, _ := mime.ParseMediaType(header.Get("Content-Type")); kind == "application/activity+json" || kind == "application/ld+json" {
		if body, r.Skipped, err = activitystreams.Lines(body, now); err == nil && len(body) == 0 {
			return r, nil
		}
	}
	var forbidden codecs.Invalids
	pack := func(index int, e codecs.Event, text []byte) {
		if e.Verb.Moderates() && !admin {
			forbidden = append(forbidden, codecs.Invalid{Index: index, Field: "verb", Cause: string(e.Verb) + " needs the service key"})
		}
		if len(r.parcels) == 0 || len(r.parcels[len(r.parcels)-1].lines)+len(text) > recordBytes {
			r.parcels = append(r.parcels, parcel{lines: make([]byte, 0, min(len(body)+1, recordBytes)), headers: parcelHeaders(header, key, index)})
		}
		last := &r.parcels[len(r.parcels)-1]
		last.lines, last.events = append(append(last.lines, text...), '\n'), last.events+1
		r.Accepted, r.hasViews = r.Accepted+1, r.hasViews || e.Verb == codecs.View
	}
	if err == nil {
		err = codecs.ParseBatch(body, now, pack)
	}
	var invalid codecs.Invalids
	switch {
	case errors.As(err, &invalid):
		return r, noneStored(http.StatusUnprocessableEntity, invalid)
	case err != nil:
		return r, Problem{Status: http.StatusRequestEntityTooLarge, Detail: err.Error()}
	case len(forbidden) > 0:
		return r, noneStored(http.StatusForbidden, forbidden)
	}
	return r, nil
}

func parcelHeaders(request http.Header, key string, firstEvent int) (headers []topology.Header) {
	if key != "" {
		headers = append(headers, topology.Header{Key: ingest.IdempotencyHeader, Value: fmt.Appendf(nil, "%d %s", firstEvent, key)})
	}
	for _, name := range []string{"traceparent", "tracestate"} {
		if value := request.Get(name); value != "" && len(value) <= maxTraceBytes {
			headers = append(headers, topology.Header{Key: name, Value: []byte(value)})
		}
	}
	return headers
}

func noneStored(status int, why codecs.Invalids) Problem {
	problem := Problem{Status: status, Detail: fmt.Sprintf("no event was stored: event %d: %v", why[0].Index, why[0])}
	for _, invalid := range why {
		problem.Errors = append(problem.Errors, web.Invalid(invalid))
	}
	return problem
}
