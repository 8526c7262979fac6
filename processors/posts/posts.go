// Package posts owns what each post and comment says now, and which shares stand.
package posts

import (
	"fmt"
	"slices"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/topology"
)

var (
	// Posts holds each post by its id.
	Posts = topology.NewTable("posts", codecs.Binary[Post]())
	// Comments holds each comment by its id. If a post has the same id, what names that id names both.
	Comments = topology.NewTable("comments", codecs.Binary[Post]())
	// Shares holds the winning share or unshare under Pair(post, sharer).
	Shares = topology.NewTable("shares", codecs.EventCodec)
	// Entries holds each new feed entry, keyed by the account that posted or shared.
	Entries = topology.NewStream("entries", codecs.Binary[codecs.Ref]())
	// Replies holds each share and comment that began or ceased to stand, keyed by its post.
	Replies = topology.NewStream("replies", codecs.Binary[Reply]())

	// revisions are kept for every actor, under Pair(id, actor): who the author is may not be known yet.
	revisions = topology.NewTable("revisions", codecs.Binary[revision]())
	hidden    = topology.NewTable("hidden", codecs.Binary[codecs.Switch]())
	// early holds the edits and deletes of what has not arrived, without their text, under Pair(id, activity), so that
	// those which turn out to be another's can be dead-lettered. awaited marks those ids, which spares the others a scan.
	early   = topology.NewTable("early-changes", codecs.EventCodec)
	awaited = topology.NewTable("awaited", topology.String)
)

// Group returns the processor.
func Group() topology.Group {
	return topology.Processor("posts",
		topology.Persist(Posts), topology.Persist(Comments), topology.Persist(Shares),
		topology.Persist(revisions), topology.Persist(hidden), topology.Persist(early), topology.Persist(awaited),
		topology.Output(Entries), topology.Output(Replies),
		topology.Input(ingest.ByPost, func(ctx *topology.Context, id string, e codecs.Event) error {
			switch e.Verb {
			case codecs.Post:
				create(ctx, Posts, e)
			case codecs.Edit, codecs.Delete:
				key := codecs.Pair(id, e.ActorID)
				revisions.Set(ctx, key, revisions.Get(ctx, key).with(e))
				if authors := revise(ctx, id); e.Given&codecs.Redacted == 0 && e.PublishAt != codecs.Final {
					checkAuthor(ctx, e, authors)
				}
			case codecs.Hide, codecs.Unhide:
				hidden.Set(ctx, id, hidden.Get(ctx, id).With(e))
				revise(ctx, id)
			case codecs.Share, codecs.Unshare:
				share(ctx, e)
			}
			return nil
		}),
		topology.Input(ingest.ByComment, func(ctx *topology.Context, _ string, e codecs.Event) error {
			create(ctx, Comments, e)
			return nil
		}),
	)
}

func create(ctx *topology.Context, table *topology.Table[Post], e codecs.Event) {
	id := e.ItemID()
	// Two claims to one id come through different partitions of the log, so the later one may get here first.
	if rival, claimed := table.Find(ctx, id); claimed {
		winner, loser := e, rival.Event
		if !e.ReceivedBefore(rival.Event) {
			winner, loser = loser, winner
		}
		if loser.Given&codecs.Redacted == 0 && loser.ActivityID != winner.ActivityID {
			ingest.ByPost.Reject(ctx, id, loser, fmt.Errorf("objectId %q belongs to the post with activityId %q", id, winner.ActivityID))
		}
		if winner.ActivityID == rival.ActivityID {
			return
		}
	}
	post := store(ctx, table, Post{}, Post{Event: e})
	if e.Verb == codecs.Post && !post.Deleted {
		Entries.Emit(ctx, e.ActorID, e.Ref())
	}
	if awaited.Has(ctx, id) {
		awaited.Delete(ctx, id)
		for key, attempt := range early.Scan(ctx, codecs.Pair(id, "")) {
			early.Delete(ctx, key)
			checkAuthor(ctx, attempt, []string{e.ActorID})
		}
	}
}

// revise brings what has an id up to date, and returns its authors: none if it has not arrived.
func revise(ctx *topology.Context, id string) (authors []string) {
	for _, table := range []*topology.Table[Post]{Posts, Comments} {
		if old, arrived := table.Find(ctx, id); arrived {
			authors = append(authors, store(ctx, table, old, old).ActorID)
		}
	}
	return authors
}

// store applies the author's revision and the moderators' decision to a post, which replaces old.
func store(ctx *topology.Context, table *topology.Table[Post], old, post Post) Post {
	id := post.ItemID()
	post = revisions.Get(ctx, codecs.Pair(id, post.ActorID)).applyTo(post)
	post.Hidden = hidden.Get(ctx, id).On
	table.Set(ctx, id, post)
	if post.Verb == codecs.Comment && post.Stands() != old.Stands() {
		Replies.Emit(ctx, post.ObjectID, Reply{codecs.Comment, post.Ref(), post.Stands()})
	}
	return post
}

// checkAuthor dead-letters an edit or delete that is not an author's, or keeps it until there is one.
func checkAuthor(ctx *topology.Context, e codecs.Event, authors []string) {
	switch {
	case slices.Contains(authors, e.ActorID):
	case len(authors) == 0:
		early.Set(ctx, codecs.Pair(e.ObjectID, e.ActivityID), e.WithoutText())
		awaited.Set(ctx, e.ObjectID, "")
	default:
		ingest.ByPost.Reject(ctx, e.ObjectID, e, fmt.Errorf("%q cannot %s %q: it is not the author", e.ActorID, e.Verb, e.ObjectID))
	}
}

func share(ctx *topology.Context, e codecs.Event) {
	key := codecs.Pair(e.ObjectID, e.ActorID)
	old, found := Shares.Find(ctx, key)
	if found && !e.Claim().Beats(old.Claim()) {
		return
	}
	Shares.Set(ctx, key, e)
	stands := e.Verb == codecs.Share
	if stands {
		Entries.Emit(ctx, e.ActorID, e.Ref())
	}
	if stands != (old.Verb == codecs.Share) {
		Replies.Emit(ctx, e.ObjectID, Reply{codecs.Share, e.Ref(), stands})
	}
}
