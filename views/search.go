package views

import (
	"context"
	"strings"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/search"
)

// MaxQueryBytes bounds the text of a search.
const MaxQueryBytes = 512

// Search returns the posts whose text and tags hold every word of a query, newest first, as a reader, who may be
// empty, sees them.
func (f *Feeds) Search(ctx context.Context, text string, q Query) (Page, error) {
	if strings.TrimSpace(text) == "" {
		return Page{}, badQuery("q is required")
	} else if len(text) > MaxQueryBytes {
		return Page{}, badQuery("q has %d bytes, over the limit of %d", len(text), MaxQueryBytes)
	}
	terms := search.Terms(text)
	feed := codecs.Pair("search", strings.Join(terms, " "))
	wanted := search.Query{Terms: terms}
	if q.Reader == "" {
		wanted.Allowed = search.Public // It only spares work: the viewer decides.
	}
	v, err := f.viewer(q.Reader, "")
	if err != nil {
		return Page{}, err
	}
	return v.page(ctx, feed, q, false, func(ctx context.Context, after codecs.Ref, n int) ([]codecs.Ref, bool, error) {
		if len(terms) == 0 {
			return nil, true, nil
		}
		refs, err := f.index.Find(ctx, wanted, after, n)
		return refs, len(refs) < n, err
	})
}
