package views

import (
	"sync"
	"sync/atomic"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/erasure"
	"github.com/freshetfeed/freshet/processors/fanout"
	"github.com/freshetfeed/freshet/processors/graph"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/processors/totals"
	"github.com/freshetfeed/freshet/topology"
)

// AppParts returns the views behind totals, comments, follower lists, refreshing and export.
func AppParts() []topology.Part {
	return []topology.Part{
		topology.Serve(graph.Statuses), topology.Serve(posts.Comments), topology.Serve(totals.ByPost), topology.Serve(totals.Likes),
		topology.Serve(totals.Threads), topology.Serve(fanout.Followers), topology.Serve(fanout.FollowerCounts),
		topology.Serve(erasure.Gone), topology.Serve(ingest.Progress),
	}
}

type appTables struct {
	statuses       *topology.View[graph.Status]
	comments       *topology.View[posts.Post]
	totals         *topology.View[totals.Totals]
	likes          *topology.View[codecs.Switch]
	threads        *topology.View[string]
	followers      *topology.View[string]
	followerCounts *topology.View[int64]
	gone           *topology.View[string]
	progress       *topology.View[int64]
	shown          atomic.Int64
}

var appTablesOf sync.Map

func viewOf[V any](table *topology.Table[V], host topology.Host) *topology.View[V] {
	view, err := table.View(host)
	if err != nil {
		panic(err)
	}
	return view
}

func (f *Feeds) app() *appTables {
	found, ok := appTablesOf.Load(f)
	if !ok {
		found, _ = appTablesOf.LoadOrStore(f, &appTables{
			statuses: viewOf(graph.Statuses, f.host), comments: viewOf(posts.Comments, f.host), totals: viewOf(totals.ByPost, f.host),
			likes: viewOf(totals.Likes, f.host), threads: viewOf(totals.Threads, f.host), followers: viewOf(fanout.Followers, f.host),
			followerCounts: viewOf(fanout.FollowerCounts, f.host), gone: viewOf(erasure.Gone, f.host), progress: viewOf(ingest.Progress, f.host),
		})
	}
	return found.(*appTables)
}
