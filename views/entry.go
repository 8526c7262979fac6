package views

import "github.com/freshetfeed/freshet/codecs"

// Entry is a post or a share in a feed.
type Entry struct {
	codecs.Event
	// Object is the post that a share points to.
	Object *codecs.Event
}

// entry reads what a ref points to, if it still stands and the viewer may see it. With followed set, the reader must
// be, or follow, the account that posted or shared.
func (v viewer) entry(ref codecs.Ref, followed bool) (entry Entry, visible bool, err error) {
	post, exists, err := v.feeds.posts.Find(ref.PostID)
	if !exists {
		return entry, false, err
	}
	s, err := v.standing(post.ActorID)
	if err != nil || !s.maySee(&post) {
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
	return entry, err == nil && current && !s.hidden() && (s.self || s.follows || !followed), err
}

// AppendJSON adds the entry as a JSON object.
func (e *Entry) AppendJSON(b []byte) []byte { return append(e.AppendFields(append(b, '{')), '}') }

// AppendFields adds the members of the entry's JSON object, without the braces, so that more can follow.
func (e *Entry) AppendFields(b []byte) []byte {
	b = e.Event.AppendFields(b)
	if e.Object != nil {
		b = e.Object.AppendJSON(append(b, `,"object":`...))
	}
	return b
}

// MarshalJSON implements json.Marshaler.
func (e Entry) MarshalJSON() ([]byte, error) { return e.AppendJSON(nil), nil }
