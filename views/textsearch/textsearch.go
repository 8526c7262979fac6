// Package textsearch finds posts by the words of their text and tags.
package textsearch

import (
	"context"
	"strings"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/stores/search"
	"github.com/freshetfeed/freshet/views"
)

// MaxQueryBytes bounds the text of a search.
const MaxQueryBytes = 512

// Page returns the posts whose text and tags hold every word of a text, newest first, as a reader, who may be empty, sees them.
func Page(ctx context.Context, feeds *views.Feeds, text string, q views.Query) (views.Page, error) {
	if strings.TrimSpace(text) == "" {
		return views.Page{}, views.BadQueryf("q is required")
	} else if len(text) > MaxQueryBytes {
		return views.Page{}, views.BadQueryf("q has %d bytes, over the limit of %d", len(text), MaxQueryBytes)
	}
	// The audiences only spare work: the kernel checks the visibility of every entry.
	wanted := search.Query{Terms: search.Terms(text), Allowed: search.Public}
	if q.Reader != "" {
		wanted.Allowed |= search.Followers | search.Private
	}
	if len(wanted.Terms) == 0 {
		wanted.Actors = []string{} // A text without words finds nothing.
	}
	return feeds.IndexPage(ctx, codecs.Pair("search", strings.Join(wanted.Terms, " ")), wanted, q)
}
