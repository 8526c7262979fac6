package command

import (
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"
)

// Progress is one line that a terminal rewrites. Elsewhere it is printed every few seconds.
type Progress struct {
	to       io.Writer
	terminal bool
	shown    time.Time
}

// Progress returns a line of progress on standard error.
func (p *Program) Progress() *Progress { return &Progress{p.Stderr, IsTerminal(p.Stderr), time.Now()} }

// IsTerminal reports whether a person sees what is written.
func IsTerminal(w io.Writer) bool {
	file, isFile := w.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

// Show replaces the line.
func (p *Progress) Show(text string) {
	if p.terminal {
		_, _ = fmt.Fprint(p.to, "\r\x1b[K", text)
	} else if time.Since(p.shown) > 5*time.Second {
		p.shown = time.Now()
		_, _ = fmt.Fprintln(p.to, text)
	}
}

// Clear removes the line.
func (p *Progress) Clear() {
	if p.terminal {
		p.Show("")
	}
}

// Table prints rows in columns.
type Table struct{ *tabwriter.Writer }

// Row prints some cells. Users' text must not move the cursor or break the columns.
func (t Table) Row(cells ...any) {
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

// Report prints an outcome as JSON, or for people.
func Report[T any](p *Program, o Operator, outcome T, spell func(Table)) error {
	if o.JSON {
		return json.MarshalEncode(jsontext.NewEncoder(p.Stdout, jsontext.WithIndent("  ")), outcome, json.Deterministic(true))
	}
	t := Table{tabwriter.NewWriter(p.Stdout, 0, 0, 2, ' ', 0)}
	spell(t)
	return t.Flush()
}

// FirstLine returns the beginning of a text, for a cell of a table.
func FirstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return fmt.Sprintf("%.160s", line)
}
