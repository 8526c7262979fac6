// Package codecs owns the event model, its validation, and its JSON and binary forms.
package codecs

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"
)

// Verb says what an event does. It is always in lower case.
type Verb string

// The verbs. An app's own begin with "x-".
const (
	Post     Verb = "post"
	Edit     Verb = "edit"
	Delete   Verb = "delete"
	Comment  Verb = "comment"
	View     Verb = "view"
	Like     Verb = "like"
	Unlike   Verb = "unlike"
	Share    Verb = "share"
	Unshare  Verb = "unshare"
	Follow   Verb = "follow"
	Unfollow Verb = "unfollow"
	Block    Verb = "block"
	Unblock  Verb = "unblock"
	Mute     Verb = "mute"
	Unmute   Verb = "unmute"

	Protect   Verb = "protect"
	Unprotect Verb = "unprotect"
	Hide      Verb = "hide"
	Unhide    Verb = "unhide"
	Suspend   Verb = "suspend"
	Unsuspend Verb = "unsuspend"
	Erase     Verb = "erase"
)

// Undoes reports whether the verb is the "un-" form of another.
func (v Verb) Undoes() bool { return strings.HasPrefix(string(v), "un") }

// Base returns the verb without its "un-".
func (v Verb) Base() Verb { return Verb(strings.TrimPrefix(string(v), "un")) }

// Custom reports whether the verb is an app's own.
func (v Verb) Custom() bool { return strings.HasPrefix(string(v), "x-") }

// Ties reports whether the verb says how the actor stands towards another account.
func (v Verb) Ties() bool {
	base := v.Base()
	return base == Follow || base == Block || base == Mute
}

// AboutSelf reports whether the object is the actor's own account.
func (v Verb) AboutSelf() bool { return v.Base() == Protect || v == Erase }

// AboutAccount reports whether the object is an account.
func (v Verb) AboutAccount() bool { return v.Ties() || v.AboutSelf() || v.Base() == Suspend }

// Moderates reports whether the verb needs the admin key.
func (v Verb) Moderates() bool { return v.Base() == Hide || v.Base() == Suspend }

// Changes reports whether the verb changes a post, a comment or a share, and so may name any of them.
func (v Verb) Changes() bool { return v == Edit || v == Delete || v.Base() == Hide }

// Restricts reports whether the verb can take something out of a reader's sight.
func (v Verb) Restricts() bool {
	return slices.Contains([]Verb{Edit, Delete, Hide, Block, Mute, Unfollow, Protect, Suspend, Erase}, v)
}

// Visibility says who may see a post.
type Visibility uint8

// The visibilities. Their numbers are stored, and say nothing about which is wider: see [Visibility.Narrower].
const (
	Public Visibility = iota
	Followers
	Private
	// Unlisted shows to everyone, but not in hot lists, search, recommendations or suggestions.
	Unlisted
)

var visibilities = [...]string{Public: "public", Followers: "followers", Private: "private", Unlisted: "unlisted"}

func (v Visibility) String() string { return visibilities[v] }

// Narrower returns whichever of two visibilities shows a post in fewer places.
func (v Visibility) Narrower(other Visibility) Visibility {
	narrowness := [...]int{Public: 0, Unlisted: 1, Followers: 2, Private: 3}
	if narrowness[other] > narrowness[v] {
		return other
	}
	return v
}

// ObjectType says what kind of thing an event's object is. The empty one leaves that to the verb and the id.
type ObjectType string

// The object types.
const (
	PostObject    ObjectType = "post"
	CommentObject ObjectType = "comment"
	ShareObject   ObjectType = "share"
	AccountObject ObjectType = "account"
	TagObject     ObjectType = "tag"
	ScopeObject   ObjectType = "scope"
)

var objectTypes = []ObjectType{PostObject, CommentObject, ShareObject, AccountObject, TagObject, ScopeObject}

