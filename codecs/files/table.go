package files

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/freshetfeed/freshet/codecs"
)

// table is how a CSV or TSV file, or an edge list, spells its rows.
type table struct {
	Options
	separator rune
	after     int      // the last line that is not a row
	width     int      // of the header, with any empty cells at its end
	names     []string // as the header has them
	fields    []string // "" for a column without a name
	padded    bool     // white space stands around the separators
	numeric   []bool   // for each column, whether it begins with numbers
	// headerless is set if the columns have only numbers for names.
	headerless bool
	// distrustsNames is set if nothing but their spelling says that the rows are ids, so that a header may yet come.
	distrustsNames bool
}

var errNotUTF8 = errors.New("is not valid UTF-8: save the file as CSV UTF-8")

func (t *table) rows(from *text) events {
	first := t.cellsOf(slices.DeleteFunc(from.sample(), func(l line) bool { return l.number <= t.after }))
	for i := range t.fields {
		t.numeric = append(t.numeric, most(column(first, i), number.MatchString))
	}
	if t.isEdgeList() || t.Backslashes == Escapes || !strings.ContainsRune(separators, t.separator) {
		return t.lineRows(from)
	}
	return t.quotedRows(from)
}

// hasComments is false where the first column is free text, since # then begins a hashtag.
func (t *table) hasComments() bool {
	first := t.fields[0]
	return first != "content" && first != "tags" && first != "scope" && first != ignored && !strings.HasPrefix(first, metaPrefix)
}

// quotedRows reads rows as RFC 4180 has them.
func (t *table) quotedRows(from *text) events {
	return func(yield func(codecs.Event, error) bool) {
		feed := &rowFeed{from: from, after: t.after, comments: t.hasComments()}
		reader := t.reader(feed)
		for {
			feed.row.text, feed.given = feed.row.text[:0], 0
			row, err := reader.Read()
			if errors.Is(err, csv.ErrBareQuote) { // As in: 12" record
				lazy := t.reader(bytes.NewReader(feed.row.text))
				lazy.LazyQuotes = true
				row, err = lazy.Read()
			}
			var e codecs.Event
			switch {
			case feed.err != nil:
				yield(e, feed.err)
				return
			case errors.Is(err, io.EOF):
				return
			case t.mayBeEscaped(bytes.TrimSuffix(feed.row.text, []byte("\n"))):
				err = errBackslashes
			case err != nil:
				err = fmt.Errorf("a quoted cell is not closed, or holds a quote that is not doubled; the row runs to line %d", feed.last)
			case !utf8.Valid(feed.row.text):
				err = errNotUTF8
			case slices.ContainsFunc(row, t.holdsRows):
				err = fmt.Errorf("a quote at the start of a cell joins the rows up to line %d: quote such a cell, and double its own quotes"+
					"\nif the file is a dump of PostgreSQL or MySQL, add --backslashes escapes", feed.last)
			case t.isFiller(row):
				continue
			default:
				e, err = t.event(row)
			}
			if err != nil {
				err = line{number: feed.row.number, text: bytes.TrimSuffix(feed.row.text, []byte("\n"))}.bad(err)
			}
			if !yield(e, err) {
				return
			}
		}
	}
}

// holdsRows reports whether a cell has swallowed a row, as happens in a database's dump, which quotes nothing.
func (t *table) holdsRows(cell string) bool {
	return t.separator == '\t' && strings.Contains(cell, "\n") && strings.Count(cell, "\t") >= len(t.fields)-1
}

func (t *table) reader(from io.Reader) *csv.Reader {
	reader := csv.NewReader(from)
	reader.Comma, reader.FieldsPerRecord, reader.ReuseRecord = t.separator, -1, true
	reader.TrimLeadingSpace = t.padded && t.separator != '\t'
	return reader
}

// isFiller reports whether a row is empty, or the header again, as where files have been joined.
func (t *table) isFiller(row []string) bool {
	empty, header := true, len(row) >= len(t.names)
	for i, cell := range row {
		cell = strings.TrimSpace(strings.TrimPrefix(cell, "\ufeff"))
		if cell != "" {
			empty, header = false, header && i < len(t.names) && cell == t.names[i]
		}
	}
	return empty || header
}

// rowFeed gives a CSV reader no more than a line at a time, and so knows the text of the row that was read.
type rowFeed struct {
	from     *text
	after    int // the last line that is not a row
	comments bool
	row      line
	given    int // how much of the row's text has been read
	last     int // the row's last line
	err      error
}

func (f *rowFeed) Read(p []byte) (int, error) {
	for f.given == len(f.row.text) {
		l, err := f.from.next()
		if err == nil && f.given > codecs.MaxBatchBytes {
			err = fmt.Errorf("line %d: a quoted cell is not closed within %d bytes", f.row.number, codecs.MaxBatchBytes)
		}
		if err != nil {
			if !errors.Is(err, io.EOF) {
				f.err = err
			}
			return 0, err
		}
		if f.given == 0 {
			f.row.number = l.number
			if l.number <= f.after || len(l.text) == 0 || f.comments && f.from.isBlank(l) {
				continue
			}
		}
		f.row.text, f.last = append(append(f.row.text, l.text...), '\n'), l.number
	}
	n := copy(p, f.row.text[f.given:])
	f.given += n
	return n, nil
}
