package codecs

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// sampleLines is how many lines are looked at to tell the separator, the header and any title above it.
const sampleLines = 50

// edgeRows reads rows of two ids: who acts, then on whom or what.
func edgeRows(lines iter.Seq2[line, error], verb Verb) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		if !verb.MayBeUndated() {
			yield(Event{}, fmt.Errorf("an edge list has no times, so it can hold follow, block, mute or like, but not %s", verb))
			return
		}
		var sample []line
		var shape *edgeShape
		row := func(l line) bool {
			e, err := shape.event(l, verb)
			return errors.Is(err, errNoRow) || yield(e, err)
		}
		flush := func() bool {
			var err error
			if shape, err = shapeOf(sample); err != nil {
				yield(Event{}, err)
				return false
			}
			return !slices.ContainsFunc(sample, func(l line) bool { return !row(l) })
		}
		for l, err := range lines {
			switch {
			case err != nil:
				if shape != nil || flush() {
					yield(Event{}, err)
				}
				return
			case shape != nil:
				if !row(l) {
					return
				}
			default:
				if sample = append(sample, line{l.number, bytes.Clone(l.text)}); len(sample) == sampleLines && !flush() {
					return
				}
			}
		}
		if shape == nil {
			flush()
		}
	}
}

// edgeShape is how one file spells its rows.
type edgeShape struct {
	separator rune // ' ' stands for any run of white space
	header    int  // the line of the header, or 0
	swapped   bool
}

var (
	errNoRow          = errors.New("not a row")
	spreadsheetNumber = regexp.MustCompile(`^\d+(\.0+|([.,]\d+)?[eE]\+\d+)$`)
)

// Column names, in lower case and without punctuation or a final "id".
var (
	actorColumns  = []string{"follower", "actor", "source", "src", "from", "fromnode", "user", "subscriber", "blocker", "muter", "liker"}
	objectColumns = []string{"followee", "followed", "following", "follows", "object", "target", "dst", "destination", "to", "tonode", "blocked", "muted", "post", "item"}
)

func shapeOf(sample []line) (*edgeShape, error) {
	if len(sample) > 0 && bytes.HasPrefix(bytes.TrimLeft(sample[0].text, " \t["), []byte(`{"`)) {
		return nil, fmt.Errorf("line %d is JSON, not a pair of ids: leave --verb out", sample[0].number)
	}
	shape, most := &edgeShape{separator: ' '}, 0
	for _, separator := range "\t,;| " {
		pairs := 0
		for _, l := range sample {
			if len(cells(l.text, separator)) == 2 {
				pairs++
			}
		}
		// Rows such as "a, b, c" split at spaces too, but are not pairs of "a," and "b,".
		if pairs > most && (separator != ' ' || most == 0) {
			shape.separator, most = separator, pairs
		}
	}
	var rows [][]string
	var numbers []int
	for _, l := range sample {
		if row := cells(l.text, shape.separator); len(row) == 2 {
			rows, numbers = append(rows, row), append(numbers, l.number)
		}
	}
	for i, row := range rows[:min(len(rows), 4)] {
		first, second := columnName(row[0]), columnName(row[1])
		shape.swapped = slices.Contains(objectColumns, first) && slices.Contains(actorColumns, second)
		if shape.swapped || slices.Contains(actorColumns, first) && slices.Contains(objectColumns, second) {
			shape.header = numbers[i]
			return shape, nil
		}
		if first == "user" && second == "follower" || first == "follower" && second == "user" {
			shape.header, shape.swapped = numbers[i], first == "user"
			return shape, nil
		}
	}
	if len(rows) > 2 && !numeric(rows[0][0]) && !numeric(rows[0][1]) &&
		!slices.ContainsFunc(rows[1:], func(row []string) bool { return !numeric(row[0]) || !numeric(row[1]) }) {
		return nil, fmt.Errorf("line %d: %.40q and %.40q may be a header or two ids: if it is a header, begin it with # or name the columns follower and followee",
			numbers[0], rows[0][0], rows[0][1])
	}
	return shape, nil
}

func columnName(cell string) string {
	return strings.TrimSuffix(strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, cell), "id")
}

func numeric(cell string) bool { return strings.Trim(cell, "0123456789") == "" }

// cells splits a line, and drops the empty cells at its end that spreadsheets add.
func cells(text []byte, separator rune) (row []string) {
	switch {
	case bytes.ContainsRune(text, '"'):
		reader := csv.NewReader(bytes.NewReader(bytes.TrimSpace(text)))
		reader.Comma, reader.TrimLeadingSpace = separator, separator != '\t'
		row, _ = reader.Read()
	case separator == ' ':
		return strings.Fields(string(text))
	default:
		row = strings.Split(string(text), string(separator))
	}
	for i := range row {
		row[i] = strings.TrimSpace(row[i])
	}
	for len(row) > 0 && row[len(row)-1] == "" {
		row = row[:len(row)-1]
	}
	return row
}

func (s *edgeShape) event(l line, verb Verb) (Event, error) {
	if l.number <= s.header || len(bytes.Trim(l.text, "\t,;| \"")) == 0 {
		return Event{}, errNoRow
	}
	row := cells(l.text, s.separator)
	if len(row) != 2 {
		return Event{}, BadRow{l.number, fmt.Errorf("expected 2 columns, found %d", len(row))}
	}
	for _, cell := range row {
		if strings.ContainsAny(cell, ".+") && spreadsheetNumber.MatchString(cell) {
			return Event{}, BadRow{l.number, fmt.Errorf("%q looks like an id that a spreadsheet has turned into a number: save the column as text, or use JSON Lines", cell)}
		}
	}
	if s.swapped {
		slices.Reverse(row)
	}
	e := Event{ActorID: row[0], Verb: verb, ObjectID: row[1], PublishAt: Undated, Given: HasPublishAt}
	if err := e.Validate(0); err != nil {
		return Event{}, BadRow{l.number, err}
	}
	return e, nil
}