// ObjectTypes returns the kinds of thing that the verb can name.
func (v Verb) ObjectTypes() []ObjectType {
	switch {
	case v.Custom():
		return slices.Clone(objectTypes)
	case v.Changes():
		return []ObjectType{PostObject, CommentObject, ShareObject}
	case v.AboutAccount():
		return []ObjectType{AccountObject}
	}
	return []ObjectType{PostObject}
}

// Time is a count of microseconds since the Unix epoch.
type Time int64

// Undated is the time of an event that has none, such as a row of an edge list. It is 0001-01-01T00:00:00Z, and loses
// to every other time.
const Undated Time = -62135596800_000000

// Final is the time of the events that the topology makes up to take back an erased account's doings. It is the last
// microsecond of the year 9999, and beats every other time.
const Final Time = 253402300799_999999

// TimeOf cuts a time down to microseconds.
func TimeOf(t time.Time) Time { return Time(t.UnixMicro()) }

// Time returns the time in UTC.
func (t Time) Time() time.Time { return time.UnixMicro(int64(t)).UTC() }

// Fields is a set of an event's optional fields.
type Fields uint8

// The fields for which "not given" differs from any value. The first four are those that an edit can change.
const (
	HasContent Fields = 1 << iota
	HasTags
	HasMeta
	HasVisibility
	HasPublishAt
	// Redacted is set on an event whose text has been removed.
	Redacted
	// BeforeObjectTypes is set on an event that was stored in format 1 or 2. If its verb [Verb.Changes], it acts on both
	// a post and a comment of that time that share its object's id, as it did then.
	BeforeObjectTypes
)

// Event is one activity.
type Event struct {
	ActivityID string
	ActorID    string
	Verb       Verb
	ObjectID   string
	ObjectType ObjectType
	TargetID   string
	PublishAt  Time
	Visibility Visibility
	Content    string
	Tags       []string
	Scope      string
	Meta       string // a JSON object
	Embedding  []float64
	// Given tells which optional fields the sender gave.
	Given Fields

	// ReceivedAt, then Sequence, is the order of receipt.
	ReceivedAt Time
	Sequence   int64
	// Mirrored is set on an event that another region received.
	Mirrored Mirrored
}

// Mirrored says which region an event came from, and when and at which offset it reached this region's inbox.
type Mirrored struct {
	Region string
	At     Time
	Offset int64
}

// Arrival returns when, and at which offset, the event reached this region's inbox.
func (e *Event) Arrival() (Time, int64) {
	if e.Mirrored.Region != "" {
		return e.Mirrored.At, e.Mirrored.Offset
	}
	return e.ReceivedAt, e.Sequence
}

// EventCodec is the binary form of events inside the topology.
var EventCodec = Binary[Event]()

// Wire implements [Wired].
func (e *Event) Wire(w *Wire) {
	version := w.Version(3)
	Text(w, &e.ActivityID)
	Text(w, &e.ActorID)
	Text(w, &e.Verb)
	Text(w, &e.ObjectID)
	Text(w, &e.TargetID)
	Int(w, &e.PublishAt)
	Int(w, &e.Visibility)
	Text(w, &e.Content)
	List(w, &e.Tags, Text)
	Text(w, &e.Scope)
	Text(w, &e.Meta)
	List(w, &e.Embedding, Float)
	Int(w, &e.Given)
	Int(w, &e.ReceivedAt)
	Int(w, &e.Sequence)
	if version >= 2 {
		Text(w, &e.Mirrored.Region)
	}
	if e.Mirrored.Region != "" {
		Int(w, &e.Mirrored.At)
		Int(w, &e.Mirrored.Offset)
	}
	if version >= 3 {
		Text(w, &e.ObjectType)
	} else {
		e.Given |= BeforeObjectTypes
	}
	w.Require(e.Visibility <= Unlisted)
}

