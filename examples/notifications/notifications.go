// Package notifications is an example extension: it groups the likes that a post gets within a minute into one
// notice for its author, "A and 3 others liked your post", and serves them at GET /notifications?userId=.
package notifications

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/freshetfeed/freshet"
	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/graph"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/views/api"
)

// Notice is the likes of one post in one minute.
type Notice struct {
	PostID string `json:"postId"`
	First  string `json:"first"`
	Others int    `json:"others"`
}

func (n Notice) String() string {
	switch n.Others {
	case 0:
		return n.First + " liked your post"
	case 1:
		return n.First + " and 1 other liked your post"
	}
	return fmt.Sprintf("%s and %d others liked your post", n.First, n.Others)
}

const (
	gather = time.Minute
	keep   = 30 * 24 * time.Hour
)

var (
	// told keeps an account that likes, unlikes and likes again from being announced twice.
	told    = topology.NewTable("told", topology.String, topology.TTL(keep))
	pending = topology.NewTable("pending-notices", topology.JSON[Notice]())
	due     = topology.NewTimer("notice-due", topology.ProcessingTime)
	notices = topology.NewStream("notices", topology.JSON[Notice]())
	// Inboxes holds each author's latest notices, newest first.
	Inboxes = topology.NewTable("inboxes", topology.JSON[[]Notice](), topology.TTL(keep))
)

// Extension returns the processors and the route.
func Extension() freshet.Extension {
	return freshet.Extension{Routes: routes, Parts: []topology.Part{
		topology.Processor("like-groups",
			topology.From(topology.Now), // Nobody wants to hear of last week's likes.
			topology.Persist(told), topology.Persist(pending), topology.Output(notices),
			topology.Join(posts.Posts), topology.Lookup(graph.Ties),
			topology.Input(ingest.ByPost, collect), topology.OnTimer(due, announce)),
		topology.Processor("inboxes", topology.Persist(Inboxes), topology.Input(notices, deliver)),
		topology.Serve(Inboxes),
	}}
}

func collect(ctx *topology.Context, postID string, e codecs.Event) error {
	liker := codecs.Pair(postID, e.ActorID)
	if e.Verb != codecs.Like || told.Has(ctx, liker) {
		return nil
	}
	if post, arrived := posts.Posts.Find(ctx, postID); arrived {
		if tie := graph.Ties.Get(ctx, codecs.Pair(post.ActorID, e.ActorID)); post.ActorID == e.ActorID || tie.Block.On || tie.Mute.On {
			return nil
		}
	}
	told.Set(ctx, liker, "")
	notice, open := pending.Find(ctx, postID)
	if open {
		notice.Others++
	} else {
		notice = Notice{PostID: postID, First: e.ActorID}
		due.Set(ctx, postID, ctx.Now().Add(gather))
	}
	pending.Set(ctx, postID, notice)
	return nil
}

func announce(ctx *topology.Context, postID string) error {
	if post, arrived := posts.Posts.Find(ctx, postID); arrived {
		notices.Emit(ctx, post.ActorID, pending.Get(ctx, postID))
	}
	pending.Delete(ctx, postID)
	return nil
}

func deliver(ctx *topology.Context, author string, notice Notice) error {
	inbox := slices.Insert(Inboxes.Get(ctx, author), 0, notice)
	Inboxes.Set(ctx, author, inbox[:min(len(inbox), 50)])
	return nil
}

func routes(app *api.API) error {
	view, err := Inboxes.View(app.Host)
	app.Handle(http.MethodGet, "/notifications", func(w http.ResponseWriter, r *http.Request) error {
		type line struct {
			Text string       `json:"text"`
			Post codecs.Event `json:"post"`
		}
		reader := r.URL.Query().Get("userId")
		inbox, err := view.Get(reader)
		if err != nil {
			return err
		}
		var lines []line
		for _, notice := range inbox {
			post, visible, err := app.Feeds.VisiblePost(reader, notice.PostID)
			if err != nil {
				return err
			} else if visible {
				lines = append(lines, line{notice.String(), post})
			}
		}
		return api.WriteJSON(w, http.StatusOK, lines)
	}, "userId")
	return err
}
