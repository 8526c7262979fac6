package files

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshetfeed/freshet/codecs"
)

// Columns says which field each of some columns holds. [ParseColumns] makes one.
type Columns map[string]string

const (
	ignored    = "-"
	metaPrefix = "meta."
)

var fields = []string{"activityId", "actorId", "verb", "objectId", "objectType", "targetId", "publishAt", "visibility", "content", "tags", "scope", "meta", "embedding"}

// synonyms are the other names that can mean only one field.
var synonyms = map[string]string{
	"actor": "actorId", "author": "actorId", "authorid": "actorId", "action": "verb", "object": "objectId", "target": "targetId",
	"published": "publishAt", "publishedat": "publishAt", "createdat": "publishAt", "timestamp": "publishAt", "time": "publishAt",
	"date": "publishAt", "text": "content", "body": "content",
}

// The names of id columns in a table of one verb, as [columnName] spells them.
var (
	// accountColumns hold the actor unless another column does.
	accountColumns = []string{"user", "author", "account", "person"}
	actorColumns   = slices.Concat(accountColumns, []string{
		"follower", "actor", "source", "src", "from", "fromnode", "fromuser", "subscriber", "blocker", "muter", "liker",
	})
	objectColumns = []string{
		"followee", "followed", "following", "follows", "object", "target", "dst", "destination", "to", "tonode", "touser", "blocked", "muted",
		"post", "item", "targetuser", "targetaccount", "followeduser", "blockeduser", "muteduser",
	}
)

// mastodonColumns are those of Mastodon's exports, by the verb that the export is of. Freshet has no use for the settings.
var mastodonColumns = map[codecs.Verb]map[string]string{
	codecs.Follow: {"accountaddress": "objectId", "showboosts": ignored, "notifyonnewposts": ignored, "languages": ignored},
	codecs.Mute:   {"accountaddress": "objectId", "hidenotifications": ignored},
	codecs.Block:  {"accountaddress": "objectId"},
}

func columnName(cell string) string { return strings.TrimSuffix(normal(cell), "id") }

// ParseColumns reads pairs of COLUMN=FIELD. The field may also be meta.NAME, or - to leave the column out. A pair
// that can only be meant the other way round is read so.
func ParseColumns(pairs []string) (Columns, error) {
	columns := Columns{}
	for _, pair := range pairs {
		column, field, _ := strings.Cut(pair, "=")
		column, field = strings.TrimSpace(column), strings.TrimSpace(field)
		if field != ignored && fieldNamed(field) == "" {
			column, field = field, column
			if fieldNamed(field) == "visibility" && slices.Contains([]string{"public", "unlisted", "followers", "private"}, normal(column)) {
				return nil, fmt.Errorf("%q would name a column: --map cannot set a value, so add a visibility column to the file", pair)
			}
		}
		if field != ignored {
			field = fieldNamed(field)
		}
		if column == "" || field == "" {
			return nil, fmt.Errorf("%q is not COLUMN=FIELD, where FIELD is one of %s, meta.NAME or -", pair, strings.Join(fields, ", "))
		}
		if _, twice := columns[normal(column)]; twice {
			return nil, fmt.Errorf("the column %q is named twice", column)
		}
		columns[normal(column)] = field
	}
	return columns, nil
}

// maxNumbered is the greatest N for which columnN names a column by its place.
const maxNumbered = 1000

// lastNumbered returns the greatest N of the names columnN, or 0.
func (c Columns) lastNumbered() (last int) {
	for name := range c {
		n, _ := strconv.Atoi(strings.TrimPrefix(name, "column"))
		if strings.HasPrefix(name, "column") && n <= maxNumbered {
			last = max(last, n)
		}
	}
	return last
}

// numbered reports whether an id is mapped by the number of its column, which says that the file needs no header.
func (c Columns) numbered() bool {
	for i := range c.lastNumbered() {
		field := c[normal(unnamed(i))]
		if field == "actorId" || field == "objectId" || field == "content" {
			return true
		}
	}
	return false
}

// fieldNamed returns the field that a name spells, or "".
func fieldNamed(name string) string {
	if len(name) > len(metaPrefix) && strings.EqualFold(name[:len(metaPrefix)], metaPrefix) {
		return metaPrefix + name[len(metaPrefix):]
	}
	name = normal(name)
	if i := slices.IndexFunc(fields, func(field string) bool { return strings.EqualFold(field, name) }); i >= 0 {
		return fields[i]
	}
	return ""
}

// normal spells a name in lower case and without spaces or punctuation, unless it has nothing else.
func normal(name string) string {
	letters := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
	if letters == "" {
		return name
	}
	return letters
}

func (o Options) fieldOf(name string) string {
	return cmp.Or(o.Columns[normal(name)], fieldNamed(name))
}

// fieldsOf returns the field of each column of a header, or "" where it is not known.
func (o Options) fieldsOf(header []string) []string {
	found := make([]string, len(header))
	for i, name := range header {
		found[i] = o.fieldOf(name)
	}
	// A guess never takes a field from a column that names it.
	named, followers := slices.Clone(found), slices.ContainsFunc(header, func(name string) bool { return columnName(name) == "follower" })
	isMastodon := slices.ContainsFunc(header, func(name string) bool { return normal(name) == "accountaddress" })
	for i, name := range header {
		guess := synonyms[normal(name)]
		switch column := columnName(name); {
		case o.Verb == "":
		case isMastodon && mastodonColumns[o.Verb.Base()][normal(name)] != "":
			guess = mastodonColumns[o.Verb.Base()][normal(name)]
		case o.Verb.MayBeUndated() && column == "user" && followers:
			guess = "objectId"
		case slices.Contains(actorColumns, column):
			guess = "actorId"
		case o.Verb == codecs.Post && normal(name) != "postid" && normal(name) != "itemid": // "to" may be a message's recipient.
		case slices.Contains(objectColumns, column):
			guess = "objectId"
		}
		if found[i] == "" && (guess == ignored || !slices.Contains(named, guess)) {
			found[i] = guess
		}
	}
	// An edge must have an object, so where nothing else is one, target_id is.
	target := slices.Index(found, "targetId")
	if target >= 0 && o.Verb.MayBeUndated() && o.Columns[normal(header[target])] == "" && !slices.Contains(found, "objectId") && !slices.Contains(found, "verb") {
		found[target] = "objectId"
	}
	return found
}

// record builds an event's JSON, so that a row is held to exactly the rules of a request.
type record struct{ members, meta []byte }

func (r *record) add(field string, value jsontext.Value) {
	to := &r.members
	if name, inMeta := strings.CutPrefix(field, metaPrefix); inMeta {
		to, field = &r.meta, name
	} else if field == ignored {
		return
	}
	*to, _ = jsontext.AppendQuote(append(*to, ','), field)
	*to = append(append(*to, ':'), value...)
}

func (r *record) event() (codecs.Event, error) {
	braced := func(members []byte) []byte {
		return slices.Concat([]byte("{"), members[min(1, len(members)):], []byte("}"))
	}
	if len(r.meta) > 0 {
		r.add("meta", braced(r.meta))
	}
	return codecs.ParseEvent(braced(r.members), now())
}
