package files

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/freshetfeed/freshet/codecs"
)

// table is how a CSV or TSV file with a header spells its rows.
type table struct {
	Options
	separator rune
	after     int      // the last line that is not a row
	width     int      // of the header, with any empty cells at its end
	names     []string // as the header has them
	fields    []string // "" for a column without a name
	padded    bool     // white space stands around the separators
}

// findTable returns nil if the sample has no header, or only that of an edge list.
func findTable(sample []line, o Options) (*table, error) {
	for _, l := range sample {
		for _, separator := range separators {
			t := &table{Options: o, separator: separator, after: l.number, width: 1 + bytes.Count(l.text, []byte{byte(separator)}), names: cells(l.text, separator)}
			for i, name := range t.names {
				t.names[i] = cmp.Or(name, unnamed(i))
			}
			if t.fields = o.fieldsOf(t.names); !t.isHeader() {
				continue
			}
			if len(t.names) == 2 && o.Verb.MayBeUndated() && len(o.Columns) == 0 {
				return nil, nil
			}
			t.padded = bytes.Contains(l.text, []byte{byte(separator), ' '}) || bytes.Contains(l.text, []byte{' ', byte(separator)})
			if err := t.checkHeader(); err != nil {
				return nil, fmt.Errorf("line %d: %w", l.number, err)
			}
			t.takeSorted(sample)
			return t, nil
		}
	}
	return nil, nil
}

// takeSorted begins the rows above the header if there is an event among them, as in a file that has been sorted.
func (t *table) takeSorted(sample []line) {
	for _, l := range sample {
		row, _ := t.reader(bytes.NewReader(l.text)).Read()
		if _, err := t.event(row); err == nil && t.has("verb") && l.number < t.after {
			t.after = l.number - 1
		}
	}
}

func unnamed(index int) string { return fmt.Sprintf("column %d", index+1) }

func (t *table) has(field string) bool { return slices.Contains(t.fields, field) }

func (t *table) isHeader() bool {
	return t.has("actorId") && (t.has("verb") || t.Verb != "" && (t.has("objectId") || t.has("content")))
}

// checkHeader refuses a column that is not understood, since it may be the one that says who may see a post.
func (t *table) checkHeader() error {
	var unknown []string
	for i, field := range t.fields {
		if field == "" && t.names[i] != unnamed(i) {
			unknown = append(unknown, fmt.Sprintf("%.40q", t.names[i]))
		} else if first := slices.Index(t.fields, field); first < i && field != "" && field != ignored {
			return fmt.Errorf("the columns %.40q and %.40q both hold %s: say what one of them is with --map", t.names[first], t.names[i], field)
		}
	}
	if len(unknown) > 0 {
		return fmt.Errorf("no field is known for the column %s: %s", strings.Join(unknown[:min(len(unknown), 20)], ", "), mapAdvice)
	}
	for column, field := range t.Columns {
		if field == "visibility" && !t.has(field) && (t.has("verb") || t.Verb == codecs.Post) {
			return fmt.Errorf("--map takes the visibility from the column %.40q, which the header does not have", column)
		}
	}
	return nil
}

const mapAdvice = "name one with --map COLUMN=FIELD, keep it with --map COLUMN=meta.NAME, or leave it out with --map COLUMN=-"

func (t *table) rows(from *text) events {
	return func(yield func(codecs.Event, error) bool) {
		// Where the first column is free text, # begins a hashtag and not a comment.
		free := slices.Contains([]string{"content", "tags", "scope", ignored}, t.fields[0]) || strings.HasPrefix(t.fields[0], metaPrefix)
		feed := &rowFeed{from: from, after: t.after, comments: !free}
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
			case err != nil:
				err = fmt.Errorf("a quoted cell is not closed, or holds a quote that is not doubled; the row runs to line %d", feed.last)
			case !utf8.Valid(feed.row.text):
				err = errors.New("is not valid UTF-8: save the file as CSV UTF-8")
			case slices.ContainsFunc(row, t.holdsRows):
				err = fmt.Errorf("a quote at the start of a cell joins the rows up to line %d: quote such a cell, and double its own quotes", feed.last)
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
		if cell = strings.TrimSpace(strings.TrimPrefix(cell, "\ufeff")); cell != "" {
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
			if f.row.number = l.number; l.number <= f.after || len(l.text) == 0 || f.comments && l.blank() {
				continue
			}
		}
		f.row.text, f.last = append(append(f.row.text, l.text...), '\n'), l.number
	}
	n := copy(p, f.row.text[f.given:])
	f.given += n
	return n, nil
}
