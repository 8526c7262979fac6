// Package trending is an example extension: it counts the tags of public posts in sliding windows of event time, and
// serves the top ten of the latest window at GET /trending.
//
// A tag counts as it was when the post was made. Later edits and deletes do not take it back.
package trending

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/freshetfeed/freshet"
	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/views/api"
)

// Tally is how often a tag was used in the hour before End.
type Tally struct {
	Tag   string    `json:"tag"`
	Count int64     `json:"count"`
	End   time.Time `json:"end"`
}

var (
	uses    = topology.NewStream("tag-uses", topology.String)
	tallies = topology.NewStream("tag-tallies", topology.JSON[Tally]())
	// Late holds the uses that came after one of their windows had closed.
	Late = topology.NewStream("late-tag-uses", topology.String)
	// Top holds the leading tags of the latest window, under the key "top".
	Top = topology.NewTable("trending", topology.JSON[[]Tally]())
)

// Extension returns the processors and the route.
func Extension() freshet.Extension {
	return freshet.Extension{Parts: []topology.Part{split(), count(), rank(), topology.Serve(Top)}, Routes: routes}
}

// split re-keys posts by tag. Each use keeps the event time of its post.
func split() topology.Group {
	return topology.Processor("tag-split", topology.Output(uses),
		topology.Input(ingest.Activities, func(ctx *topology.Context, _ string, e codecs.Event) error {
			if e.Verb == codecs.Post && e.Visibility == codecs.Public {
				for _, tag := range slices.Compact(slices.Sorted(slices.Values(e.Tags))) {
					uses.Emit(ctx, tag, e.ObjectID)
				}
			}
			return nil
		}))
}

func count() topology.Group {
	return topology.Processor("tag-windows", topology.Output(tallies),
		topology.Aggregate(uses, topology.Aggregation[string, int64]{
			Windows: topology.Sliding(time.Hour, 5*time.Minute),
			State:   topology.NewTable("tag-windows", topology.Int64),
			Late:    Late,
			Add:     func(n int64, _ string) int64 { return n + 1 },
			Close: func(ctx *topology.Context, tag string, w topology.Window, n int64) error {
				tallies.Emit(ctx, "top", Tally{tag, n, w.End})
				return nil
			},
		}))
}

func rank() topology.Group {
	return topology.Processor("trending", topology.Persist(Top),
		topology.Input(tallies, func(ctx *topology.Context, key string, tally Tally) error {
			top := append(Top.Get(ctx, key), tally)
			slices.SortFunc(top, func(a, b Tally) int {
				return cmp.Or(b.End.Compare(a.End), cmp.Compare(b.Count, a.Count), strings.Compare(a.Tag, b.Tag))
			})
			latest := top[0].End
			top = slices.DeleteFunc(top, func(t Tally) bool { return t.End.Before(latest) })
			Top.Set(ctx, key, top[:min(len(top), 10)])
			return nil
		}))
}

func routes(app *api.API) error {
	view, err := Top.View(app.Host)
	app.Handle(http.MethodGet, "/trending", func(w http.ResponseWriter, _ *http.Request) error {
		top, err := view.Get("top")
		if err != nil {
			return err
		}
		return api.WriteJSON(w, http.StatusOK, top)
	})
	return err
}
