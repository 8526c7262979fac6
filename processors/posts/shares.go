package posts

import (
	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/topology"
)

var (
	// Shares holds the winning share or unshare under Pair(post, sharer).
	Shares = topology.NewTable("shares", topology.NewCodec("share", appendShare, parseShare))
	// SharesByID holds every share, without its text, by its own id. It says where in [Shares] to look.
	SharesByID = topology.NewTable("shares-by-id", codecs.EventCodec)
)

// shareFormat3 is the first byte of a share that is stored as a [Post]. Formats 1 and 2 are those of a bare event.
const shareFormat3 = 3 << 1

func appendShare(b []byte, share Post) ([]byte, error) {
	return postCodec.Append(append(b, shareFormat3), share)
}

func parseShare(data []byte) (Post, error) {
	if len(data) > 0 && data[0] == shareFormat3 {
		return postCodec.Parse(data[1:])
	}
	e, err := codecs.EventCodec.Parse(data)
	return Post{Event: e}, err
}

func shareKey(e *codecs.Event) string { return codecs.Pair(e.ObjectID, e.ActorID) }

// share takes a share or an unshare, in the partition of its post.
func share(ctx *topology.Context, e codecs.Event) {
	old, found := Shares.Find(ctx, shareKey(&e))
	if found && !e.Claim().Beats(old.Claim()) {
		retireIfBeaten(ctx, e, e.HasText())
		return
	}
	winner := Post{Event: e.WithoutText()}
	if e.Verb == codecs.Share {
		winner = revised(ctx, e)
		Entries.Emit(ctx, e.ActorID, e.Ref())
	}
	storeShare(ctx, old, winner)
	retireIfBeaten(ctx, old.Event, old.HasText())
}

func storeShare(ctx *topology.Context, old, share Post) {
	if share.Verb == codecs.Share && share.PostAuthor == "" {
		share.PostAuthor = Posts.Get(ctx, share.ObjectID).ActorID
		if share.PostAuthor == "" {
			awaited.Set(ctx, share.ObjectID, "")
		}
	}
	Shares.Set(ctx, shareKey(&share.Event), share)
	if share.Stands() != old.Stands() {
		Replies.Emit(ctx, share.ObjectID, Reply{codecs.Share, share.Ref(), share.Stands()})
	}
}

// attribute is the sweep that tells the shares which came before a post who its author is.
var attribute = topology.NewSweep("attribute-shares")

func attributeShare(ctx *topology.Context, _ string, old Post) {
	share := old
	share.PostAuthor = ""
	storeShare(ctx, old, share)
}

// upgradeShare does for a share what format 1 did not: it notes the author of its post, or has its text removed.
func upgradeShare(ctx *topology.Context, share codecs.Event) {
	if old := Shares.Get(ctx, shareKey(&share)); old.ActivityID == share.ActivityID && old.PostAuthor == "" {
		attributeShare(ctx, "", old)
	}
	retireIfBeaten(ctx, share, share.HasText())
}

// retireIfBeaten has the text of a share removed, with that of its edits, once a later share or unshare has taken its
// place. It can never show again.
func retireIfBeaten(ctx *topology.Context, share codecs.Event, hasText bool) {
	if share.Verb != codecs.Share {
		return
	}
	winner, found := Shares.Find(ctx, shareKey(&share))
	if !found || !winner.Claim().Beats(share.Claim()) {
		return
	}
	edited := revisions.Has(ctx, revisionKey(&share))
	if edited {
		revisions.Set(ctx, revisionKey(&share), revision{deleted: true})
	}
	if edited || hasText {
		announce(ctx, codecs.Event{ActorID: share.ActorID, Verb: codecs.Delete, ObjectID: share.ActivityID}, &share)
	}
}

// register takes a share in the partition of its own id, where the changes that name it arrive.
func register(ctx *topology.Context, share codecs.Event) {
	if SharesByID.Has(ctx, share.ActivityID) {
		return
	}
	SharesByID.Set(ctx, share.ActivityID, share.WithoutText())
	if share.IsOld() {
		notes.Emit(ctx, share.ObjectID, note{kind: oldShare, item: share})
	}
	arrived(ctx, share.ActivityID)
}

// changeShare applies a change to a share, in the partition of its post. The share itself may still be on its way there.
func changeShare(ctx *topology.Context, share, change codecs.Event) {
	old := Shares.Get(ctx, shareKey(&share))
	if old.ActivityID == share.ActivityID {
		storeShare(ctx, old, record(ctx, old, change))
		return
	}
	record(ctx, Post{Event: share}, change)
	retireIfBeaten(ctx, share, false)
}
