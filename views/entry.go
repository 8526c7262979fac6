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

// entry reads what a ref points to, if it still stands and the viewer may see it. With followed set, the reader must
// be, or follow, the account that posted or shared.
func (v viewer) entry(ref codecs.Ref, followed bool) (entry Entry, visible bool, err error) {
	visible, err = v.read(&entry, ref, followed)
	return entry, visible, err
}

// read is [viewer.entry] into a zero entry, which it leaves so unless it reports true.
func (v viewer) read(entry *Entry, ref codecs.Ref, followed bool) (bool, error) {
	post, s, err := v.post(ref.PostID)
	if post == nil {
		return false, err
	}
	shown := &post.Event
	if ref.Sharer != "" {
		share, err := v.feeds.shares.Get(codecs.Pair(ref.PostID, ref.Sharer))
		if err != nil {
			return false, err
		}
		var seen bool
		if seen, s, err = v.seesReply(&share, post.ActorID); !seen {
			return false, err
		}
		shown = &share.Event
	}
	// Another id here is a later share, or the post that claimed the id first.
	current := shown.ActivityID == ref.ActivityID && shown.PublishAt == ref.At
	if !current || followed && !s.self && !s.follows {
		return false, nil
	}
	liked, shared, err := v.engagement(post)
	if err != nil {
		return false, err
	}
	if entry.Event, entry.Totals, entry.Liked, entry.Shared, entry.asRead = *shown, post.totals, liked, shared, post.json; ref.Sharer != "" {
		entry.Object = new(post.Event)
	}
	return true, nil
}

// AppendJSON adds the entry as a JSON object.
func (e *Entry) AppendJSON(b []byte) []byte { return append(e.AppendFields(append(b, '{')), '}') }

// AppendFields adds the members of the entry's JSON object, without the braces, so that more can follow.
func (e *Entry) AppendFields(b []byte) []byte {
	if b = e.Event.AppendFields(b); e.Verb == codecs.Comment {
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
