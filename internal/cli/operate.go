package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"

	"github.com/freshetfeed/freshet/views/api"
)

// operator are the flags of commands that look at a running system or change it.
type operator struct {
	remote `embed:""`
	JSON   bool `name:"json" help:"Print the outcome as JSON."`
}

// consent is the flag of commands that destroy something.
type consent struct {
	Yes bool `short:"y" help:"Do not ask first."`
}

// ask returns nil if the user agrees.
func (c consent) ask(p *program, format string, args ...any) error {
	if c.Yes {
		return nil
	}
	_, _ = fmt.Fprintf(p.stderr, format+" Go on? [y/N] ", args...)
	answer, _ := bufio.NewReader(p.stdin).ReadString('\n')
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("nothing was done; --yes skips the question")
	}
	return nil
}

// fetch makes one request, with a body unless that is nil, and decodes the answer.
func fetch[T any](ctx context.Context, from remote, method, path string, body any) (value T, _ error) {
	reply, err := from.request(ctx, method, path, body)
	if err != nil {
		return value, err
	}
	defer func() { _ = reply.Close() }()
	err = json.UnmarshalRead(reply, &value)
	return value, err
}

func (r remote) request(ctx context.Context, method, path string, body any) (io.ReadCloser, error) {
	to, err := r.client()
	var text []byte
	if err == nil && body != nil {
		text, err = json.Marshal(body)
	}
	if err != nil {
		return nil, err
	}
	return to.open(ctx, method, path, text)
}

// follow makes a long request and shows its progress.
func follow[T any](p *program, from remote, path string, body any) (none T, _ error) {
	reply, err := from.request(p, http.MethodPost, path, body)
	if err != nil {
		return none, err
	}
	defer func() { _ = reply.Close() }()
	progress := p.progress()
	defer progress.clear()
	for lines := jsontext.NewDecoder(reply); ; {
		var step api.Step[T]
		switch err := json.UnmarshalDecode(lines, &step); {
		case err != nil:
			return none, fmt.Errorf("the server broke off: %w", err)
		case step.Error != "":
			return none, errors.New(step.Error)
		case step.Result != nil:
			return *step.Result, nil
		}
		progress.show(step.Progress)
	}
}

// progress is one line that a terminal rewrites. Elsewhere it is printed every few seconds.
type progress struct {
	to       io.Writer
	terminal bool
	shown    time.Time
}

func (p *program) progress() *progress { return &progress{p.stderr, isTerminal(p.stderr), time.Now()} }

func isTerminal(w io.Writer) bool {
	file, isFile := w.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

func (p *progress) show(text string) {
	if p.terminal {
		_, _ = fmt.Fprint(p.to, "\r\x1b[K", text)
	} else if time.Since(p.shown) > 5*time.Second {
		p.shown = time.Now()
		_, _ = fmt.Fprintln(p.to, text)
	}
}

func (p *progress) clear() {
	if p.terminal {
		p.show("")
	}
}

// table prints rows in columns.
type table struct{ *tabwriter.Writer }

// row prints some cells. Users' text must not move the cursor or break the columns.
func (t table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = strings.Map(func(r rune) rune {
			if unicode.IsControl(r) {
				return ' '
			}
			return r
		}, fmt.Sprint(cell))
	}
	_, _ = fmt.Fprintln(t, strings.Join(texts, "\t"))
}

// report prints an outcome as JSON, or for people.
func report[T any](p *program, o operator, outcome T, spell func(table)) error {
	if o.JSON {
		return json.MarshalEncode(jsontext.NewEncoder(p.stdout, jsontext.WithIndent("  ")), outcome, json.Deterministic(true))
	}
	t := table{tabwriter.NewWriter(p.stdout, 0, 0, 2, ' ', 0)}
	spell(t)
	return t.Flush()
}

// moment is a time as people type it, in UTC unless it names a zone.
type moment struct{ time.Time }

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *moment) UnmarshalText(text []byte) error {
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
