// Package posts owns what each post says now, and which shares of it stand.
package posts

import (
	"fmt"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/topology"
)

var (
	// Posts holds each post by its id.
	Posts = topology.NewTable("posts", codecs.Binary[Post]())
	// Shares holds the winning share or unshare under Pair(post, sharer).
	Shares = topology.NewTable("shares", codecs.EventCodec)
	// Entries holds each new feed entry, keyed by the account that posted or shared.
	Entries = topology.NewStream("entries", codecs.Binary[codecs.Ref]())

	// revisions are kept for every actor, under Pair(post, actor): who the author is may not be known yet.
	revisions = topology.NewTable("revisions", codecs.Binary[revision]())
	// early holds the edits and deletes of posts that have not arrived, under Pair(post, activity), so that those which
	// turn out to be another's can be dead-lettered. awaited marks those posts, which spares the others a scan.
	early   = topology.NewTable("early-changes", codecs.EventCodec)
	awaited = topology.NewTable("awaited", topology.String)
)

// Group returns the processor.
func Group() topology.Group {
	return topology.Processor("posts",
		topology.Persist(Posts), topology.Persist(Shares),
		topology.Persist(revisions), topology.Persist(early), topology.Persist(awaited),
		topology.Output(Entries),
		topology.Input(ingest.ByPost, func(ctx *topology.Context, _ string, e codecs.Event) error {
			switch e.Verb {
			case codecs.Post:
				create(ctx, e)
			case codecs.Edit, codecs.Delete:
				change(ctx, e)
			case codecs.Share, codecs.Unshare:
				share(ctx, e)
			}
			return nil
		}),
	)
}

func create(ctx *topology.Context, e codecs.Event) {
	id := e.ObjectID
	// Two claims to one id come through different partitions of the log, so the later one may get here first.
	rival, claimed := Posts.Find(ctx, id)
	if claimed {
		winner, loser := e, rival.Event
		if !e.ReceivedBefore(rival.Event) {
			winner, loser = loser, winner
		}
		ingest.ByPost.Reject(ctx, id, loser, fmt.Errorf("objectId %q belongs to the post with activityId %q", id, winner.ActivityID))
		if winner.ActivityID != e.ActivityID {
			return
		}
	}
	post, wasAwaited := Post{Event: e}, awaited.Has(ctx, id)
	if claimed || wasAwaited {
		post = revisions.Get(ctx, codecs.Pair(id, e.ActorID)).applyTo(post)
	}
	if wasAwaited {
		awaited.Delete(ctx, id)
		for key, attempt := range early.Scan(ctx, codecs.Pair(id, "")) {
			early.Delete(ctx, key)
			byAuthor(ctx, attempt, post)
		}
	}
	Posts.Set(ctx, id, post)
	if !post.Deleted {
		Entries.Emit(ctx, e.ActorID, e.Ref())
	}
}

func change(ctx *topology.Context, e codecs.Event) {
	key := codecs.Pair(e.ObjectID, e.ActorID)
	merged := revisions.Get(ctx, key).with(e)
	revisions.Set(ctx, key, merged)
	if post, arrived := Posts.Find(ctx, e.ObjectID); !arrived {
		early.Set(ctx, codecs.Pair(e.ObjectID, e.ActivityID), e)
		awaited.Set(ctx, e.ObjectID, "")
	} else if byAuthor(ctx, e, post) {
		Posts.Set(ctx, e.ObjectID, merged.applyTo(post))
	}
}

// byAuthor reports whether an edit or delete is the author's, and dead-letters it if not.
func byAuthor(ctx *topology.Context, e codecs.Event, post Post) bool {
	if e.ActorID != post.ActorID {
		ingest.ByPost.Reject(ctx, e.ObjectID, e, fmt.Errorf("%q cannot %s post %q: it is not the author", e.ActorID, e.Verb, e.ObjectID))
	}
	return e.ActorID == post.ActorID
}

func share(ctx *topology.Context, e codecs.Event) {
	key := codecs.Pair(e.ObjectID, e.ActorID)
	if old, found := Shares.Find(ctx, key); found && !e.Claim().Beats(old.Claim()) {
		return
	}
	Shares.Set(ctx, key, e)
	if e.Verb == codecs.Share {
		Entries.Emit(ctx, e.ActorID, e.Ref())
	}
}
