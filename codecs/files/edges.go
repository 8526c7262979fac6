package files

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/freshetfeed/freshet/codecs"
)

// separators are what may stand between cells. In an edge list, so may white space.
const separators = "\t,;|"

// edgeRows reads rows of two ids: who acts, then on whom or what.
func edgeRows(t *text, sample []line, verb codecs.Verb) (events, error) {
	if !verb.MayBeUndated() {
		return nil, fmt.Errorf("an edge list has no times, so it can hold follow, block, mute or like; for %s, give a header with actorId, and objectId or content", verb)
	}
	shape, err := shapeOf(sample)
	if err != nil {
		return nil, err
	}
	return t.eachLine(func(l line, yield func(codecs.Event, error) bool) bool {
		if l.number <= shape.header || len(bytes.Trim(l.text, separators+` "`)) == 0 || shape.repeats(l) {
			return true
		}
		e, err := shape.event(l, verb)
		if err != nil {
			err = l.bad(err)
		}
		return yield(e, err)
	}), nil
}

// edgeShape is how one file spells its rows.
type edgeShape struct {
	separator rune // ' ' stands for any run of white space
	header    int  // the line of the header, or 0
	names     []string
	swapped   bool
}

// Column names, in lower case and without punctuation or a final "id".
var (
	actorColumns  = []string{"follower", "actor", "author", "source", "src", "from", "fromnode", "user", "subscriber", "blocker", "muter", "liker"}
	objectColumns = []string{"followee", "followed", "following", "follows", "object", "target", "dst", "destination", "to", "tonode", "blocked", "muted", "post", "item"}
)

func shapeOf(sample []line) (*edgeShape, error) {
	shape, most, table := &edgeShape{separator: ' '}, 0, false
	for _, separator := range separators + " " {
		pairs, wider := 0, 0
		for _, l := range sample {
			if n := len(cells(l.text, separator)); n == 2 {
				pairs++
			} else if n > 2 {
				wider++
			}
		}
		// Rows such as "a,b,2026-01-31 12:00" split at spaces too, but are not pairs.
		if pairs > most && (separator != ' ' || most == 0 && !table) {
			shape.separator, most = separator, pairs
		} else if most == 0 && !table && wider > len(sample)/2 {
			shape.separator, table = separator, true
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
			shape.header, shape.names = numbers[i], row
			return shape, nil
		}
		if first == "user" && second == "follower" || first == "follower" && second == "user" {
			shape.header, shape.names, shape.swapped = numbers[i], row, first == "user"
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

// repeats reports whether a line is the header again, as where files have been joined.
func (s *edgeShape) repeats(l line) bool {
	return s.names != nil && bytes.Contains(l.text, []byte(s.names[0])) && slices.Equal(cells(bytes.TrimPrefix(l.text, []byte("\ufeff")), s.separator), s.names)
}

func columnName(cell string) string { return strings.TrimSuffix(normal(cell), "id") }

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

func (s *edgeShape) event(l line, verb codecs.Verb) (codecs.Event, error) {
	row := cells(l.text, s.separator)
	if len(row) != 2 {
		return codecs.Event{}, fmt.Errorf("expected 2 columns, found %d", len(row))
	}
	if slices.Contains(row, `\N`) || slices.Contains(row, "NULL") {
		return codecs.Event{}, errors.New("an id is missing")
	}
	if err := cmp.Or(checkNotMangled(row[0]), checkNotMangled(row[1])); err != nil {
		return codecs.Event{}, err
	}
	if s.swapped {
		slices.Reverse(row)
	}
	e := codecs.Event{ActorID: row[0], Verb: verb, ObjectID: row[1], PublishAt: codecs.Undated, Given: codecs.HasPublishAt}
	return e, e.Validate(0)
}
