package codecs

import (
	"cmp"
	"fmt"
	"math"
	"strings"
)

// Ref points to a feed entry: a post or a share. Caches and indices hold only refs; what an entry says, and whether it
// still stands, is read from the tables.
type Ref struct {
	At         Time
	ActivityID string
	PostID     string
	Sharer     string // empty for the post itself
}

// Top comes before every entry of a feed.
var Top = Ref{At: math.MaxInt64}

// Ref returns the ref of a post or share.
func (e Event) Ref() Ref {
	ref := Ref{At: e.PublishAt, ActivityID: e.ActivityID, PostID: e.ObjectID}
	if e.Verb != Post {
		ref.Sharer = e.ActorID
	}
	return ref
}

// Compare orders refs as feeds do: the newest first, then the greatest id.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(cmp.Compare(other.At, r.At), strings.Compare(other.ActivityID, r.ActivityID))
}

// Member spells a ref, but for its time, so that members sort as their activity ids do: the id, then NUL before each
// further part.
func (r Ref) Member() string {
	switch {
	case r.Sharer != "":
		return r.ActivityID + "\x00" + r.PostID + "\x00" + r.Sharer
	case r.PostID != r.ActivityID:
		return r.ActivityID + "\x00" + r.PostID
	}
	return r.ActivityID
}

// RefOf undoes [Ref.Member].
func RefOf(at Time, member string) Ref {
	id, rest, _ := strings.Cut(member, "\x00")
	post, sharer, _ := strings.Cut(rest, "\x00")
	return Ref{at, id, cmp.Or(post, id), sharer}
}

// SortKey spells a ref's place so that byte order is feed order.
func (r Ref) SortKey() string {
	key := make([]byte, 0, 9+len(r.ActivityID))
	for shift := 56; shift >= 0; shift -= 8 {
		key = append(key, ^byte((uint64(r.At)^1<<63)>>shift))
	}
	for _, b := range []byte(r.ActivityID) {
		key = append(key, ^b)
	}
	return string(append(key, 0xff)) // An id comes after the longer ones that begin with it.
}

// Chronological spells a time and an id so that byte order is their order.
func Chronological(at Time, id string) string { return fmt.Sprintf("%016x%s", uint64(at)^1<<63, id) }

// Wire implements [Wired].
func (r *Ref) Wire(w *Wire) {
	w.Version(1)
	Int(w, &r.At)
	Text(w, &r.ActivityID)
	Text(w, &r.PostID)
	Text(w, &r.Sharer)
}
