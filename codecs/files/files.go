// Package files reads events from the files that people bring: JSON, ActivityStreams, tables and edge lists.
package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/freshetfeed/freshet/codecs"
)

// Options say what a file does not. The zero value reads any file that explains itself.
type Options struct {
	// Verb is that of an edge list, or of a table's rows that name none.
	Verb codecs.Verb
	// Actor is that of every row of a table or list that names none.
	Actor   string
	Columns Columns
	// Backslashes says how to read \n in a tab-separated file.
	Backslashes Backslashes
	// DateOrder says how to read 03/04/2026.
	DateOrder DateOrder
	// Zone is that of times that name none. Nil is UTC.
	Zone *time.Location
}

// BadRow is a part of a file that cannot be imported. The rest of the file can.
type BadRow struct {
	Line int
	// Item counts the items of JSON arrays and collections from 1, since one line may hold them all.
	Item  int
	Text  string
	Cause error
}

func (b BadRow) Error() string {
	if b.Item > 0 {
		return fmt.Sprintf("line %d, item %d: %v", b.Line, b.Item, b.Cause)
	}
	return fmt.Sprintf("line %d: %v", b.Line, b.Cause)
}

// Warning is about a part of a file that is imported, but may not have the effect that it asks for.
type Warning struct {
	Line, Item int
	Cause      error
}

func (w Warning) Error() string { return BadRow{Line: w.Line, Item: w.Item, Cause: w.Cause}.Error() }

// events is a stream of events and errors, as [Read] describes it.
type events = iter.Seq2[codecs.Event, error]

// Read yields the events of a file, plain or gzip, in flat memory. Every event has an id, derived from its content if
// need be, so reading a file twice gives the same events.
//
// A [BadRow], a [Warning] or an activitystreams.Skipped error is followed by the other rows. Any other error ends the
// reading.
func Read(r io.Reader, o Options) iter.Seq2[codecs.Event, error] {
	return func(yield func(codecs.Event, error) bool) {
		rows, err := choose(r, o)
		if err != nil {
			yield(codecs.Event{}, err)
			return
		}
		for e, err := range rows {
			if err == nil && e.ActivityID == "" {
				e.ActivityID = e.DeriveID("")
			}
			if !yield(e, err) {
				return
			}
		}
	}
}

// choose tells a file's format from its beginning.
func choose(r io.Reader, o Options) (events, error) {
	t, err := open(r)
	if err != nil {
		return nil, err
	}
	t.percentComments = o.Verb.MayBeUndated()
	sample := t.sample()
	if len(sample) == 0 {
		return jsonLines(t, o), nil
	}
	first := sample[0]
	if bytes.IndexByte(first.text, 0) >= 0 {
		return nil, errors.New("not text in UTF-8, or in UTF-16 with a byte-order mark: unpack an archive, and save a workbook as CSV UTF-8")
	}
	switch isJSON := beginsJSON.Match(t.head[first.offset:]); {
	case isJSON && o.Verb != "":
		return nil, fmt.Errorf("line %d is JSON, not a pair of ids: leave --verb out", first.number)
	case isJSON && o.Actor != "":
		return nil, fmt.Errorf("line %d is JSON, which names its own actors: leave --actor out", first.number)
	case isJSON && spansLines(t.head, sample):
		return jsonText(t, first, o), nil
	case isJSON:
		return jsonLines(t, o), nil
	}
	table, err := findTable(sample, o)
	if table == nil && err == nil {
		if o.Verb == "" && o.Actor == "" && len(o.Columns) == 0 && slices.ContainsFunc(sample, isObject) {
			return jsonLines(t, o), nil
		}
		table, err = withoutHeader(t.head, sample, o)
	}
	if err != nil {
		return nil, err
	}
	return table.rows(t), table.checkBackslashes(t)
}

func now() codecs.Time { return codecs.TimeOf(time.Now()) }
