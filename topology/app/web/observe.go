package web

import (
	"cmp"
	"net/http"
	"time"
)

// Finished is a request that has been answered. No field takes its text from the caller, so each can label a metric.
type Finished struct {
	// Method and Path are those of the [Route], with HEAD counted as GET. Both are empty if none matched.
	Method, Path string
	// Status is 500 if the answer was broken off, and 499 if the client left before there was one.
	Status int
	Took   time.Duration
}

const clientLeft = 499

// Observe has a function called after each request, on its goroutine. It must be set before the router serves.
func (r *Router) Observe(observer func(Finished)) { r.table.observer = observer }

func (t *table) observed(route Route, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if t.observer == nil {
			next.ServeHTTP(w, r)
			return
		}
		began, status, recorder := time.Now(), http.StatusInternalServerError, &statusRecorder{ResponseWriter: w}
		defer func() { t.observer(Finished{route.Method, route.Path, status, time.Since(began)}) }()
		next.ServeHTTP(recorder, r)
		status = cmp.Or(recorder.status, http.StatusOK)
		if status == http.StatusServiceUnavailable && r.Context().Err() != nil {
			status = clientLeft
		}
	})
}

type statusRecorder struct {
	http.ResponseWriter
	status int
}

func (s *statusRecorder) WriteHeader(status int) {
	if s.status < http.StatusOK {
		s.status = status
	}
	s.ResponseWriter.WriteHeader(status)
}

// Unwrap lets an http.ResponseController reach the connection.
func (s *statusRecorder) Unwrap() http.ResponseWriter { return s.ResponseWriter }

// Flush implements http.Flusher.
func (s *statusRecorder) Flush() { _ = http.NewResponseController(s.ResponseWriter).Flush() }
