package files

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/codecs/activitystreams"
)

// beginsJSON does not match an id or a title in brackets.
var beginsJSON = regexp.MustCompile(`^\s*(\{\s*["}]|\[\s*[\[\]{"])`)

// lenient leaves to the reading of each row what can be wrong with only that row.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

func isWhole(l line) bool { return jsontext.Value(l.text).IsValid(lenient) }

// isObject reports whether a line is one of JSON Lines.
func isObject(l line) bool { return bytes.HasPrefix(l.text, []byte("{")) && isWhole(l) }

// spansLines tells one JSON text from JSON Lines, whose first line may be broken.
func spansLines(head []byte, sample []line) bool {
	if bytes.HasPrefix(bytes.TrimSpace(sample[0].text), []byte("[")) {
		return true
	} else if isWhole(sample[0]) {
		return false
	}
	first := jsontext.NewDecoder(bytes.NewBuffer(head[sample[0].offset:]), lenient)
	if err := first.SkipValue(); err == nil {
		return int(first.InputOffset()) > len(sample[0].text)
	} else if errors.Is(err, io.ErrUnexpectedEOF) && len(head) == headBytes {
		return true
	}
	return len(sample) > 1 && !slices.ContainsFunc(sample[1:], isObject)
}

func jsonLines(t *text, o Options) events {
	return t.eachLine(func(l line, yield func(codecs.Event, error) bool) bool {
		if e, err := o.parseEvent(l.text); err == nil {
			return yield(e, nil)
		} else if !errors.Is(err, errActivity) {
			return yield(e, l.bad(err))
		}
		for item, err := range activitystreams.Items(bytes.NewReader(l.text)) {
			item.Line = l.number
			if err != nil {
				return yield(codecs.Event{}, l.bad(err))
			} else if !o.readItem(item, yield) {
				return false
			}
		}
		return true
	})
}

// jsonText reads arrays, collections and objects, laid out in any way. Nothing can be read after a syntax error.
func jsonText(t *text, first line, o Options) events {
	return func(yield func(codecs.Event, error) bool) {
		_, _ = t.Discard(first.offset)
		for item, err := range activitystreams.Items(t) {
			item.Line += first.number - 1
			if err != nil {
				yield(codecs.Event{}, fmt.Errorf("line %d: %w", item.Line, err))
				return
			}
			// The layout must not reach a derived id by way of meta.
			text := jsontext.Value(bytes.Clone(item.Text))
			if text.Compact() == nil {
				item.Text = text
			}
			if !o.readItem(item, yield) {
				return
			}
		}
	}
}

func (o Options) readItem(item activitystreams.Item, yield func(codecs.Event, error) bool) bool {
	e, err := o.parseEvent(item.Text)
	found := []codecs.Event{e}
	isActivity := errors.Is(err, errActivity) || item.Collected && item.Text[0] != '{'
	if isActivity {
		item.Archived = true
		found, err = item.Events(now())
		found = withCorrections(found)
	}
	if errors.As(err, new(activitystreams.Skipped)) {
		return yield(codecs.Event{}, err)
	} else if err != nil {
		return yield(codecs.Event{}, BadRow{item.Line, item.Number, string(item.Text), err})
	}
	if isActivity && found[0].Verb == codecs.Delete {
		removal, isRemoval := item.Removal()
		if isRemoval && !yield(codecs.Event{}, Warning{item.Line, item.Number, removal}) {
			return false
		}
	}
	return !slices.ContainsFunc(found, func(e codecs.Event) bool { return !yield(e, nil) })
}

var errActivity = errors.New("is ActivityStreams")

// mayBeDate reports whether a Unix time is spelt as a date such as 20260131 is.
func mayBeDate(at codecs.Time) bool {
	seconds := at.Time().Unix()
	return seconds >= 1900_01_01 && seconds <= 2999_12_31
}

// parseEvent reads an event as a request would, or else with its names and its time spelt as a table may spell them.
func (o Options) parseEvent(text []byte) (codecs.Event, error) {
	e, err := codecs.ParseEvent(text, now())
	switch mapped := len(o.Columns) > 0; {
	case !mapped && err != nil && activitystreams.Is(text):
		return e, errActivity
	case !mapped && err == nil && !mayBeDate(e.PublishAt), !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")), !jsontext.Value(text).IsValid():
		return e, err
	}
	var respelt record
	members := jsontext.NewDecoder(bytes.NewBuffer(text))
	for _, _ = members.ReadToken(); members.PeekKind() == '"'; {
		token, _ := members.ReadToken()
		name := token.String()
		field := cmp.Or(o.fieldOf(name), synonyms[normal(name)])
		value, _ := members.ReadValue()
		var date string
		if field == "" {
			advice := mapAdvice
			if activitystreams.Is(text) {
				advice += "\nif the file is ActivityStreams, leave --map out"
			}
			return e, codecs.Invalid{Field: fmt.Sprintf("%.64q", name), Cause: "is not a field of an event: " + advice}
		} else if field == "publishAt" && value.Kind() == '"' && json.Unmarshal(value, &date) == nil {
			if value, err = o.dateValue(date); err != nil {
				return e, codecs.Invalid{Field: field, Cause: err.Error()}
			}
		}
		respelt.add(field, value)
	}
	return respelt.event()
}
