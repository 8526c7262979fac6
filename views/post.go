package views

import (
	"cmp"
	"context"
	"errors"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/totals"
)

// ErrNotFound is the answer both for what is not there and for what the reader may not see.
var ErrNotFound = errors.New("there is no such post or account, or the reader may not see it")

// open returns a reader who has asked for a post, and the post as a visible candidate.
func (f *Feeds) open(ctx context.Context, postID, reader string) (viewer, candidate, error) {
	if err := cmp.Or(CheckID("the post's id", postID), checkOptionalID("userId", reader)); err != nil {
		return viewer{}, candidate{}, err
	}
	var post *postCard
	if err := f.fetcher.posts(ctx, []lookup[string, *postCard]{{postID, &post}}); err != nil {
		return viewer{}, candidate{}, err
	}
	v, err := f.viewer(ctx, reader, post.ActorID)
	if err != nil {
		return viewer{}, candidate{}, err
	}
	c, err := v.decideOne(ctx, forEntries, candidate{ref: post.Ref(), post: post})
	if err == nil && !c.visible {
		err = ErrNotFound
	}
	return v, c, err
}

// Post returns one post as a reader, who may be empty, sees it.
func (f *Feeds) Post(postID, reader string) (entry Entry, _ error) {
	_, c, err := f.open(context.Background(), postID, reader)
	if err == nil {
		entry.fill(&c)
	}
	return entry, err
}

// Comments returns a page of a post's comments, oldest first.
func (f *Feeds) Comments(postID string, q Query) (page Page, _ error) {
	ctx := context.Background()
	v, opened, err := f.open(ctx, postID, q.Reader)
	if err != nil {
		return Page{}, err
	}
	page.Entries, page.Cursor, err = list[Entry]{
		name:  codecs.Pair("comments", postID),
		place: func(e *Entry) codecs.Ref { return e.Ref() },
		scan: func(after *codecs.Ref, offer func(id string) bool) error {
			var from string
			if after != nil {
				from = totals.ThreadKey(postID, *after) + "\x00"
			}
			return f.threads.Scan(codecs.Pair(postID, ""), from, func(_, id string) bool { return offer(id) })
		},
		appendVisible: func(entries []Entry, b *batch, ids []string) ([]Entry, error) {
			for i := range b.reset(len(ids)) {
				b.candidates[i].post, b.candidates[i].comment = opened.post, ids[i]
			}
			err := b.decide(ctx)
			for i := range b.candidates {
				if c := &b.candidates[i]; c.visible {
					entries = append(entries, Entry{Event: c.reply.Event})
				}
			}
			return entries, err
		},
	}.page(v, q)
	return page, err
}
