package server

import (
	"context"
	"fmt"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/stores/search"
)

// RemoveFromIndex blanks some posts' documents, and leaves their versions.
func (s *Server) RemoveFromIndex(ctx context.Context, ids ...string) error {
	st := s.API()
	for r, err := range posts.Posts.Changes().Read(ctx, st.Host) {
		for _, id := range ids {
			if err == nil && r.Key == id {
				_, err = st.Stores.Index.Write(ctx, []search.Doc{{Key: id, Version: r.Offset + 1, Source: fmt.Sprint("posts/", r.Partition), Gone: true}})
			}
		}
		if err != nil {
			return err
		}
	}
	return st.Stores.Index.Refresh(ctx)
}

// Indexed returns how many documents have all of some terms, or -1.
func (s *Server) Indexed(ctx context.Context, terms ...string) int {
	found, err := s.API().Stores.Index.Find(ctx, search.Query{Terms: terms}, codecs.Top, 100)
	if err != nil {
		return -1
	}
	return len(found)
}
