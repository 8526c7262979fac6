package activitystreams

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshetfeed/freshet/codecs"
)

// object is anything in a document. A link is an object that has only an id.
type object map[string]any

// The types that a feed tells apart.
var (
	activityTypes   = []string{"Create", "Update", "Delete", "Announce", "Like", "Follow", "Block", "Undo", "Reject"}
	postTypes       = []string{"Note", "Article", "Page", "Question", "Image", "Video", "Audio", "Document", "Event"}
	accountTypes    = []string{"Person", "Group", "Organization", "Service", "Application"}
	collectionTypes = []string{"Collection", "OrderedCollection", "CollectionPage", "OrderedCollectionPage"}
	knownTypes      = slices.Concat(activityTypes, postTypes, accountTypes, collectionTypes)
)

// Is reports whether a JSON object is meant as ActivityStreams, and not as one of Freshet's events.
func Is(text []byte) bool {
	var members map[string]jsontext.Value
	_ = json.Unmarshal(text, &members, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	has := func(name string) bool { return members[name] != nil }
	// An app's own export may have a type too, such as "post", and must be refused rather than skipped.
	typed := has("type") && (has("actor") || !bytes.Equal(members["type"], bytes.ToLower(members["type"])))
	return !has("actorId") && !has("verb") && (typed || slices.ContainsFunc([]string{"@context", "@type", "items", "orderedItems"}, has))
}

// isCollection lets any member of a collection be repeated, since no event is made of them.
func isCollection(text []byte) bool {
	var members map[string]jsontext.Value
	_ = json.Unmarshal(text, &members, jsontext.AllowDuplicateNames(true))
	text, _ = json.Marshal(members, jsontext.AllowDuplicateNames(true))
	o, err := parse(text)
	return err == nil && (o.is(collectionTypes...) || o.kind() == "" && Is(text))
}

func parse(text []byte) (object, error) {
	var value any
	err := json.Unmarshal(text, &value)
	if errors.Is(err, jsontext.ErrDuplicateName) {
		value, err = readRepeating(jsontext.NewDecoder(bytes.NewReader(text), jsontext.AllowDuplicateNames(true)))
	}
	var syntax *jsontext.SyntacticError
	switch {
	case errors.As(err, new(codecs.Invalid)):
		return nil, err
	case errors.As(err, &syntax):
		return nil, invalid(fmt.Sprintf("%.64s", syntax.JSONPointer.LastToken()), "not valid JSON: %v", syntax.Err)
	case err != nil:
		return nil, invalid("", "holds a number that is too large")
	}
	members, ok := value.(map[string]any)
	if !ok {
		return nil, invalid("", "an activity must be a JSON object")
	}
	return members, object(members).check("")
}

// readRepeating reads a value whose objects may give a member twice, as Mastodon's archives have done. That is harmless
// if both values are the same, or if the member is the context, of which nothing is read.
func readRepeating(from *jsontext.Decoder) (value any, err error) {
	kind := from.PeekKind()
	if kind != '{' && kind != '[' {
		err = json.UnmarshalDecode(from, &value)
		return value, err
	}
	_, _ = from.ReadToken()
	list, members := []any{}, map[string]any{}
	for from.PeekKind() != '}' && from.PeekKind() != ']' {
		var name string
		if kind == '{' {
			if err := json.UnmarshalDecode(from, &name); err != nil {
				return nil, err
			}
		}
		if value, err = readRepeating(from); err != nil {
			return nil, err
		}
		earlier, repeated := members[name]
		switch {
		case kind == '[':
			list = append(list, value)
		case repeated && name != "@context" && !reflect.DeepEqual(earlier, value):
			return nil, invalid(fmt.Sprintf("%.64s", name), "is given twice, with different values")
		default:
			members[name] = value
		}
	}
	_, err = from.ReadToken()
	if kind == '[' {
		return list, err
	}
	return members, err
}

func invalid(field, format string, args ...any) error {
	return codecs.Invalid{Field: field, Cause: fmt.Sprintf(format, args...)}
}

// check refuses a member of the wrong shape, which would otherwise be read as absent.
func (o object) check(path string) error {
	for _, name := range []string{"id", "name", "summary", "content", "mediaType", "published", "updated"} {
		if _, ok := o[name].(string); !ok && o[name] != nil {
			return invalid(path+name, "must be a string")
		}
	}
	for _, name := range []string{"@context", "type", "actor", "attributedTo", "object", "target", "inReplyTo", "to", "cc", "bto", "bcc", "audience"} {
		if len(o.all(name)) != len(listOf(o[name])) {
			return invalid(path+name, "must be a string, an object, or a list of them")
		}
	}
	for _, inner := range o.all("object") {
		if strings.Count(path, ".") == maxDepth {
			return invalid("object", "is nested deeper than the limit of %d", maxDepth)
		}
		if err := inner.check(path + "object."); err != nil {
			return err
		}
	}
	return nil
}

const maxDepth = 8

// listOf undoes JSON-LD's way of writing a list of one as that one.
func listOf(value any) []any {
	if list, ok := value.([]any); ok || value == nil {
		return list
	}
	return []any{value}
}

func (o object) all(name string) (objects []object) {
	for _, value := range listOf(o[name]) {
		switch value := value.(type) {
		case string:
			objects = append(objects, object{"id": value})
		case map[string]any:
			objects = append(objects, value)
		}
	}
	return objects
}

// first returns nil, which reads as an empty object, if the member is absent.
func (o object) first(name string) object {
	if all := o.all(name); len(all) > 0 {
		return all[0]
	}
	return nil
}

func (o object) one(name string) (object, error) {
	switch all := o.all(name); len(all) {
	case 0:
		return nil, invalid(name, "is required")
	case 1:
		return all[0], nil
	default:
		return nil, invalid(name, "names %d, and an event has one", len(all))
	}
}

// oneID returns the id of a member that must name exactly one thing.
func (o object) oneID(name string) (string, error) {
	one, err := o.one(name)
	if err == nil && one.id() == "" {
		err = invalid(name, "has no id")
	}
	return one.id(), err
}

func (o object) text(name string) string {
	text, _ := o[name].(string)
	return text
}

func (o object) id() string { return cmp.Or(o.text("href"), o.text("id"), o.text("@id")) }

// term drops the prefixes with which JSON-LD may spell a word of the vocabulary.
func term(word string) string {
	for _, prefix := range []string{"as:", "https://www.w3.org/ns/activitystreams#", "http://www.w3.org/ns/activitystreams#"} {
		word = strings.TrimPrefix(word, prefix)
	}
	return word
}

// kind returns the first of the object's types that a feed knows, or else its first.
func (o object) kind() (kind string) {
	for _, t := range append(o.all("type"), o.all("@type")...) {
		name := term(strings.TrimSpace(t.id()))
		if i := slices.IndexFunc(knownTypes, func(known string) bool { return strings.EqualFold(known, name) }); i >= 0 {
			return knownTypes[i]
		}
		kind = cmp.Or(kind, name)
	}
	return kind
}

func (o object) is(types ...string) bool { return slices.Contains(types, o.kind()) }

// isLink reports whether the object says no more than where it is.
func (o object) isLink() bool { return o.is("", "Link") && o.id() != "" && o["content"] == nil }
