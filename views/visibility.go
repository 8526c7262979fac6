package views

import (
	"context"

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

func (f *Feeds) viewer(ctx context.Context, reader, opened string) (v viewer, err error) {
	v = viewer{feeds: f, reader: reader, opened: opened}
	if reader != "" {
		v.card, err = f.fetcher.reader(ctx, reader)
	}
	return v, err
}

// stands reports whether a post, comment or share is there for anyone to see.
func (v *viewer) stands(item *posts.Post) bool {
	return item.Stands() && (v.caughtUp || v.feeds.cleared.covers(&item.Event))
}

func (v *viewer) standingOf(p *party) standing {
	return standing{
		self: p.id == v.reader, follows: p.out&follows != 0, blocked: (p.out|p.in)&blocks != 0, muted: p.out&mutes != 0 && p.id != v.opened,
		protected: p.card.protected, silenced: p.card.silenced,
	}
}

// maySee applies the rule to a candidate's post, and then to its share or comment. With followed set, the reader must also be,
// or follow, the account that posted or shared.
func (v *viewer) maySee(c *candidate, followed bool) bool {
	s := v.standingOf(&c.author)
	if !s.maySee(&c.post.Post) {
		return false
	}
	if c.reply != nil {
		readsOwnPost := s.self
		s = v.standingOf(&c.replier)
		s.protected = s.protected && !readsOwnPost
		if !s.maySee(c.reply) || c.blockedBetween() {
			return false
		}
	}
	return !followed || s.self || s.follows
}

// blockedBetween reports whether the author blocks the replier, or the reverse.
func (c *candidate) blockedBetween() bool { return (c.between[0]|c.between[1])&blocks != 0 }

// VisiblePost returns a post, as last edited, if a reader may see it. An empty reader sees only public and unlisted posts. A route
// that an extension adds must pass every post that it shows through this, and must not change its tags or embedding in place.
func (f *Feeds) VisiblePost(reader, postID string) (codecs.Event, bool, error) {
	var post codecs.Event
	visible := false
	err := f.VisiblePosts(context.Background(), reader, []string{postID}, func(_ int, found *codecs.Event) bool {
		post, visible = *found, true
		return false
	})
	return post, visible, err
}

// VisiblePosts is [Feeds.VisiblePost] for many posts, which it fetches in batches. It visits those that the reader may see, in
// order and with their index in ids, until visit returns false. visit must not change the post.
func (f *Feeds) VisiblePosts(ctx context.Context, reader string, ids []string, visit func(i int, post *codecs.Event) (more bool)) error {
	v, err := f.viewer(ctx, reader, "")
	if err != nil {
		return err
	}
	b := v.newBatch(forVisibility, DefaultLimit) // Nothing counts as taken, so each batch is twice the last.
	defer b.release()
	var ref codecs.Ref
	refOf := func(i int) *codecs.Ref {
		ref.PostID = ids[i]
		return &ref
	}
	return b.each(ctx, len(ids), refOf, func(i int, c *candidate) (taken, more bool) {
		return false, !c.visible || visit(i, &c.post.Event)
	})
}
