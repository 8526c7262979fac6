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
}

// entry reads what a ref points to, if it still stands and the viewer may see it. With followed set, the reader must
// be, or follow, the account that posted or shared.
func (v viewer) entry(ref codecs.Ref, followed bool) (entry Entry, visible bool, err error) {
	post, err := v.feeds.posts.Get(ref.PostID)
	s, visible, err := v.sees(&post, err)
	if !visible {
		return entry, false, err
	}
	entry.Event = post.Event
	if ref.Sharer != "" {
		entry.Object = new(post.Event)
		if entry.Event, err = v.feeds.shares.Get(codecs.Pair(ref.PostID, ref.Sharer)); err == nil {
			s, err = v.standing(ref.Sharer)
		}
	}
	// Another id here is a later share or unshare, or the post that claimed the id first.
	current := entry.ActivityID == ref.ActivityID && entry.PublishAt == ref.At
	if err != nil || !current || s.hidden() || followed && !s.self && !s.follows {
		return Entry{}, false, err
	}
	err = v.engage(&entry, ref.PostID)
	return entry, err == nil, err
}

// engage adds a post's totals, and the reader's part in them.
func (v viewer) engage(entry *Entry, post string) (err error) {
	if entry.Totals, err = v.feeds.totals.Get(post); err != nil || v.reader == "" || entry.Totals.Like+entry.Totals.Share == 0 {
		return err
	}
	key := codecs.Pair(post, v.reader)
	like, err := v.feeds.likes.Get(key)
	if entry.Liked = like.On; err == nil && entry.Totals.Share > 0 {
		var share codecs.Event
		share, err = v.feeds.shares.Get(key)
		entry.Shared = share.Verb == codecs.Share
	}
	return err
}

// AppendJSON adds the entry as a JSON object.
func (e *Entry) AppendJSON(b []byte) []byte { return append(e.AppendFields(append(b, '{')), '}') }

// AppendFields adds the members of the entry's JSON object, without the braces, so that more can follow.
func (e *Entry) AppendFields(b []byte) []byte {
	if b = e.Event.AppendFields(b); e.Verb == codecs.Comment {
		return b
	}
	if e.Object != nil {
		b = append(e.appendEngagement(e.Object.AppendFields(append(b, `,"object":{`...))), '}')
	}
	return e.appendEngagement(b)
}

func (e *Entry) appendEngagement(b []byte) []byte {
	b = strconv.AppendInt(append(b, `,"totals":{"like":`...), int64(e.Totals.Like), 10)
	b = strconv.AppendInt(append(b, `,"comment":`...), int64(e.Totals.Comment), 10)
	b = strconv.AppendInt(append(b, `,"share":`...), int64(e.Totals.Share), 10)
	b = strconv.AppendBool(append(b, `},"viewer":{"liked":`...), e.Liked)
	return append(strconv.AppendBool(append(b, `,"shared":`...), e.Shared), '}')
}

// MarshalJSON implements json.Marshaler.
func (e Entry) MarshalJSON() ([]byte, error) { return e.AppendJSON(nil), nil }
