package views

import (
	"strconv"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/totals"
)

// Entry is a post or a share in a feed, or a comment.
type Entry struct {
	codecs.Event
	// Object is the post that a share points to.
	Object *codecs.Event
	// Totals, Liked and Shared are about the post, for a share too. A comment has none.
	Totals        totals.Totals
	Liked, Shared bool

	asRead []byte // the post's card's JSON
}

// fill makes the entry of a visible post or share.
func (e *Entry) fill(c *candidate) {
	shown := &c.post.Event
	e.Object = nil
	if c.reply != nil {
		shown, e.Object = &c.reply.Event, new(c.post.Event)
	}
	e.Event = *shown // In a statement of its own, it is copied only once.
	e.Totals, e.asRead = c.post.totals, c.post.json
	e.Liked, e.Shared = c.reaction&liked != 0, c.reaction&shared != 0
}

// AppendJSON adds the entry as a JSON object.
func (e *Entry) AppendJSON(b []byte) []byte { return append(e.AppendFields(append(b, '{')), '}') }

// AppendFields adds the members of the entry's JSON object, without the braces, so that more can follow.
func (e *Entry) AppendFields(b []byte) []byte {
	b = e.Event.AppendFields(b)
	if e.Verb == codecs.Comment {
		return b
	}
	if e.Object != nil {
		b = append(e.appendViewer(appendTotals(e.Object.AppendFields(append(b, `,"object":{`...)), e.Totals)), '}')
	}
	return e.appendViewer(appendTotals(b, e.Totals))
}

// AppendAsRead is a quicker [Entry.AppendFields] for an entry that has not been changed since it was read.
func (e *Entry) AppendAsRead(b []byte) []byte {
	if e.asRead == nil || e.Object != nil {
		return e.AppendFields(b)
	}
	return e.appendViewer(append(b, e.asRead...))
}

func appendTotals(b []byte, t totals.Totals) []byte {
	b = strconv.AppendInt(append(b, `,"totals":{"like":`...), int64(t.Like), 10)
	b = strconv.AppendInt(append(b, `,"comment":`...), int64(t.Comment), 10)
	return append(strconv.AppendInt(append(b, `,"share":`...), int64(t.Share), 10), '}')
}

func (e *Entry) appendViewer(b []byte) []byte {
	b = strconv.AppendBool(append(b, `,"viewer":{"liked":`...), e.Liked)
	return append(strconv.AppendBool(append(b, `,"shared":`...), e.Shared), '}')
}

// MarshalJSON implements json.Marshaler.
func (e Entry) MarshalJSON() ([]byte, error) { return e.AppendJSON(nil), nil }
