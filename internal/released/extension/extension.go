// Package extension is the extension whose tables are in the fixtures. It is built against each release and against the
// present code, so it uses only what the manual of the first release describes.
package extension

import (
	"net/http"
	"time"

	"github.com/freshetfeed/freshet"
	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/views/api"
)

// Notice lists who has liked a post. It is announced an hour after the first like.
type Notice struct {
	Likers    []string `json:"likers"`
	Announced bool     `json:"announced"`
}

const century = 100 * 365 * 24 * time.Hour

var (
	byAuthor = topology.NewStream("posts-by-author", topology.String)
	counts   = topology.NewTable("post-counts", topology.Int64)
	notices  = topology.NewTable("like-notices", topology.JSON[Notice](), topology.TTL(century))
	due      = topology.NewTimer("notice-due", topology.ProcessingTime)
)

// New returns the processors and their routes. The counts of posts are derived from the log. The notices begin when
// their processor first runs, so nothing can derive them again.
func New() freshet.Extension {
	return freshet.Extension{Routes: routes, Parts: []topology.Part{
		topology.Processor("post-authors", topology.Output(byAuthor), topology.Input(ingest.Activities, rekey)),
		topology.Processor("post-counts", topology.Persist(counts), topology.Input(byAuthor, count)),
		topology.Processor("like-notices", topology.From(topology.Now), topology.Persist(notices),
			topology.Input(ingest.ByPost, collect), topology.OnTimer(due, announce)),
		topology.Serve(counts),
		topology.Serve(notices),
	}}
}

func rekey(ctx *topology.Context, _ string, e codecs.Event) error {
	if e.Verb == codecs.Post {
		byAuthor.Emit(ctx, e.ActorID, e.ObjectID)
	}
	return nil
}

func count(ctx *topology.Context, author, _ string) error {
	counts.Set(ctx, author, counts.Get(ctx, author)+1)
	return nil
}

func collect(ctx *topology.Context, postID string, e codecs.Event) error {
	if e.Verb != codecs.Like {
		return nil
	}
	notice, found := notices.Find(ctx, postID)
	if !found {
		due.Set(ctx, postID, ctx.Now().Add(time.Hour))
	}
	notice.Likers = append(notice.Likers, e.ActorID)
	notices.Set(ctx, postID, notice)
	return nil
}

func announce(ctx *topology.Context, postID string) error {
	notice := notices.Get(ctx, postID)
	notice.Announced = true
	notices.Set(ctx, postID, notice)
	return nil
}

func routes(app *api.API) error {
	countView, err := counts.View(app.Host)
	if err != nil {
		return err
	}
	noticeView, err := notices.View(app.Host)
	if err != nil {
		return err
	}
	app.Handle(http.MethodGet, "/post-counts/{author}", func(w http.ResponseWriter, r *http.Request) error {
		n, err := countView.Get(api.PathValue(r, "author"))
		if err != nil {
			return err
		}
		return api.WriteJSON(w, http.StatusOK, n)
	})
	app.Handle(http.MethodGet, "/like-notices", func(w http.ResponseWriter, r *http.Request) error {
		notice, err := noticeView.Get(r.URL.Query().Get("postId"))
		if err != nil {
			return err
		}
		return api.WriteJSON(w, http.StatusOK, notice)
	})
	return nil
}
