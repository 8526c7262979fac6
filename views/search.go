package views

import (
	"context"
	"strings"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/stores/search"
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
	v, err := f.viewer(q.Reader, "")
	if err != nil {
		return Page{}, err
	}
	v.discovering = true
	wanted := search.Query{Terms: terms, Allowed: search.Public} // It only spares work: the viewer decides.
	if q.Reader != "" {
		wanted.Allowed |= search.Followers | search.Private
	}
	source := f.searched(wanted)
	if len(terms) == 0 {
		source = nothing
	}
	return v.page(ctx, feed{name: codecs.Pair("search", strings.Join(terms, " ")), source: source}, q)
}
