package web

import (
	"errors"
	"net/http"
	"net/url"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gorilla/mux"

	"github.com/freshetfeed/freshet/topology"
)

// lenient spells bytes that are not text, as in a dead letter, with the replacement character.
var lenient = jsontext.AllowInvalidUTF8(true)

// Problem is an error as RFC 9457 spells it.
type Problem struct {
	Status int       `json:"status"`
	Title  string    `json:"title"` // the status's own text, if left empty
	Detail string    `json:"detail"`
	Errors []Invalid `json:"errors,omitempty"`
}

// Invalid says what is wrong with one item of a request.
type Invalid struct {
	Index int    `json:"index"`
	Field string `json:"field"`
	Cause string `json:"cause"`
}

func (p Problem) Error() string { return p.Detail }

// problemOf returns what the caller is told of an error.
func (t *table) problemOf(r *http.Request, err error) Problem {
	if p, isProblem := errors.AsType[Problem](err); isProblem {
		return p
	}
	if errors.Is(err, topology.ErrNotReady) {
		return Problem{Status: http.StatusServiceUnavailable, Detail: err.Error()}
	}
	if t.StatusOf != nil && t.StatusOf(err) != 0 {
		return Problem{Status: t.StatusOf(err), Detail: err.Error()}
	}
	// The cause can name hosts and indices, so it goes to the log only.
	if r.Context().Err() == nil {
		t.Log.Warn("answering 503", "path", r.URL.Path, "error", err)
	}
	return Problem{Status: http.StatusServiceUnavailable, Detail: "Kafka or another service is not answering; the server's log has the cause"}
}

func (t *table) sendProblem(w http.ResponseWriter, r *http.Request, err error) {
	p := t.problemOf(r, err)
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

// SendJSON answers with 200 and JSON that is already encoded. It may append to the body.
func SendJSON(w http.ResponseWriter, body []byte) { send(w, http.StatusOK, "application/json", body) }

// WriteStatus answers with 200 and an object whose member status is a word.
func WriteStatus(w http.ResponseWriter, word string) error {
	return WriteJSON(w, http.StatusOK, map[string]string{"status": word})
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
