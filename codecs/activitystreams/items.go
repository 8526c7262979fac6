package activitystreams

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshetfeed/freshet/codecs"
)

// Item is one value of a JSON text.
type Item struct {
	Text []byte // valid until the next item
	Line int
	// Number counts the items of arrays and collections from 1. It is 0 for a value at the top.
	Number int
	// Collected is set on the items of a collection.
	Collected bool
	// Archived is for the caller to set on an item that comes from a file, long after it happened.
	Archived bool
}

// Items yields the values of a JSON text in flat memory, with the items of each array and collection in its place. An
// error ends the reading, and comes with the line at which it arose.
func Items(r io.Reader) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		w := &walker{from: r, yield: yield}
		// Checked for each item, so that the others can be read.
		w.json = jsontext.NewDecoder(w, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		var err error
		for err == nil {
			err = w.value(false)
		}
		var syntax *jsontext.SyntacticError
		switch {
		case errors.Is(err, errStopped), errors.Is(err, io.EOF):
		case errors.Is(err, errTooLong):
			yield(Item{Line: w.line(0)}, errTooLong)
		case errors.As(err, &syntax):
			yield(Item{Line: w.line(int(syntax.ByteOffset - w.json.InputOffset()))}, fmt.Errorf("not valid JSON: %w", syntax.Err))
		default:
			yield(Item{Line: w.line(0)}, err)
		}
	}
}

var (
	errStopped = errors.New("the caller has stopped")
	errTooLong = fmt.Errorf("a JSON value is longer than the limit of %d bytes; only an array at the top, items or orderedItems may be", codecs.MaxBatchBytes)
)

type walker struct {
	from     io.Reader
	json     *jsontext.Decoder
	yield    func(Item, error) bool
	newlines int // in all that has been read
	held     int // bytes read since the last item
	items    int
}

// Read feeds the decoder in small pieces, so that finding a line stays cheap.
func (w *walker) Read(p []byte) (int, error) {
	if w.held > codecs.MaxBatchBytes {
		return 0, errTooLong
	}
	n, err := w.from.Read(p[:min(len(p), 8<<10)])
	w.held, w.newlines = w.held+n, w.newlines+bytes.Count(p[:n], []byte("\n"))
	return n, err
}

// line returns the line of the byte that is so far ahead of the decoder.
func (w *walker) line(ahead int) int {
	unread := w.json.UnreadBuffer()
	return 1 + w.newlines - bytes.Count(unread[min(max(ahead, 0), len(unread)):], []byte("\n"))
}

func (w *walker) value(collected bool) error {
	switch w.json.PeekKind() {
	case '{':
		return w.object(collected)
	case '[':
		_, err := w.json.ReadToken()
		for err == nil && w.json.PeekKind() != ']' {
			err = w.value(collected)
		}
		if err == nil {
			_, err = w.json.ReadToken()
		}
		return err
	}
	text, err := w.json.ReadValue()
	if err != nil {
		return err
	}
	return w.emit(Item{Text: text, Line: w.line(0), Collected: collected})
}

// object goes member by member, since a collection's items may come before its type.
func (w *walker) object(collected bool) error {
	if _, err := w.json.ReadToken(); err != nil {
		return err
	}
	item, before := Item{Text: append(make([]byte, 0, 512), '{'), Line: w.line(0), Collected: collected}, w.items
	for w.json.PeekKind() != '}' {
		name, err := w.json.ReadValue()
		if err != nil {
			return err
		}
		if len(item.Text) > 1 {
			item.Text = append(item.Text, ',')
		}
		item.Text = append(append(item.Text, name...), ':')
		isList, isPage := string(name) == `"items"` || string(name) == `"orderedItems"`, string(name) == `"first"`
		value := jsontext.Value("[]")
		if kind := w.json.PeekKind(); isList && kind == '[' || (isList || isPage) && kind == '{' {
			err = w.value(true)
		} else {
			value, err = w.json.ReadValue()
		}
		if err != nil {
			return err
		}
		item.Text = append(item.Text, value...)
		if len(item.Text) > codecs.MaxBatchBytes {
			return errTooLong
		}
	}
	if _, err := w.json.ReadToken(); err != nil {
		return err
	}
	item.Text = append(item.Text, '}')
	if w.items > before && isCollection(item.Text) {
		return nil
	}
	return w.emit(item)
}

func (w *walker) emit(item Item) error {
	w.held = 0
	if w.json.StackDepth() > 0 {
		w.items++
		item.Number = w.items
	}
	if !w.yield(item, nil) {
		return errStopped
	}
	return nil
}
