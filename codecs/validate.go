package codecs

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Limits on input.
const (
	MaxIDBytes      = 512
	MaxContentBytes = 128 << 10
	MaxMetaBytes    = 64 << 10
	MaxMetaDepth    = 32
	MaxTags         = 100
	MaxTagBytes     = 256
	MaxEmbedding    = 4096
	MaxEventBytes   = 900 << 10 // as JSON
	MaxBatchEvents  = 10_000
	MaxBatchBytes   = 16 << 20
	// MaxAhead is how long after its receipt an event may be dated.
	MaxAhead = 5 * time.Minute
)

// earliest keeps times within the 2^53 microseconds that a Redis score holds exactly.
var earliest = TimeOf(time.Date(1700, 1, 1, 0, 0, 0, 0, time.UTC))

// Invalid is one thing that is wrong with an event.
type Invalid struct {
	Index int    `json:"index"`
	Field string `json:"field"`
	Cause string `json:"cause"`
}

func (i Invalid) Error() string {
	if i.Field == "" {
		return i.Cause
	}
	return i.Field + ": " + i.Cause
}

// Invalids is all that is wrong with some events.
type Invalids []Invalid

func (all Invalids) Error() string {
	causes := make([]string, len(all))
	for n, i := range all {
		causes[n] = i.Error()
	}
	return strings.Join(causes, "; ")
}

func (all *Invalids) add(field string, err error) {
	if err == nil {
		return
	}
	for _, old := range *all {
		if old.Field == field {
			return
		}
	}
	*all = append(*all, Invalid{Field: field, Cause: err.Error()})
}

var errRequired = errors.New("is required")

// CheckID says why a string cannot be an id.
func CheckID(id string) error {
	switch {
	case id == "":
		return errRequired
	case len(id) > MaxIDBytes:
		return overLimit(len(id), "bytes", MaxIDBytes)
	case !utf8.ValidString(id):
		return errors.New("is not valid UTF-8")
	case strings.ContainsFunc(id, unicode.IsControl):
		return errors.New("holds a control character")
	}
	return nil
}

func overLimit(size int, unit string, limit int) error {
	if size <= limit {
		return nil
	}
	return fmt.Errorf("has %d %s, over the limit of %d", size, unit, limit)
}

// ParseVerb reads a verb in any letter case.
func ParseVerb(text string) (Verb, error) {
	switch verb := Verb(strings.ToLower(text)); verb {
	case Post, Edit, Delete, Comment, View, Like, Unlike, Share, Unshare, Follow, Unfollow, Block, Unblock, Mute, Unmute,
		Protect, Unprotect, Hide, Unhide, Suspend, Unsuspend, Erase:
		return verb, nil
	default:
		if verb.Custom() && len(verb) > len("x-") {
			return verb, CheckID(string(verb))
		}
		return "", fmt.Errorf("%.40q is not a verb; an app's own begin with x-", text)
	}
}

// ParseVisibility reads a visibility in any letter case.
func ParseVisibility(text string) (Visibility, error) {
	for v, name := range visibilities {
		if strings.EqualFold(text, name) {
			return Visibility(v), nil
		}
	}
	return Private, fmt.Errorf("%.40q is not public, unlisted, followers or private", text)
}

// ParseObjectType reads an object type in any letter case.
func ParseObjectType(text string) (ObjectType, error) {
	objectType := ObjectType(strings.ToLower(text))
	if !slices.Contains(objectTypes, objectType) {
		return "", fmt.Errorf("%.40q is not post, comment, share, account, tag or scope", text)
	}
	return objectType, nil
}

// Validate says what is wrong with an event that is received at a given time, or returns nil.
func (e *Event) Validate(received Time) error {
	if wrong := e.check(received, nil); len(wrong) > 0 {
		return wrong
	}
	return nil
}

func (e *Event) check(received Time, wrong Invalids) Invalids {
	optional := func(field, id string) {
		if id != "" {
			wrong.add(field, CheckID(id))
		}
	}
	optional("activityId", e.ActivityID)
	wrong.add("actorId", CheckID(e.ActorID))
	switch {
	case e.Verb == "":
		wrong.add("verb", errRequired)
	case e.Verb.AboutSelf() && e.ObjectID != "" && e.ObjectID != e.ActorID:
		wrong.add("objectId", fmt.Errorf("must be absent or the actor's own id: an account can %s only itself", e.Verb))
	case e.ObjectID == "" && e.Verb != Post && !e.Verb.Custom() && !e.Verb.AboutSelf():
		wrong.add("objectId", errRequired)
	}
	optional("objectId", e.ObjectID)
	if e.ObjectType != "" && e.Verb != "" && !slices.Contains(e.Verb.ObjectTypes(), e.ObjectType) {
		wrong.add("objectType", fmt.Errorf("must be one of %v for the verb %s, not %s", e.Verb.ObjectTypes(), e.Verb, e.ObjectType))
	}
	optional("targetId", e.TargetID)
	optional("scope", e.Scope)
	if e.Given&HasPublishAt != 0 {
		wrong.add("publishAt", e.checkTime(received))
	}
	if e.Visibility != Public && e.Verb != Post && e.Verb != Edit && e.Verb != "" {
		wrong.add("visibility", fmt.Errorf("%s is valid only on post and edit", e.Visibility))
	}
	wrong.add("content", overLimit(len(e.Content), "bytes", MaxContentBytes))
	wrong.add("meta", overLimit(len(e.Meta), "bytes", MaxMetaBytes))
	wrong.add("embedding", overLimit(len(e.Embedding), "numbers", MaxEmbedding))
	wrong.add("tags", overLimit(len(e.Tags), "tags", MaxTags))
	for _, tag := range e.Tags {
		wrong.add("tags", overLimit(len(tag), "bytes in one tag", MaxTagBytes))
	}
	return wrong
}

func (e *Event) checkTime(received Time) error {
	switch {
	case e.PublishAt > received+Time(MaxAhead.Microseconds()):
		return fmt.Errorf("%s is more than %s after the time of receipt", e.PublishAt.Time().Format(time.RFC3339), MaxAhead)
	case e.PublishAt == Undated && e.Verb.MayBeUndated():
		return nil
	case e.PublishAt < earliest:
		return errors.New("is before the year 1700")
	}
	return nil
}

// MayBeUndated reports whether the verb can come from an edge list: it states a relation and makes no feed entry.
func (v Verb) MayBeUndated() bool { return v.Ties() || v.Base() == Like }
