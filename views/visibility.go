package views

import (
	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/posts"
)

// standing is all that matters about an account, for one reader.
type standing struct{ self, follows, blocked, muted, protected, silenced bool }

func (s standing) hidden() bool { return s.blocked || s.muted || s.silenced }

// maySee is the visibility rule, for a post or comment by that account. Every surface goes through it.
func (s standing) maySee(post *posts.Post) bool {
	switch {
	case !post.Stands() || s.hidden():
		return false
	case post.Visibility == codecs.Private:
		return s.self
	case post.Visibility == codecs.Followers || s.protected && post.Verb == codecs.Post:
		return s.self || s.follows
	}
	return true
}

// viewer is a reader, or nobody, looking at one surface.
type viewer struct {
	feeds  *Feeds
	reader string
	opened string // an account whose mute does not count, because the reader asked for it
}

func (v viewer) standing(other string) (standing, error) {
	status, err := v.feeds.statuses.Get(other)
	s := standing{self: v.reader == other, protected: status.Protected.On, silenced: status.Silenced()}
	if err != nil || v.reader == "" || s.self {
		return s, err
	}
	out, err := v.feeds.ties.Get(codecs.Pair(v.reader, other))
	if err != nil {
		return s, err
	}
	in, err := v.feeds.ties.Get(codecs.Pair(other, v.reader))
	s.follows, s.blocked, s.muted = out.Follow.On, out.Block.On || in.Block.On, out.Mute.On && other != v.opened
	return s, err
}

// sees applies the rule to a post or comment, which may be the zero one of a lookup that found nothing or failed.
func (v viewer) sees(post *posts.Post, err error) (standing, bool, error) {
	if err != nil || !post.Stands() {
		return standing{}, false, err
	}
	s, err := v.standing(post.ActorID)
	return s, err == nil && s.maySee(post), err
}

// VisiblePost returns a post, as last edited, if a reader may see it. An empty reader sees only public posts. A route
// that an extension adds must pass every post that it shows through this.
func (f *Feeds) VisiblePost(reader, postID string) (codecs.Event, bool, error) {
	post, err := f.posts.Get(postID)
	if _, visible, err := (viewer{feeds: f, reader: reader}).sees(&post, err); !visible {
		return codecs.Event{}, false, err
	}
	return post.Event, true, nil
}

// PublicActivity reports whether a stranger may be told of an event now: its actor is in good standing and not
// protected, and what it creates or names is there for anyone to see.
func (f *Feeds) PublicActivity(e codecs.Event) (bool, error) {
	stranger := viewer{feeds: f}
	open := func(account string) (bool, error) {
		s, err := stranger.standing(account)
		return err == nil && !s.protected && !s.silenced, err
	}
	if ok, err := open(e.ActorID); !ok || e.Verb.Custom() {
		return ok, err
	}
	if e.Verb.AboutAccount() {
		return open(e.ObjectID)
	}
	postID := e.ObjectID
	post, isPost, err := f.posts.Find(postID)
	if e.Verb == codecs.Comment || e.Verb == codecs.Edit && err == nil && (!isPost || post.ActorID != e.ActorID) {
		comment, err := f.comments.Get(e.ItemID())
		if _, visible, err := stranger.sees(&comment, err); !visible || comment.ActorID != e.ActorID {
			return false, err
		}
		postID = comment.ObjectID
	}
	if err != nil {
		return false, err
	}
	shown, visible, err := f.VisiblePost("", postID)
	return visible && (e.Verb != codecs.Post || shown.ActivityID == e.ActivityID), err
}
