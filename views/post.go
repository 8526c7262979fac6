package views

import (
	"cmp"
	"errors"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/totals"
)

// ErrNotFound is the answer both for what is not there and for what the reader may not see.
var ErrNotFound = errors.New("there is no such post or account, or the reader may not see it")

// open returns a reader who has asked for a post, and its entry.
func (f *Feeds) open(postID, reader string) (viewer, Entry, error) {
	if err := cmp.Or(CheckID("the post's id", postID), checkOptionalID("userId", reader)); err != nil {
		return viewer{}, Entry{}, err
	}
	post, err := f.posts.Get(postID)
	if err != nil {
		return viewer{}, Entry{}, err
	}
	v, err := f.viewer(reader, post.ActorID)
	if err != nil {
		return viewer{}, Entry{}, err
	}
	entry, visible, err := v.entry(codecs.Ref{At: post.PublishAt, ActivityID: post.ActivityID, PostID: postID}, false)
	if err == nil && !visible {
		err = ErrNotFound
	}
	return v, entry, err
}

// Post returns one post as a reader, who may be empty, sees it.
func (f *Feeds) Post(postID, reader string) (Entry, error) {
	_, entry, err := f.open(postID, reader)
	return entry, err
}

// Comments returns a page of a post's comments, oldest first.
func (f *Feeds) Comments(postID string, q Query) (Page, error) {
	v, post, err := f.open(postID, q.Reader)
	if err != nil {
		return Page{}, err
	}
	var page Page
	page.Entries, page.Cursor, err = listed(f, codecs.Pair("comments", postID), q, func(e *Entry) codecs.Ref { return e.Ref() }, func(after *codecs.Ref, add func(Entry) bool) error {
		var from string
		if after != nil {
			from = totals.ThreadKey(postID, *after) + "\x00"
		}
		var failed error
		err := f.threads.Scan(codecs.Pair(postID, ""), from, func(_, id string) bool {
			comment, err := f.comments.Get(id)
			visible := false
			if err == nil {
				visible, _, err = v.seesReply(&comment, post.ActorID)
			}
			failed = err
			return err == nil && (!visible || add(Entry{Event: comment.Event}))
		})
		return errors.Join(err, failed)
	})
	return page, err
}

// listed pages through a list that a view holds in order. scan gives add the items after a place, or from the start if
// that is nil, until add returns false.
func listed[T any](f *Feeds, list string, q Query, place func(*T) codecs.Ref, scan func(after *codecs.Ref, add func(T) bool) error) (items []T, cursor string, err error) {
	limit, err := q.size()
	if err != nil {
		return nil, "", err
	}
	scope := codecs.Pair(list, q.Reader)
	var after *codecs.Ref
	if q.Cursor != "" {
		after = new(codecs.Ref)
		if *after, err = f.cursors.open(scope, q.Cursor, time.Now()); err != nil {
			return nil, "", err
		}
	}
	err = scan(after, func(item T) bool {
		if len(items) == limit {
			cursor = f.cursors.sign(scope, place(&items[limit-1]), time.Now())
			return false
		}
		items = append(items, item)
		return true
	})
	return items, cursor, err
}
