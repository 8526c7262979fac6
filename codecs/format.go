package codecs

import (
	"crypto/sha256"
	"encoding/base64"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// AppendJSON adds the event as a JSON object that [ParseEvent] reads back.
func (e *Event) AppendJSON(b []byte) []byte { return append(e.AppendFields(append(b, '{')), '}') }

// AppendFields adds the members of the event's JSON object, without the braces, so that more can follow.
func (e *Event) AppendFields(b []byte) []byte {
	text := func(name, value string, present bool) {
		if present {
			b, _ = jsontext.AppendQuote(append(b, name...), value)
		}
	}
	text(`"activityId":`, e.ActivityID, e.ActivityID != "")
	if e.ActivityID != "" {
		b = append(b, ',')
	}
	text(`"actorId":`, e.ActorID, true)
	text(`,"verb":`, string(e.Verb), true)
	text(`,"objectId":`, e.ObjectID, e.ObjectID != "")
	text(`,"objectType":`, string(e.ObjectType), e.ObjectType != "")
	text(`,"targetId":`, e.TargetID, e.TargetID != "")
	if e.Given&HasPublishAt != 0 || e.ReceivedAt != 0 {
		b = append(e.PublishAt.Time().AppendFormat(append(b, `,"publishAt":"`...), time.RFC3339Nano), '"')
	}
	text(`,"visibility":`, e.Visibility.String(), e.Given&HasVisibility != 0 || e.Verb == Post)
	text(`,"content":`, e.Content, e.Given&HasContent != 0 || e.Content != "")
	if e.Given&HasTags != 0 || len(e.Tags) > 0 {
		b = appendList(append(b, `,"tags":`...), e.Tags, func(b []byte, tag string) []byte {
			b, _ = jsontext.AppendQuote(b, tag)
			return b
		})
	}
	text(`,"scope":`, e.Scope, e.Scope != "")
	if e.Meta != "" {
		b = append(append(b, `,"meta":`...), e.Meta...)
	}
	if len(e.Embedding) > 0 {
		b = appendList(append(b, `,"embedding":`...), e.Embedding, func(b []byte, n float64) []byte {
			return strconv.AppendFloat(b, n, 'g', -1, 64)
		})
	}
	return b
}

// MarshalJSON implements json.Marshaler.
func (e Event) MarshalJSON() ([]byte, error) { return e.AppendJSON(nil), nil }

func appendList[T any](b []byte, list []T, item func([]byte, T) []byte) []byte {
	b = append(b, '[')
	for i, v := range list {
		if i > 0 {
			b = append(b, ',')
		}
		b = item(b, v)
	}
	return append(b, ']')
}

// DeriveID makes an id from the event's content and a salt. The ids are stored, so the recipe is fixed: 120 bits of
// the SHA-256 of the salt and the event's JSON.
func (e *Event) DeriveID(salt string) string {
	plain := *e
	plain.ReceivedAt = 0
	sum := sha256.Sum256(plain.AppendJSON(append(make([]byte, 0, 256), salt...)))
	return base64.RawURLEncoding.EncodeToString(sum[:15])
}
