package views

import (
	"context"
	"iter"
	"strings"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/erasure"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/topology"
)

// Export yields the events that were accepted before the call, and maybe some later ones, such that importing them in
// any order gives the same feeds. The text of deleted posts and erased accounts is left out, whether or not the log has
// lost it yet; until then such an event comes twice.
func (f *Feeds) Export(ctx context.Context) iter.Seq2[codecs.Event, error] {
	return func(yield func(codecs.Event, error) bool) {
		if err := f.host.Sync(ctx); err != nil {
			yield(codecs.Event{}, err)
			return
		}
		// In this order, an event that is redacted meanwhile is in at least one of the two.
		for _, stream := range []*topology.Stream[codecs.Event]{ingest.Log.Changes(), ingest.Redacted.Changes()} {
			for r, err := range ingest.Read(ctx, f.host, stream) {
				keep := !r.Deleted
				if err == nil && keep {
					keep, err = f.exportable(&r.Value)
				}
				if (keep || err != nil) && !yield(r.Value, err) || err != nil {
					return
				}
			}
		}
	}
}

// oneLine takes the line breaks out of JSON, where they can only be white space.
var oneLine = strings.NewReplacer("\n", " ", "\r", " ")

// exportable removes an event's text if that must go. It reports false for a post that lost its id to another, since
// an import would not know which was received first.
func (f *Feeds) exportable(e *codecs.Event) (bool, error) {
	e.Meta = oneLine.Replace(e.Meta)
	account, item := erasure.Scopes(e)
	for _, scope := range []string{account, item} {
		if _, gone, err := f.gone.Find(scope); err != nil {
			return false, err
		} else if gone {
			*e = e.WithoutText()
		}
	}
	if e.Verb != codecs.Post {
		return true, nil
	}
	winner, settled, err := f.posts.Find(e.ObjectID)
	return !settled || winner.ActivityID == e.ActivityID, err
}