// VersionIf is [Wire.Version] for a type that writes its newest version only for the values that need it, and otherwise
// the one before.
func (w *Wire) VersionIf(newest uint8, needed bool) uint8 {
	if !w.reading && !needed {
		newest--
	}
	return w.Version(newest)
}

// Accept fixes what the sender left out: the id, the object where it is implied, and the time.
func (e *Event) Accept(received Time, sequence int64, newID func() string) {
	e.ReceivedAt, e.Sequence = received, sequence
	if e.ActivityID == "" {
		e.ActivityID = newID()
	}
	if e.Verb == Post && e.ObjectID == "" {
		e.ObjectID = e.ActivityID
	}
	if e.Verb.AboutSelf() {
		e.ObjectID = e.ActorID
	}
	if e.Given&HasPublishAt == 0 {
		e.PublishAt = received
	}
}

// ItemID returns the id of what the event creates or names. That is its object, except that a comment has its own.
func (e *Event) ItemID() string {
	if e.Verb == Comment {
		return e.ActivityID
	}
	return e.ObjectID
}

// Creates returns the kind of item that the event creates, and its id. Both are empty if it creates none.
func (e *Event) Creates() (ObjectType, string) {
	switch e.Verb {
	case Post:
		return PostObject, e.ObjectID
	case Comment:
		return CommentObject, e.ActivityID
	case Share:
		return ShareObject, e.ActivityID
	}
	return "", ""
}

// HasText reports whether the event says anything beside ids and times.
func (e *Event) HasText() bool { return len(e.Content)+len(e.Tags)+len(e.Meta)+len(e.Embedding) > 0 }

// IsOld reports whether the event has the flag [BeforeObjectTypes].
func (e *Event) IsOld() bool { return e.Given&BeforeObjectTypes != 0 }

// WithoutText returns the event with only its ids, times and visibility.
func (e Event) WithoutText() Event {
	e.Content, e.Tags, e.Meta, e.Embedding = "", nil, "", nil
	e.Given = e.Given&^(HasContent|HasTags|HasMeta) | Redacted
	return e
}

// content spells all that the sender said, and nothing that depends on when it was received.
func (e Event) content() []byte {
	e.ReceivedAt, e.Sequence, e.Mirrored = 0, 0, Mirrored{}
	e.Given &^= BeforeObjectTypes
	if e.Given&HasPublishAt == 0 {
		e.PublishAt = 0
	}
	if !e.Verb.Changes() && !e.Verb.Custom() { // The verb allows only one type.
		e.ObjectType = ""
	}
	if e.Verb != Edit { // Elsewhere, leaving a field out is the same as giving its default.
		e.Given = 0
	}
	data, _ := EventCodec.Append(nil, e)
	return data
}

// Repeats reports whether two events with one id are the same event, sent twice.
func (e Event) Repeats(other Event) bool { return bytes.Equal(e.content(), other.content()) }

// ReceivedBefore orders two events that claim one id.
func (e Event) ReceivedBefore(other Event) bool {
	return cmp.Or(cmp.Compare(e.ReceivedAt, other.ReceivedAt), cmp.Compare(e.Sequence, other.Sequence), cmp.Compare(e.ActivityID, other.ActivityID)) < 0
}

// Precedes is [Event.ReceivedBefore] for two regions' events with one activity id, whose receipts may tie.
func (e Event) Precedes(other Event) bool {
	if e.ReceivedBefore(other) || other.ReceivedBefore(e) {
		return e.ReceivedBefore(other)
	}
	return cmp.Or(bytes.Compare(e.WithoutText().content(), other.WithoutText().content()), bytes.Compare(e.content(), other.content())) < 0
}

// Pair joins two ids in one key. No id holds a NUL, so Pair(a, "") is a prefix of exactly a's pairs.
func Pair(a, b string) string { return a + "\x00" + b }

// Unpair undoes [Pair].
func Unpair(key string) (a, b string) {
	a, b, _ = strings.Cut(key, "\x00")
	return a, b
}
