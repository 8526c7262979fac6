package repair

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/graph"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/stores/search"
	"github.com/freshetfeed/freshet/views"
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
func (t *Tools) Explain(ctx context.Context, reader, postID string) (e Explanation, _ error) {
	if err := errors.Join(views.CheckID("userId", reader), views.CheckID("objectId", postID)); err != nil {
		return e, err
	}
	post, exists, err := t.posts.Find(postID)
	e.because(!exists, "no post has this id; if it was accepted, it has not got this far")
	if !exists {
		return e, err
	}
	if _, e.Visible, err = t.feeds.VisiblePost(reader, postID); err != nil {
		return e, err
	}
	e.because(!t.feeds.Cleared(&post.Event), "it waits for a block, an edit or the like that was received before it")
	e.because(post.Deleted, "it was deleted")
	e.because(post.Hidden, "a moderator has hidden it")
	e.because(post.Visibility != codecs.Public, "its visibility is %s", post.Visibility)
	if err := t.explainEntry(ctx, &e, reader, post.Ref(), post.ActorID, "wrote it"); err != nil {
		return e, err
	}
	followed, err := graph.Followed(t.ties, reader, nil)
	for _, sharer := range followed {
		var share posts.Post
		if err == nil {
			share, err = t.shares.Get(codecs.Pair(postID, sharer))
		}
		if share.Verb == codecs.Share {
			e.because(share.Deleted, "%q has deleted their share of it", sharer)
			e.because(share.Hidden, "a moderator has hidden the share of it by %q", sharer)
			err = t.explainEntry(ctx, &e, reader, share.Ref(), sharer, "shared it")
		}
	}
	for _, hooks := range t.feeds.RepairHooks() {
		if hooks.Explain != nil && err == nil {
			var reasons []string
			reasons, err = hooks.Explain(ctx, reader, post.Event)
			e.Reasons = append(e.Reasons, reasons...)
		}
	}
	return e, err
}

// explainEntry adds the facts about a post or a share, and about the account that made it.
func (t *Tools) explainEntry(ctx context.Context, e *Explanation, reader string, ref codecs.Ref, account, did string) error {
	status, statusErr := t.statuses.Get(account)
	out, in, tiesErr := t.tiesBetween(reader, account)
	shown, err := t.feeds.InTimeline(ctx, reader, ref)
	if err := errors.Join(statusErr, tiesErr, err); err != nil {
		return err
	}
	self := reader == account
	e.because(self, "the reader %s", did)
	e.because(!self && out.Follow.On, "%q %s, and the reader follows them", account, did)
	e.because(!self && !out.Follow.On, "%q %s, and the reader does not follow them", account, did)
	e.because(status.Silenced(), "%q is suspended or erased", account)
	e.because(status.Protected.On, "%q is protected, so only followers see their posts and shares", account)
	e.because(!self && out.Block.On, "the reader blocks %q", account)
	e.because(!self && in.Block.On && !out.Block.On, "%q blocks the reader", account)
	e.because(!self && out.Mute.On, "the reader mutes %q", account)
	e.InTimeline = e.InTimeline || shown
	if !shown && ref.Sharer != "" {
		post, err := t.posts.Get(ref.PostID)
		out, in, tiesErr := t.tiesBetween(account, post.ActorID)
		e.because(out.Block.On || in.Block.On, "a block stands between %q and the author", account)
		return errors.Join(err, tiesErr)
	} else if !shown {
		return nil
	}
	source, err := t.sourceOf(ctx, reader, account, ref)
	e.because(true, "%s", source)
	return err
}

// tiesBetween returns what one account has done about another, and the reverse.
func (t *Tools) tiesBetween(one, other string) (out, in graph.Tie, _ error) {
	out, outErr := t.ties.Get(codecs.Pair(one, other))
	in, inErr := t.ties.Get(codecs.Pair(other, one))
	return out, in, errors.Join(outErr, inErr)
}

// sourceOf says where a reader's timeline takes an entry from.
func (t *Tools) sourceOf(ctx context.Context, reader, author string, ref codecs.Ref) (string, error) {
	pulled, err := t.isPulled(author, ref)
	if err != nil {
		return "", err
	}
	switch has, should := t.cachedBy(ctx, reader, ref); {
	case has:
		return "it is in the reader's cached timeline", nil
	case should && pulled:
		return "it is pulled from its author's list", nil
	case should:
		return "but the reader's cached timeline lacks it: its push is under way, or freshet verify --repair will mend that", nil
	}
	if indexed, err := t.indexed(ctx, author, ref); err != nil || !indexed {
		return "but the search index lacks it: it is under way, or freshet verify --repair will mend that", err
	}
	return "it is read from the search index, as no cache of the reader's reaches it", nil
}

// cachedBy reports whether a reader has a valid cache that has an entry, and whether it reaches back that far.
func (t *Tools) cachedBy(ctx context.Context, reader string, ref codecs.Ref) (has, reaches bool) {
	token, _ := t.feeds.CacheToken(ctx, reader)
	cached, _, _ := t.cache.Read(ctx, reader, token, justBefore(ref), 1) // Without them, reads use the index.
	return slices.Contains(cached.Refs, ref), cached.Whole || len(cached.Refs) > 0
}

func justBefore(ref codecs.Ref) codecs.Ref {
	return codecs.Ref{At: ref.At, ActivityID: ref.ActivityID + "\x01"}
}

func (t *Tools) indexed(ctx context.Context, author string, ref codecs.Ref) (bool, error) {
	found, err := t.index.Find(ctx, search.Query{Actors: []string{author}}, justBefore(ref), 1)
	return slices.Contains(found, ref), err
}
