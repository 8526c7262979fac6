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
