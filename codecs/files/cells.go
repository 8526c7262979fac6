package files

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshetfeed/freshet/codecs"
)

func (t *table) event(row []string) (codecs.Event, error) {
	var r record
	hasVerb := false
	for i, cell := range row {
		trimmed := strings.TrimSpace(cell)
		absent := trimmed == "" || trimmed == `\N`
		switch {
		case absent && (i < t.width || !t.shifted(row)):
			continue
		case i >= len(t.fields):
			return codecs.Event{}, fmt.Errorf("expected %d columns, found %d: quote a cell that holds %q", len(t.fields), len(row), t.separator)
		case t.fields[i] == "":
			return codecs.Event{}, fmt.Errorf("%q has no name in the header: %s", unnamed(i), mapAdvice)
		case t.fields[i] != "content" && t.isNull(i, trimmed):
			continue
		case t.fields[i] != "content" || t.padded:
			cell = trimmed
		}
		value, err := t.value(t.fields[i], cell)
		if err != nil {
			return codecs.Event{}, codecs.Invalid{Field: t.fields[i], Cause: err.Error()}
		}
		r.add(t.fields[i], value)
		hasVerb = hasVerb || t.fields[i] == "verb"
	}
	if !hasVerb && t.Verb != "" {
		r.add("verb", quoted(string(t.Verb)))
	}
	if t.Actor != "" {
		r.add("actorId", quoted(t.Actor))
	}
	e, err := r.event()
	switch {
	case err != nil:
	// Empty cells at the end may be left out, but a row that was cut short must not become public.
	case slices.Index(t.fields, "visibility") >= len(row) && (e.HasText() || e.Verb == codecs.Post):
		err = fmt.Errorf("expected %d columns, found %d: the row ends before its visibility", len(t.fields), len(row))
	case !t.has("verb") && e.Verb.MayBeUndated() && e.Given&codecs.HasPublishAt == 0: // It is a row of an edge list.
		e.PublishAt, e.Given = codecs.Undated, e.Given|codecs.HasPublishAt
	}
	return e, err
}

// isNull reports whether a cell is a program's word for a missing value. All but SQL's may also be names, so they count
// only among ids that are numbers.
func (t *table) isNull(index int, cell string) bool {
	if cell == "NULL" {
		return true
	}
	isNumericID := index < len(t.numeric) && t.numeric[index] && strings.HasSuffix(t.fields[index], "Id") && !strings.HasPrefix(t.fields[index], metaPrefix)
	return isNumericID && slices.Contains([]string{"na", "n/a", "nan", "none", "null", "<na>"}, strings.ToLower(cell))
}

// shifted reports whether cells after the content may be the rest of it.
func (t *table) shifted(row []string) bool {
	content := slices.Index(t.fields, "content")
	return content >= 0 && row[content] != "" && strings.TrimSpace(strings.Join(row[content+1:], "")) != ""
}

// value spells a cell as JSON.
func (t *table) value(field, cell string) (jsontext.Value, error) {
	switch field {
	case "activityId", "actorId", "objectId", "targetId":
		return quoted(cell), checkNotMangled(cell)
	case "publishAt":
		return t.dateValue(cell)
	case "tags":
		if cell[0] != '[' {
			return json.Marshal(splitTags(cell))
		}
		fallthrough
	case "meta", "embedding":
		value := jsontext.Value(cell)
		if value.Compact() != nil {
			return nil, errors.New("is not valid JSON")
		}
		return value, nil
	}
	return quoted(cell), nil
}

func quoted(text string) jsontext.Value {
	value, _ := jsontext.AppendQuote(nil, text)
	return value
}

// splitTags reads "a, b", "a;b", "a|b", "#a #b" and PostgreSQL's "{a,b}".
func splitTags(cell string) (tags []string) {
	if strings.HasPrefix(cell, "{") {
		cell = strings.Trim(cell, "{}")
	}
	for tag := range strings.FieldsFuncSeq(strings.ReplaceAll(cell, " #", ","), func(r rune) bool { return strings.ContainsRune(",;|", r) }) {
		if tag = strings.TrimLeft(strings.Trim(tag, ` "`), "#"); tag != "" {
			tags = append(tags, tag)
		}
	}
	return tags
}

var (
	spreadsheetNumber = regexp.MustCompile(`^\d+(\.0+|([.,]\d+)?[eE]\+\d+)$`)
	spreadsheetError  = regexp.MustCompile(`^#(N/A|NAME\?|(REF|VALUE|DIV/0|NUM|NULL)!)`)
)

func checkNotMangled(id string) error {
	switch {
	case strings.ContainsAny(id, ".+") && spreadsheetNumber.MatchString(id):
		return fmt.Errorf("%.40q looks like an id that a spreadsheet has turned into a number: save the column as text, or use JSON Lines", id)
	case strings.HasPrefix(id, "#") && spreadsheetError.MatchString(id):
		return fmt.Errorf("%.40q is a spreadsheet's error, not an id", id)
	}
	return nil
}
