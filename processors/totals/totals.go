// Package totals owns each post's lifetime counts, its likes, and the order of its comments.
package totals

import (
	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/topology"
)

var (
	// ByPost holds each post's totals.
	ByPost = topology.NewTable("totals", codecs.Binary[Totals]())
	// Likes holds each like or unlike under Pair(post, account).
	Likes = topology.NewTable("likes", codecs.Binary[codecs.Switch]())
	// Threads holds the id of each standing comment under its [ThreadKey].
	Threads = topology.NewTable("threads", topology.String)
)

// Totals counts a post's standing likes, comments and shares, the author's own among them.
type Totals struct{ Like, Comment, Share int }

// Wire implements [codecs.Wired].
func (t *Totals) Wire(w *codecs.Wire) {
	w.Version(1)
	codecs.Int(w, &t.Like)
	codecs.Int(w, &t.Comment)
	codecs.Int(w, &t.Share)
}

// ThreadKey sorts a post's comments oldest first.
func ThreadKey(post string, comment codecs.Ref) string {
	return codecs.Pair(post, codecs.Chronological(comment.At, comment.ActivityID))
}

// Group returns the processor.
func Group() topology.Group {
	return topology.Processor("totals", topology.Relaxed(),
		topology.Persist(ByPost), topology.Persist(Likes), topology.Persist(Threads),
		topology.Input(ingest.ByPost, func(ctx *topology.Context, post string, e codecs.Event) error {
			if e.Verb.Base() != codecs.Like {
				return nil
			}
			key := codecs.Pair(post, e.ActorID)
			old := Likes.Get(ctx, key)
			like := old.With(e)
			Likes.Set(ctx, key, like)
			if like.On != old.On {
				count(ctx, post, codecs.Like, like.On)
			}
			return nil
		}),
		topology.Input(posts.Replies, func(ctx *topology.Context, post string, reply posts.Reply) error {
			count(ctx, post, reply.Verb, reply.Stands)
			if reply.Verb != codecs.Comment {
				return nil
			}
			if key := ThreadKey(post, reply.Ref); reply.Stands {
				Threads.Set(ctx, key, reply.Ref.ActivityID)
			} else {
				Threads.Delete(ctx, key)
			}
			return nil
		}),
	)
}

func count(ctx *topology.Context, post string, verb codecs.Verb, began bool) {
	totals, change := ByPost.Get(ctx, post), -1
	if began {
		change = 1
	}
	switch verb {
	case codecs.Like:
		totals.Like += change
	case codecs.Comment:
		totals.Comment += change
	default:
		totals.Share += change
	}
	ByPost.Set(ctx, post, totals)
}
