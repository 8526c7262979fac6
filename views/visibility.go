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
	opened string      // an account whose mute does not count, because the reader asked for it
	card   *readerCard // nil for nobody
}

func (f *Feeds) viewer(reader, opened string) (v viewer, err error) {
	if v = (viewer{feeds: f, reader: reader, opened: opened}); reader != "" {
		v.card, err = f.cards.readers.get(reader)
	}
	return v, err
}

func (v viewer) standing(other string) (standing, error) {
	account, err := v.feeds.cards.accounts.get(other)
	if err != nil {
		return standing{}, err
	}
	return v.standingOf(other, account)
}

func (v viewer) standingOf(other string, account *accountCard) (standing, error) {
	s := standing{self: v.reader == other, protected: account.protected, silenced: account.silenced}
	if v.reader == "" || s.self {
		return s, nil
	}
	tie, err := v.tie(other, account.hash)
	s.follows, s.blocked, s.muted = tie&follows != 0, tie&blocks != 0, tie&mutes != 0 && other != v.opened
	if err != nil || !account.blocker {
		return s, err
	}
	theirs, err := v.feeds.ties.Get(codecs.Pair(other, v.reader))
	s.blocked = s.blocked || theirs.Block.On
	return s, err
}

// sees applies the rule to a comment, which may be the zero one of a lookup that found nothing or failed.
func (v viewer) sees(comment *posts.Post, err error) (bool, error) {
	if err != nil || !comment.Stands() {
		return false, err
	}
	s, err := v.standing(comment.ActorID)
	return err == nil && s.maySee(comment), err
}

// post returns a post and its author's standing if the viewer may see it, and otherwise nil.
func (v viewer) post(id string) (*postCard, standing, error) {
	c, err := v.feeds.cards.posts.get(id)
	if err != nil || !c.Stands() {
		return nil, standing{}, err
	}
	author, err := v.feeds.authorOf(c)
	if err != nil {
		return nil, standing{}, err
	}
	s, err := v.standingOf(c.ActorID, author)
	if err != nil || !s.maySee(&c.Post) {
		return nil, s, err
	}
	return c, s, nil
}

// VisiblePost returns a post, as last edited, if a reader may see it. An empty reader sees only public posts. A route
// that an extension adds must pass every post that it shows through this, and must not change its tags or embedding in place.
func (f *Feeds) VisiblePost(reader, postID string) (codecs.Event, bool, error) {
	v, err := f.viewer(reader, "")
	if err != nil {
		return codecs.Event{}, false, err
	}
	c, _, err := v.post(postID)
	if c == nil {
		return codecs.Event{}, false, err
	}
	return c.Event, true, nil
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
		if visible, err := stranger.sees(&comment, err); !visible || comment.ActorID != e.ActorID {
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
