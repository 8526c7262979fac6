package views

import (
	"context"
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
	return f.recent.Get(ctx, struct{}{}, f.Syncs(), func() ([]codecs.Ref, error) {
		return f.index.Find(ctx, search.Query{Allowed: search.Public}, codecs.Top, RecentPlaces)
	})
}

// suggest returns up to n hot or recent posts by others that are not among some entries. A timeline is right without
// them, so a store that fails only makes them fewer.
func (f *Feeds) suggest(ctx context.Context, reader string, entries []Entry, n int) (suggested []Entry) {
	ctx, cancel := context.WithTimeout(ctx, suggestTimeout)
	defer cancel()
	v, err := f.viewer(reader, "")
	if err != nil {
		return nil
	}
	for _, source := range []func(context.Context) ([]codecs.Ref, error){f.HotRefs, f.RecentRefs} {
		refs, err := source(ctx)
		if err != nil {
			f.log.Debug("leaving out suggestions", "error", err)
		}
		for _, ref := range refs {
			same := func(e Entry) bool { return e.ObjectID == ref.PostID }
			if slices.ContainsFunc(entries, same) || slices.ContainsFunc(suggested, same) {
				continue
			}
			entry, visible, _ := v.entry(ref, false)
			if frozen, err := f.Frozen(ref.PostID); !visible || frozen || err != nil || entry.ActorID == reader {
				continue
			}
			if suggested = append(suggested, entry); len(suggested) == n {
				return suggested
			}
		}
	}
	return suggested
}
