package codecs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// ErrTooManyEvents refuses a batch of more than [MaxBatchEvents].
var ErrTooManyEvents = fmt.Errorf("a batch may hold at most %d events", MaxBatchEvents)

// ParseBatch reads one JSON object, an array of them, or JSON Lines, and gives each valid event to visit with its
// text. The event at index i counts as received at received+i. The error is [ErrTooManyEvents] or [Invalids].
func ParseBatch(data []byte, received Time, visit func(index int, e Event, text []byte)) error {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	p := parsers.Get().(*parser)
	defer parsers.Put(p)
	// Checked for each event, where the field can be named.
	p.reset(data, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var wrong Invalids
	inArray := p.PeekKind() == '['
	if inArray {
		_, _ = p.ReadToken()
	}
	for index := 0; ; index++ {
		if inArray && p.PeekKind() == ']' {
			_, _ = p.ReadToken()
			if _, err := p.ReadToken(); !errors.Is(err, io.EOF) {
				wrong = append(wrong, Invalid{Index: index, Cause: "more text follows the array"})
			}
			break
		}
		value, err := p.ReadValue()
		if errors.Is(err, io.EOF) && index > 0 {
			break
		}
		if err != nil {
			wrong = append(wrong, Invalid{Index: index, Cause: syntaxError(err).Error()})
			break
		}
		if index == MaxBatchEvents {
			return ErrTooManyEvents
		}
		end := int(p.InputOffset())
		text := data[end-len(value) : end]
		e, its := parseEvent(text, received+Time(index))
		for _, invalid := range its {
			invalid.Index = index
			wrong = append(wrong, invalid)
		}
		if len(its) == 0 {
			visit(index, e, text)
		}
	}
	if len(wrong) > 0 {
		return wrong
	}
	return nil
}

// ParseEvent reads and validates one JSON object. The error is [Invalids].
func ParseEvent(text []byte, received Time) (Event, error) {
	e, wrong := parseEvent(text, received)
	if len(wrong) > 0 {
		return Event{}, wrong
	}
	return e, nil
}

type parser struct {
	jsontext.Decoder
	buffer bytes.Buffer
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

func (p *parser) reset(data []byte, options ...jsontext.Options) {
	p.buffer = *bytes.NewBuffer(data) // The decoder reads a bytes.Buffer in place.
	p.Reset(&p.buffer, options...)
}

func syntaxError(err error) error {
	var syntax *jsontext.SyntacticError
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("no event: expected a JSON object")
	case errors.As(err, &syntax):
		return fmt.Errorf("not valid JSON at byte %d: %w", syntax.ByteOffset, syntax.Err)
	}
	return err
}

// maxInvalids keeps the answer to a hostile event short.
const maxInvalids = 12

func parseEvent(text []byte, received Time) (e Event, wrong Invalids) {
	if err := overLimit(len(text), "bytes", MaxEventBytes); err != nil {
		return e, Invalids{{Cause: "the event " + err.Error()}}
	}
	p := parsers.Get().(*parser)
	defer parsers.Put(p)
	p.reset(text)
	if token, err := p.ReadToken(); err != nil {
		return e, Invalids{{Cause: syntaxError(err).Error()}}
	} else if token.Kind() != '{' {
		return e, Invalids{{Cause: "an event must be a JSON object"}}
	}
	for len(wrong) < maxInvalids {
		token, err := p.ReadToken()
		var syntax *jsontext.SyntacticError
		switch {
		case errors.Is(err, jsontext.ErrDuplicateName) && errors.As(err, &syntax):
			return e, append(wrong, Invalid{Field: shorten(syntax.JSONPointer.LastToken()), Cause: "is given twice"})
		case err != nil:
			return e, append(wrong, Invalid{Cause: syntaxError(err).Error()})
		case token.Kind() == '}':
			if _, err := p.ReadToken(); !errors.Is(err, io.EOF) {
				wrong = append(wrong, Invalid{Cause: "more text follows the event"})
			}
			return e, e.check(received, wrong)
		}
		name := token.String()
		value, err := p.ReadValue()
		if err != nil {
			return e, append(wrong, Invalid{Field: shorten(name), Cause: syntaxError(err).Error()})
		}
		if err := e.set(name, value); err != nil {
			wrong.add(shorten(name), err)
		}
	}
	return e, wrong
}

func shorten(name string) string { return fmt.Sprintf("%.64s", name) }

// set reads one field. null counts as absent.
func (e *Event) set(name string, value jsontext.Value) (err error) {
	var text string
	given := value.Kind() != 'n'
	read := func(field Fields) bool {
		if given {
			e.Given |= field
		}
		return given
	}
	switch name {
	case "activityId":
		e.ActivityID, err = idOf(value, given)
	case "actorId":
		e.ActorID, err = idOf(value, given)
	case "objectId":
		e.ObjectID, err = idOf(value, given)
	case "targetId":
		e.TargetID, err = idOf(value, given && string(value) != `""`)
	case "scope":
		e.Scope, err = idOf(value, given && string(value) != `""`)
	case "verb":
		if text, err = textOf(value); given && err == nil {
			e.Verb, err = ParseVerb(text)
		}
	case "objectType":
		if text, err = textOf(value); given && err == nil {
			e.ObjectType, err = ParseObjectType(text)
		}
	case "visibility":
		if text, err = textOf(value); read(HasVisibility) && err == nil {
			e.Visibility, err = ParseVisibility(text)
		}
	case "publishAt":
		if text, err = textOf(value); value.Kind() == '0' {
			text, err = string(value), nil
		}
		if read(HasPublishAt) && err == nil {
			e.PublishAt, err = ParseTime(text)
		}
	case "content":
		read(HasContent)
		e.Content, err = textOf(value)
	case "tags":
		if read(HasTags) {
			e.Tags, err = listOf(value, '"', "strings", textOf)
		}
	case "embedding":
		if given {
			e.Embedding, err = listOf(value, '0', "numbers", numberOf)
		}
	case "meta":
		if read(HasMeta) {
			e.Meta, err = string(value), checkMeta(value)
		}
	default:
		err = errors.New("is not a field of an event; an app's own data goes in meta")
	}
	return err
}

func textOf(value jsontext.Value) (string, error) {
	switch {
	case value.Kind() == 'n':
		return "", nil
	case value.Kind() != '"':
		return "", errors.New("must be a string")
	case bytes.IndexByte(value, '\\') < 0:
		return string(value[1 : len(value)-1]), nil
	}
	text, err := jsontext.AppendUnquote(nil, value)
	return string(text), err
}

func idOf(value jsontext.Value, given bool) (string, error) {
	switch {
	case !given:
		return "", nil
	case value.Kind() == '0' && !bytes.ContainsAny(value, ".eE"):
		return string(value), nil
	case value.Kind() != '"':
		return "", errors.New("must be a string or an integer")
	case len(value) == len(`""`):
		return "", errors.New("is empty")
	}
	return textOf(value)
}

func numberOf(value jsontext.Value) (float64, error) {
	n, err := strconv.ParseFloat(string(value), 64)
	if err != nil {
		return 0, errors.New("holds a number that is too large")
	}
	return n, nil
}

func listOf[T any](value jsontext.Value, kind jsontext.Kind, of string, item func(jsontext.Value) (T, error)) (list []T, err error) {
	p := parsers.Get().(*parser)
	defer parsers.Put(p)
	p.reset(value)
	if token, _ := p.ReadToken(); token.Kind() == '[' {
		for p.PeekKind() == kind {
			raw, _ := p.ReadValue()
			next, err := item(raw)
			if err != nil {
				return nil, err
			}
			list = append(list, next)
		}
		if p.PeekKind() == ']' {
			return list, nil
		}
	}
	return nil, errors.New("must be an array of " + of)
}

func checkMeta(value jsontext.Value) error {
	if value.Kind() != '{' {
		return errors.New("must be a JSON object")
	}
	p := parsers.Get().(*parser)
	defer parsers.Put(p)
	p.reset(value)
	for {
		if _, err := p.ReadToken(); err != nil {
			return nil
		}
		if p.StackDepth() > MaxMetaDepth {
			return fmt.Errorf("is nested deeper than the limit of %d", MaxMetaDepth)
		}
	}
}

// ParseTime reads RFC 3339, or a Unix time in seconds or, from 10^11 on, in milliseconds.
func ParseTime(text string) (Time, error) {
	if t, err := time.Parse(time.RFC3339Nano, strings.Replace(strings.ToUpper(text), " ", "T", 1)); err == nil {
		return TimeOf(t), nil
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || !jsontext.Value(text).IsValid() {
		return 0, fmt.Errorf("%.40q is neither RFC 3339, such as 2026-01-31T12:00:00Z, nor a Unix time", text)
	}
	switch size := math.Abs(n); {
	case size < 1e11:
		return Time(math.Round(n * 1e6)), nil
	case size < 1e14:
		return Time(math.Round(n * 1e3)), nil
	}
	return 0, fmt.Errorf("%.40s is too large for a Unix time in seconds or milliseconds", text)
}
