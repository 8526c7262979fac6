package views

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/stores/search"
)

const (
	// RecentPlaces is the length of the list of recent public posts.
	RecentPlaces = 200
	// suggestTimeout bounds what a store that has gone silent can add to a timeline's time.
	suggestTimeout = time.Second
)

// HotRefs returns the global hot list, best first, or nothing on a server without hot lists. Callers share the slice, and must
// not change it.
func (f *Feeds) HotRefs(ctx context.Context) ([]codecs.Ref, error) {
	if f.hot == nil {
		return nil, nil
	}
	return f.hot.Refs(ctx)
}

// Frozen reports whether anti-cheat has frozen a post, or a reviewer has rejected it. Without hot lists, no post is frozen.
func (f *Feeds) Frozen(postID string) (bool, error) {
	if f.hot == nil {
		return false, nil
	}
	return f.hot.Frozen(postID)
}

// RecentRefs returns the newest public posts. Callers share the slice, and must not change it.
func (f *Feeds) RecentRefs(ctx context.Context) ([]codecs.Ref, error) {
	return f.recent.Get(ctx, "", f.Syncs(), func() ([]codecs.Ref, error) {
		return f.index.Find(ctx, search.Query{Allowed: search.Public}, codecs.Top, RecentPlaces)
	})
}

// suggest returns up to n hot or recent posts by others that are not among some entries. A timeline is right without
// them, so a store that fails only makes them fewer.
func (v viewer) suggest(ctx context.Context, entries []Entry, n int) (suggested []Entry) {
	listCtx, cancel := context.WithTimeout(ctx, suggestTimeout)
	defer cancel()
	b := v.newBatch(forEntries, n)
	defer b.release()
	visit := func(_ int, c *candidate) (taken, more bool) {
		same := func(e Entry) bool { return e.ObjectID == c.ref.PostID }
		if !c.visible || c.author.id == v.reader || slices.ContainsFunc(entries, same) || slices.ContainsFunc(suggested, same) {
			return false, true
		}
		if frozen, err := v.feeds.Frozen(c.ref.PostID); frozen || err != nil {
			return false, true
		}
		suggested = append(suggested, Entry{})
		suggested[len(suggested)-1].fill(c)
		return true, len(suggested) < n
	}
	for _, list := range []func(context.Context) ([]codecs.Ref, error){v.feeds.HotRefs, v.feeds.RecentRefs} {
		refs, listErr := list(listCtx)
		err := b.each(ctx, len(refs), func(i int) *codecs.Ref { return &refs[i] }, visit)
		if err := errors.Join(listErr, err); err != nil {
			v.feeds.log.Debug("leaving out suggestions", "error", err)
		}
		if len(suggested) == n {
			break
		}
	}
	return suggested
}
