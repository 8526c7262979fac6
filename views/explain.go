package views

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/stores/search"
)

// Explanation says why a post is or is not in a reader's timeline.
type Explanation struct {
	Visible    bool     `json:"visible"`
	InTimeline bool     `json:"inTimeline"`
	Reasons    []string `json:"reasons"`
}

func (e *Explanation) because(holds bool, format string, args ...any) {
	if holds {
		e.Reasons = append(e.Reasons, fmt.Sprintf(format, args...))
	}
}

// Explain takes its verdicts from the code that serves pages, and adds the facts behind them.
func (f *Feeds) Explain(ctx context.Context, reader, postID string) (e Explanation, _ error) {
	if err := errors.Join(checkID("userId", reader), checkID("objectId", postID)); err != nil {
		return e, err
	}
	v, err := f.viewer(reader, "")
	if err != nil {
		return e, err
	}
	post, exists, err := f.posts.Find(postID)
	if e.because(!exists, "no post has this id; if it was accepted, it has not got this far"); !exists {
		return e, err
	}
	if _, e.Visible, err = f.VisiblePost(reader, postID); err != nil {
		return e, err
	}
	e.because(!f.cleared.covers(&post.Event), "it waits for a block, an edit or the like that was received before it")
	e.because(post.Deleted, "it was deleted")
	e.because(post.Hidden, "a moderator has hidden it")
	e.because(post.Visibility != codecs.Public, "its visibility is %s", post.Visibility)
	if err := v.explainEntry(ctx, &e, post.Ref(), post.ActorID, "wrote it"); err != nil {
		return e, err
	}
	followed, err := f.followed(reader, anyTie)
	for _, sharer := range followed {
		var share posts.Post
		if err == nil {
			share, err = f.shares.Get(codecs.Pair(postID, sharer))
		}
		if share.Verb == codecs.Share {
			e.because(share.Deleted, "%q has deleted their share of it", sharer)
			e.because(share.Hidden, "a moderator has hidden the share of it by %q", sharer)
			err = v.explainEntry(ctx, &e, share.Ref(), sharer, "shared it")
		}
	}
	if err != nil {
		return e, err
	}
	return e, f.explainRank(ctx, &e, &post)
}

func (v viewer) explainEntry(ctx context.Context, e *Explanation, ref codecs.Ref, account, did string) error {
	s, err := v.standing(account)
	out, outErr := v.feeds.ties.Get(codecs.Pair(v.reader, account))
	_, shown, entryErr := v.entry(ref, true)
	if err := errors.Join(err, outErr, entryErr); err != nil {
		return err
	}
	e.because(s.self, "the reader %s", did)
	e.because(!s.self && s.follows, "%q %s, and the reader follows them", account, did)
	e.because(!s.self && !s.follows, "%q %s, and the reader does not follow them", account, did)
	e.because(s.silenced, "%q is suspended or erased", account)
	e.because(s.protected, "%q is protected, so only followers see their posts and shares", account)
	e.because(s.blocked && out.Block.On, "the reader blocks %q", account)
	e.because(s.blocked && !out.Block.On, "%q blocks the reader", account)
	e.because(s.muted, "the reader mutes %q", account)
	e.InTimeline = e.InTimeline || shown
	if !shown && ref.Sharer != "" {
		post, err := v.feeds.posts.Get(ref.PostID)
		blocked, blockErr := v.feeds.blocked(account, post.ActorID)
		e.because(blocked, "a block stands between %q and the author", account)
		return errors.Join(err, blockErr)
	} else if !shown {
		return nil
	}
	source, err := v.feeds.sourceOf(ctx, v.reader, account, ref)
	e.because(true, "%s", source)
	return err
}

// sourceOf says where a reader's timeline takes an entry from.
func (f *Feeds) sourceOf(ctx context.Context, reader, author string, ref codecs.Ref) (string, error) {
	pulled, err := f.isPulled(author, ref)
	if err != nil {
		return "", err
	}
	switch has, should := f.cachedBy(ctx, reader, ref); {
	case has:
		return "it is in the reader's cached timeline", nil
	case should && pulled:
		return "it is pulled from its author's list", nil
	case should:
		return "but the reader's cached timeline lacks it: its push is under way, or freshet verify --repair will mend that", nil
	}
	if indexed, err := f.indexed(ctx, author, ref); err != nil || !indexed {
		return "but the search index lacks it: it is under way, or freshet verify --repair will mend that", err
	}
	return "it is read from the search index, as no cache of the reader's reaches it", nil
}

// cachedBy reports whether a reader has a valid cache that has an entry, and whether it reaches back that far.
func (f *Feeds) cachedBy(ctx context.Context, reader string, ref codecs.Ref) (has, reaches bool) {
	state, _ := f.readerState(reader)
	cached, _, _ := f.cache.Read(ctx, reader, state.token, justBefore(ref), 1) // Without them, reads use the index.
	return slices.Contains(cached.Refs, ref), cached.Whole || len(cached.Refs) > 0
}

func justBefore(ref codecs.Ref) codecs.Ref {
	return codecs.Ref{At: ref.At, ActivityID: ref.ActivityID + "\x01"}
}

func (f *Feeds) indexed(ctx context.Context, author string, ref codecs.Ref) (bool, error) {
	found, err := f.index.Find(ctx, search.Query{Actors: []string{author}}, justBefore(ref), 1)
	return slices.Contains(found, ref), err
}

func (f *Feeds) explainRank(ctx context.Context, e *Explanation, post *posts.Post) error {
	frozen, err := f.Frozen(post.ObjectID)
	hot, hotErr := f.HotRefs(ctx)
	place := slices.Index(hot, post.Ref())
	e.because(frozen, "anti-cheat or a reviewer keeps it out of hot lists")
	e.because(place >= 0, "it has place %d in the global hot list", place+1)
	return errors.Join(err, hotErr)
}
