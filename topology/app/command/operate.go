package command

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshetfeed/freshet/topology/app/web"
)

// Operator are the flags of commands that look at a running system or change it.
type Operator struct {
	Remote `embed:""`
	JSON   bool `name:"json" help:"Print the outcome as JSON."`
}

// Consent is the flag of commands that destroy something.
type Consent struct {
	Yes bool `short:"y" help:"Do not ask first."`
}

// Ask returns nil if the user agrees.
func (c Consent) Ask(p *Program, format string, args ...any) error {
	if c.Yes {
		return nil
	}
	_, _ = fmt.Fprintf(p.Stderr, format+" Go on? [y/N] ", args...)
	answer, _ := bufio.NewReader(p.Stdin).ReadString('\n')
	answer = strings.ToLower(strings.TrimSpace(answer))
	if answer != "y" && answer != "yes" {
		return errors.New("nothing was done; --yes skips the question")
	}
	return nil
}

// Fetch makes one request without a body, and decodes the answer.
func Fetch[T any](ctx context.Context, from Remote, method, path string) (T, error) {
	return decode[T](from.request(ctx, method, path, nil))
}

// Submit is [Fetch] with a body.
func Submit[T, B any](ctx context.Context, from Remote, method, path string, body B) (T, error) {
	return decode[T](from.request(ctx, method, path, body))
}

func decode[T any](reply io.ReadCloser, err error) (value T, _ error) {
	if err != nil {
		return value, err
	}
	defer func() { _ = reply.Close() }()
	err = json.UnmarshalRead(reply, &value)
	return value, err
}

func (r Remote) request(ctx context.Context, method, path string, body any) (io.ReadCloser, error) {
	to, err := r.Client()
	var text []byte
	if err == nil && body != nil {
		text, err = json.Marshal(body)
	}
	if err != nil {
		return nil, err
	}
	return to.Open(ctx, method, path, text)
}

// Follow makes a request that [web.WriteSteps] answers, and shows its progress.
func Follow[T, B any](p *Program, from Remote, path string, body B) (none T, _ error) {
	reply, err := from.request(p, http.MethodPost, path, body)
	if err != nil {
		return none, err
	}
	defer func() { _ = reply.Close() }()
	progress := p.Progress()
	defer progress.Clear()
	for lines := jsontext.NewDecoder(reply); ; {
		var step web.Step[T]
		switch err := json.UnmarshalDecode(lines, &step); {
		case err != nil:
			return none, fmt.Errorf("the server broke off: %w", err)
		case step.Error != "":
			return none, errors.New(step.Error)
		case step.Result != nil:
			return *step.Result, nil
		}
		progress.Show(step.Progress)
	}
}

// Moment is a time as people type it, in UTC unless it names a zone.
type Moment struct{ time.Time }

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *Moment) UnmarshalText(text []byte) error {
	if ago, err := time.ParseDuration(strings.TrimPrefix(string(text), "-")); err == nil {
		m.Time = time.Now().Add(-ago)
		return nil
	}
	spelt := strings.Replace(strings.ToUpper(string(text)), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if at, err := time.Parse(layout, spelt); err == nil {
			m.Time = at
			return nil
		}
	}
	return fmt.Errorf("%q is neither a time such as 2030-01-31T09:00 nor an age such as 2h", text)
}
