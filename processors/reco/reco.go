// Package reco owns what recommendations learn from the stream: what each account has seen and liked, who liked each
// post, what each post is about, and how readers answered what they were shown. Every value has a fixed bound, and an
// event rewrites a fixed number of them. Package views/recommend turns this state into pages.
package reco

import (
	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/topology"
)

// AccountsName is the name of the processor that keeps state by account.
const AccountsName = "reco-accounts"

// The bounds of the lists.
const (
	MaxLikes     = 1024
	MaxLikers    = 512
	MaxAuthored  = 16
	MaxRejecters = 16
)

// State by account. A like here is a standing like or share, or a comment.
var (
	// Histories holds what an account has done about a post or another account, under Pair(account, object).
	Histories = topology.NewTable("reco-marks", codecs.Binary[History]())
	// Likes holds the posts that an account liked last, under its [Key].
	Likes = topology.NewTable("reco-likes", keyLists)
	// Lengths holds the length of each list in Likes, which is cheaper to read than the list.
	Lengths = topology.NewTable("reco-lengths", topology.Int64)
	// Authored holds an account's newest posts, under its [Key].
	Authored = topology.NewTable("reco-authored", keyLists)

	erased = topology.NewTable("reco-erased", topology.String)
)

// State by post, under the post's [Key]; Rejecters is under the author's.
var (
	// Likers holds the accounts that liked a post last.
	Likers = topology.NewTable("reco-likers", keyLists)
	// LikeCounts holds how many accounts like a post.
	LikeCounts = topology.NewTable("reco-like-counts", topology.Int64)
	// Rejecters holds the accounts that blocked or muted an author last.
	Rejecters = topology.NewTable("reco-rejecters", codecs.Binary[Accounts]())
)

// Parts returns the processors, and the views that reads need.
func Parts() []topology.Part {
	return []topology.Part{
		topology.Processor(AccountsName, topology.Relaxed(),
			topology.From(topology.Oldest), // Exposures expire. The log does not.
			topology.Persist(Histories), topology.Persist(Likes), topology.Persist(Lengths), topology.Persist(Authored), topology.Persist(erased),
			topology.Persist(trials), topology.Persist(VariantSums),
			topology.Input(ingest.Activities, route), topology.Input(ingest.Redacted.Changes(), route),
			topology.Loop(actions, act), topology.Input(Exposures, expose), topology.OnSweep(forgetting, Histories, forgetHistory),
			topology.Output(reactions),
		),
		topology.Processor("reco-posts", topology.Relaxed(),
			topology.Persist(Likers), topology.Persist(LikeCounts), topology.Persist(Rejecters),
			topology.Persist(Cards), topology.Persist(Journal), topology.Persist(JournalEnds),
			topology.Input(reactions, react), topology.Input(posts.Posts.Changes(), describe),
		),
		topology.Serve(Histories), topology.Serve(Likes), topology.Serve(Lengths), topology.Serve(Authored), topology.Serve(VariantSums),
		topology.Serve(Likers), topology.Serve(LikeCounts), topology.Serve(Rejecters),
		topology.Serve(Cards), topology.Serve(Journal), topology.Serve(JournalEnds),
	}
}
