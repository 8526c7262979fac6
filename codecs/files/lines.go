package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/freshetfeed/freshet/codecs"
)

// lineRows reads the tables in which no quote carries a row over to the next line: edge lists, those that are separated
// by white space, and databases' dumps.
func (t *table) lineRows(from *text) events {
	return func(yield func(codecs.Event, error) bool) {
		from.keepsCR = t.Backslashes == Escapes && bytes.Contains(from.head, []byte("\n")) // MySQL does not escape a CR.
		for {
			l, err := t.nextLine(from)
			if err != nil {
				if !errors.Is(err, io.EOF) {
					yield(codecs.Event{}, err)
				}
				return
			}
			row, err := t.split(l.text)
			if err == nil && t.isFiller(row) {
				continue
			}
			if err == nil && t.isEdgeList() {
				isHeader, err := t.laterHeader(row)
				if err != nil {
					yield(codecs.Event{}, fmt.Errorf("line %d: %w", l.number, err))
					return
				} else if isHeader {
					continue
				}
			}
			var e codecs.Event
			if err == nil {
				e, err = t.eventOfLine(row)
			}
			if err != nil {
				err = l.bad(err)
			}
			if !yield(e, err) {
				return
			}
		}
	}
}

// nextLine returns the next line that may be a row, with those that an escaped line break joins to it.
func (t *table) nextLine(from *text) (line, error) {
	l, err := from.next()
	for err == nil && (l.number <= t.after || t.isSkipped(from, l)) {
		l, err = from.next()
	}
	if err != nil || t.Backslashes != Escapes || !continues(l.text) {
		return l, err
	}
	l.text = bytes.Clone(l.text)
	for continues(l.text) {
		more, err := from.next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return l, err
		}
		l.text = append(append(l.text, '\n'), more.text...)
		if len(l.text) > codecs.MaxBatchBytes {
			return l, fmt.Errorf("line %d: the row is longer than the limit of %d bytes", l.number, codecs.MaxBatchBytes)
		}
	}
	return l, nil
}

// isSkipped reports whether a line is a comment, or has nothing but separators.
func (t *table) isSkipped(from *text, l line) bool {
	return t.hasComments() && from.isBlank(l) || len(bytes.Trim(l.text, separators+` "`)) == 0
}

func (t *table) split(text []byte) ([]string, error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff")) // as where files have been joined
	switch {
	case t.Backslashes == Escapes:
		return splitEscaped(text)
	case t.mayBeEscaped(text):
		return nil, errBackslashes
	}
	row := cells(text, t.separator)
	if row == nil {
		return nil, errors.New("a quoted cell is not closed, or holds a quote that is not doubled")
	}
	return row, nil
}

func (t *table) eventOfLine(row []string) (codecs.Event, error) {
	switch {
	case t.isEdgeList():
		return t.edge(trimmed(row))
	case !utf8.ValidString(strings.Join(row, " ")):
		return codecs.Event{}, errNotUTF8
	case t.separator == whiteSpace && len(row) != len(t.fields): // No cell can be empty, so the others may have moved.
		return codecs.Event{}, fmt.Errorf("expected %d columns, found %d", len(t.fields), len(row))
	}
	return t.event(row)
}
