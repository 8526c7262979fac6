package api

import (
	"errors"
	"net/http"
	"net/url"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gorilla/mux"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/views"
)

// lenient spells bytes that are not text, as in a dead letter, with the replacement character.
var lenient = jsontext.AllowInvalidUTF8(true)

// Problem is an error as RFC 9457 spells it.
type Problem struct {
	Status int              `json:"status"`
	Title  string           `json:"title"` // the status's own text, if left empty
	Detail string           `json:"detail"`
	Errors []codecs.Invalid `json:"errors,omitempty"`
}

func (p Problem) Error() string { return p.Detail }

func (a *API) sendProblem(w http.ResponseWriter, r *http.Request, err error) {
	p := Problem{Detail: err.Error()}
	switch {
	case errors.As(err, &p):
	case errors.As(err, new(views.BadQuery)):
		p.Status = http.StatusBadRequest
	case errors.Is(err, views.ErrNotFound):
		p.Status = http.StatusNotFound
	case errors.Is(err, views.ErrCursorExpired):
		p.Status = http.StatusGone
	case errors.Is(err, topology.ErrNotReady):
		p.Status = http.StatusServiceUnavailable
	default:
		// The cause can name hosts and indices, so it goes to the log only.
		p.Status, p.Detail = http.StatusServiceUnavailable, "Kafka, Redis or the search index is not answering; the server's log has the cause"
		if r.Context().Err() == nil {
			a.log.Warn("answering 503", "path", r.URL.Path, "error", err)
		}
	}
	switch p.Status {
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	if p.Title == "" {
		p.Title = http.StatusText(p.Status)
	}
	body, _ := json.Marshal(p, lenient)
	send(w, p.Status, "application/problem+json", body)
}

// WriteJSON answers with a value as JSON.
func WriteJSON[T any](w http.ResponseWriter, status int, value T) error {
	body, err := json.Marshal(value, lenient)
	if err == nil {
		send(w, status, "application/json", body)
	}
	return err
}

func send(w http.ResponseWriter, status int, contentType string, body []byte) {
	body = append(body, '\n')
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // The client has gone, and there is nobody to tell.
}

// PathValue returns a variable of the route's path, unescaped.
func PathValue(r *http.Request, name string) string {
	value, _ := url.PathUnescape(mux.Vars(r)[name]) // net/http has refused bad escapes.
	return value
}
