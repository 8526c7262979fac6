// Package posts owns what each post, comment and share says now. It calls the three items, and it calls edits, deletes,
// hides and unhides changes.
package posts

import (
	"fmt"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/topology"
)

// Name is the processor's name.
const Name = "posts"

var (
	postCodec = codecs.Binary[Post]()

	// Posts holds each post by its id.
	Posts = topology.NewTable(Name, postCodec)
	// Comments holds each comment by its id.
	Comments = topology.NewTable("comments", postCodec)

	// Entries holds each new feed entry, keyed by the account that posted or shared.
	Entries = topology.NewStream("entries", codecs.Binary[codecs.Ref]())
	// Replies holds each share and comment that began or ceased to stand, keyed by its post.
	Replies = topology.NewStream("replies", codecs.Binary[Reply]())

	// revisions holds what each item's edits and deletes add up to, under its [revisionKey].
	revisions = topology.NewTable("item-revisions", codecs.Binary[revision]())
	// hidden holds the moderators' decision on each item, under its [itemKey].
	hidden = topology.NewTable("item-hidden", codecs.Binary[codecs.Switch]())
)

func itemKey(item *codecs.Event) string {
	kind, id := item.Creates()
	return codecs.Pair(id, string(kind))
}

// revisionKey holds the author, because a post that was received earlier can still take the id from its present holder.
func revisionKey(item *codecs.Event) string { return codecs.Pair(itemKey(item), item.ActorID) }

// Group returns the processor.
func Group() topology.Group {
	return topology.Processor(Name,
		topology.Persist(Posts), topology.Persist(Comments), topology.Persist(Shares), topology.Persist(SharesByID),
		topology.Persist(revisions), topology.Persist(hidden), topology.Persist(Verdicts), waitingRoom(),
		topology.Output(Entries), topology.Output(Replies), topology.Output(Applied), topology.Output(provisionalTargets), topology.Output(ingest.Redactions),
		topology.Input(ingest.ByPost, handleByPost),
		topology.Input(ingest.ByOwnID, handleByOwnID),
		topology.Input(delayed, handleDelayed),
		topology.Loop(notes, handleNote),
		topology.OnSweep(attribute, Shares, attributeShare),
		discardFormat1(),
	)
}

func handleByPost(ctx *topology.Context, _ string, e codecs.Event) error {
	switch {
	case e.Verb == codecs.Post:
		create(ctx, Posts, e)
	case e.Verb.Base() == codecs.Share:
		share(ctx, e)
	case e.Verb == codecs.Delete && e.PublishAt == codecs.Final:
		erase(ctx, e)
	}
	return nil
}

func handleByOwnID(ctx *topology.Context, _ string, e codecs.Event) error {
	if e.Verb == codecs.Share {
		register(ctx, e)
	} else {
		create(ctx, Comments, e)
	}
	return nil
}

// create stores a post or a comment, and applies the changes that were waiting for it in the same commit.
func create(ctx *topology.Context, table *topology.Table[Post], e codecs.Event) {
	_, id := e.Creates()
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
		awaited.Set(ctx, id, "") // Its shares name the loser's author.
	}
	post := revised(ctx, e)
	store(ctx, table, Post{}, post)
	if e.Verb == codecs.Post && !post.Deleted {
		Entries.Emit(ctx, e.ActorID, e.Ref())
	}
	arrived(ctx, id)
}

// revised returns a new item with the changes that have been recorded for it.
func revised(ctx *topology.Context, e codecs.Event) Post {
	item := Post{Event: e, Hidden: hidden.Get(ctx, itemKey(&e)).On}
	return revisions.Get(ctx, revisionKey(&e)).applyTo(item)
}

// record merges a change into those of an item, and returns the item with it.
func record(ctx *topology.Context, item Post, change codecs.Event) Post {
	if change.Verb.Base() == codecs.Hide {
		decision := hidden.Get(ctx, itemKey(&item.Event)).With(change)
		hidden.Set(ctx, itemKey(&item.Event), decision)
		item.Hidden = decision.On
		return item
	}
	merged := revisions.Get(ctx, revisionKey(&item.Event))
	merged.deleted = merged.deleted || item.Deleted
	merged = merged.with(change)
	revisions.Set(ctx, revisionKey(&item.Event), merged)
	return merged.applyTo(item)
}

// store replaces a post or a comment.
func store(ctx *topology.Context, table *topology.Table[Post], old, post Post) {
	_, id := post.Creates()
	table.Set(ctx, id, post)
	if post.Verb == codecs.Comment && post.Stands() != old.Stands() {
		Replies.Emit(ctx, post.ObjectID, Reply{codecs.Comment, post.Ref(), post.Stands()})
	}
}

// erase deletes an erased account's post and comment of one id, whether or not they have arrived.
func erase(ctx *topology.Context, e codecs.Event) {
	for _, verb := range []codecs.Verb{codecs.Post, codecs.Comment} {
		item := codecs.Event{ActivityID: e.ObjectID, ActorID: e.ActorID, Verb: verb, ObjectID: e.ObjectID}
		revisions.Set(ctx, revisionKey(&item), revision{deleted: true})
		table := tableOf(verb)
		if old := table.Get(ctx, e.ObjectID); old.ActorID == e.ActorID {
			store(ctx, table, old, revision{deleted: true}.applyTo(old))
		}
	}
}

func tableOf(verb codecs.Verb) *topology.Table[Post] {
	if verb == codecs.Comment {
		return Comments
	}
	return Posts
}
