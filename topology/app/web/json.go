package web

import (
	"errors"
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json"
)

// JSONHandler returns a handler that answers with a value.
func JSONHandler[T any](answer func(r *http.Request, params url.Values) (T, error)) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		params, err := Parameters(r)
		if err != nil {
			return err
		}
		value, err := answer(r, params)
		if err != nil {
			return err
		}
		return WriteJSON(w, http.StatusOK, value)
	}
}

// ReadJSON reads a small body into a value, and refuses unknown members. An empty body is the zero value.
func ReadJSON[T any](r *http.Request) (value T, _ error) {
	if r.ContentLength == 0 {
		return value, nil
	}
	if err := json.UnmarshalRead(http.MaxBytesReader(nil, r.Body, 1<<20), &value, json.RejectUnknownMembers(true)); err != nil {
		return value, Problem{Status: http.StatusBadRequest, Detail: "could not read the body: " + err.Error()}
	}
	return value, nil
}

// Step is a line of the answer to a long request. The last has the result or the error.
type Step[T any] struct {
	Progress string `json:"progress,omitempty"`
	Result   *T     `json:"result,omitempty"`
	Error    string `json:"error,omitempty"`
}

// WriteSteps answers with the progress and the outcome of long work, as JSON Lines.
func WriteSteps[T any](w http.ResponseWriter, work func(progress func(string)) (T, error)) error {
	w.Header().Set("Content-Type", "application/x-ndjson")
	write := func(step Step[T]) {
		line, _ := json.Marshal(step, lenient)
		_, err := w.Write(append(line, '\n'))
		_ = errors.Join(err, http.NewResponseController(w).Flush()) // If the client has gone, the work's context ends.
	}
	if result, err := work(func(text string) { write(Step[T]{Progress: text}) }); err != nil {
		write(Step[T]{Error: err.Error()})
	} else {
		write(Step[T]{Result: &result})
	}
	return nil
}
