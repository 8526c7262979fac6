package views

import (
	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/stores/search"
)

// standing is all that matters about an account, for one reader.
type standing struct{ self, follows, blocked, muted, protected, silenced bool }

func (s standing) hidden() bool { return s.blocked || s.muted || s.silenced }

// maySee is the visibility rule, for a post, comment or share by that account. Every surface goes through it.
func (s standing) maySee(item *posts.Post) bool {
	switch {
	case !item.Stands() || s.hidden():
		return false
	case item.Visibility == codecs.Private:
		return s.self
	case item.Visibility == codecs.Followers || s.protected && item.Verb != codecs.Comment:
		return s.self || s.follows
	}
	return true
}

// barred returns the audiences in which [standing.maySee] refuses all of the account's documents. It only spares work.
func (s standing) barred() search.Audience {
	switch {
	case s.hidden():
		return search.AllAudiences
	case s.self:
		return search.Hidden
	case s.follows:
		return search.Hidden | search.Private
	case s.protected: // The author of a post sees its shares.
		return search.AllAudiences &^ search.Shared
	}
	return search.Hidden | search.Private | search.Followers
}

// viewer is a reader, or nobody, looking at one surface.
type viewer struct {
	feeds  *Feeds
	reader string
	opened string      // an account whose mute does not count, because the reader asked for it
	card   *readerCard // nil for nobody
	// discovering is set on a surface that leaves out unlisted posts.
	discovering bool
	// caughtUp is set if the caller has waited for the views itself, and so needs no [clearance].
	caughtUp bool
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

// blocked reports whether either of two accounts blocks the other.
func (f *Feeds) blocked(one, other string) (bool, error) {
	for _, pair := range [2][2]string{{one, other}, {other, one}} {
		account, err := f.cards.accounts.get(pair[0])
		if err != nil {
			return false, err
		}
		if !account.blocker {
			continue
		}
		if tie, err := f.ties.Get(codecs.Pair(pair[0], pair[1])); tie.Block.On || err != nil {
			return tie.Block.On, err
		}
	}
	return false, nil
}

func (v viewer) cleared(item *posts.Post) bool {
	return v.caughtUp || v.feeds.cleared.covers(&item.Event)
}

// seesReply applies the rule to a comment or a share under a post that the viewer may see, and returns its actor's
// standing. The reply may be the zero one.
func (v viewer) seesReply(reply *posts.Post, postAuthor string) (bool, standing, error) {
	if !reply.Stands() || !v.cleared(reply) {
		return false, standing{}, nil
	}
	s, err := v.standing(reply.ActorID)
	s.protected = s.protected && v.reader != postAuthor
	if err != nil || !s.maySee(reply) {
		return false, s, err
	}
	blocked, err := v.feeds.blocked(reply.ActorID, postAuthor)
	return err == nil && !blocked, s, err
}

// post returns a post and its author's standing if the viewer may see it, and otherwise nil.
func (v viewer) post(id string) (*postCard, standing, error) {
	c, err := v.feeds.cards.posts.get(id)
	if err != nil || !c.Stands() || !v.cleared(&c.Post) || v.discovering && c.Visibility == codecs.Unlisted {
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

// VisiblePost returns a post, as last edited, if a reader may see it. An empty reader sees only public and unlisted posts. A route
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
