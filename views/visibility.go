package views

import (
	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/posts"
)

// standing is all that matters between a reader and another account.
type standing struct{ self, follows, blocked, muted bool }

func (s standing) hidden() bool { return s.blocked || s.muted }

// maySee is the visibility rule. Every surface goes through it.
func (s standing) maySee(post *posts.Post) bool {
	switch {
	case post.Deleted || s.hidden():
		return false
	case post.Visibility == codecs.Followers:
		return s.self || s.follows
	}
	return s.self || post.Visibility == codecs.Public
}

// viewer is a reader, or nobody, looking at one surface.
type viewer struct {
	feeds  *Feeds
	reader string
	opened string // an account whose mute does not count, because the reader asked for it
}

func (v viewer) standing(other string) (standing, error) {
	if v.reader == "" || v.reader == other {
		return standing{self: v.reader == other}, nil
	}
	out, err := v.feeds.ties.Get(codecs.Pair(v.reader, other))
	if err != nil {
		return standing{}, err
	}
	in, err := v.feeds.ties.Get(codecs.Pair(other, v.reader))
	return standing{follows: out.Follow.On, blocked: out.Block.On || in.Block.On, muted: out.Mute.On && other != v.opened}, err
}

// VisiblePost returns a post, as last edited, if a reader may see it. An empty reader sees only public posts. A route
// that an extension adds must pass every post that it shows through this.
func (f *Feeds) VisiblePost(reader, postID string) (post codecs.Event, visible bool, err error) {
	found, exists, err := f.posts.Find(postID)
	if !exists {
		return post, false, err
	}
	s, err := viewer{feeds: f, reader: reader}.standing(found.ActorID)
	if err != nil || !s.maySee(&found) {
		return post, false, err
	}
	return found.Event, true, nil
}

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
