package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/topology/app/web"
)

const (
	// A body is small up to smallBodyBytes, medium up to mediumBodyBytes, and large beyond that.
	smallBodyBytes, mediumBodyBytes = 64 << 10, 1 << 20
	// longestQueueing is how long a request waits for room before it gets 429.
	longestQueueing = 10 * time.Second
	// longestStall is how long a sender that has been given room may send nothing.
	longestStall = 10 * time.Second
)

// intake bounds the bytes of the bodies that POST /events holds in memory. A request:
//
//  1. reads as much of its body as a small one can have. That needs no room: the connection's headers may take as much.
//  2. waits for room for the whole body. One that has not ended, and has not declared its length, counts as the largest.
//  3. reads the rest.
//  4. gives the room back once Kafka has its events.
//
// Each size has a quota of its own, so a request waits only behind those like it. Small ones have arrived whole before they
// take room, so no slow sender can be in their way. Bulk requests have a quota too, since they keep their room while they
// wait for the pipeline.
type intake struct {
	small, medium, large, bulk quota
	backlog                    backlog
}

// quota hands out bytes in the order of asking. With the size 0 it has no limit.
type quota struct {
	size int64
	free *semaphore.Weighted
}

func newIntake(size int64) *intake {
	eighths := func(n int64) quota { return quota{size * n / 8, semaphore.NewWeighted(size * n / 8)} }
	return &intake{small: eighths(1), medium: eighths(1), large: eighths(4), bulk: eighths(2), backlog: backlog{limit: size / 8}}
}

func (in *intake) quotaFor(length int64, bulk bool) quota {
	switch {
	case bulk:
		return in.bulk
	case length <= smallBodyBytes:
		return in.small
	case length <= mediumBodyBytes:
		return in.medium
	}
	return in.large
}

// take waits for room, and returns what gives it back. A body that is larger than the quota takes all of it.
func (q quota) take(ctx context.Context, length int64) (release func(), _ error) {
	length = min(length, q.size)
	release = func() { q.free.Release(length) }
	if q.free.TryAcquire(length) {
		return release, nil
	}
	ctx, cancel := context.WithTimeout(ctx, longestQueueing)
	defer cancel()
	return release, q.free.Acquire(ctx, length)
}

var errTooLarge = Problem{Status: http.StatusRequestEntityTooLarge, Detail: fmt.Sprintf("the body is over the limit of %d bytes", codecs.MaxBatchBytes)}

// withBody calls use with a request's body, which counts against its quota until use returns.
func (in *intake) withBody(w http.ResponseWriter, r *http.Request, bulk bool, use func(body []byte) error) error {
	if r.ContentLength > codecs.MaxBatchBytes {
		return errTooLarge
	}
	source := http.MaxBytesReader(w, r.Body, codecs.MaxBatchBytes)
	body := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), smallBodyBytes)+bytes.MinRead))
	length, err := body.ReadFrom(io.LimitReader(source, smallBodyBytes+1))
	if err != nil {
		return unreadable(err)
	}
	whole := length <= smallBodyBytes || length == r.ContentLength
	switch {
	case whole:
	case r.ContentLength > 0:
		length = r.ContentLength
	default:
		length = codecs.MaxBatchBytes
	}

	release, err := in.quotaFor(length, bulk).take(r.Context(), length)
	if err != nil {
		// Many clients read no answer until they have sent the whole body, and would see only a broken connection.
		_, _ = io.Copy(io.Discard, source)
		w.Header().Set("Retry-After", "1")
		return Problem{Status: http.StatusTooManyRequests, Detail: "no event was stored: too many requests of this size are under way"}
	}
	defer release()

	if !whole {
		body.Grow(int(length) - body.Len() + bytes.MinRead)
		_, err = body.ReadFrom(steadyReader{source, http.NewResponseController(w), time.Now().Add(web.SlowestClient)})
		if err != nil {
			return unreadable(err)
		}
	}
	return use(body.Bytes())
}

func unreadable(err error) error {
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		return errTooLarge
	case errors.Is(err, os.ErrDeadlineExceeded):
		return Problem{Status: http.StatusRequestTimeout, Detail: "no event was stored: the body came too slowly"}
	}
	return web.BadRequest("could not read the body: %v", err)
}

// steadyReader reads a body that must never stall, and must have ended by a deadline.
type steadyReader struct {
	body       io.Reader
	connection *http.ResponseController
	deadline   time.Time
}

func (s steadyReader) Read(p []byte) (int, error) {
	patience := min(longestStall, time.Until(s.deadline))
	_ = s.connection.SetReadDeadline(time.Now().Add(patience)) // A test's recorder has no connection.
	n, err := s.body.Read(p)
	if errors.Is(err, io.EOF) {
		// net/http goes on reading to see whether the client has gone, and would end the request at the deadline.
		_ = s.connection.SetReadDeadline(time.Time{})
	}
	return n, err
}
