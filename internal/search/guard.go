package search

import (
	"context"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/breaker"
)

// Guarded puts an index's queries behind a circuit breaker.
func Guarded(index Index) Index {
	return guarded{index, breaker.New("the search index", 10*time.Second)}
}

type guarded struct {
	Index
	breaker *breaker.Breaker
}

func (g guarded) Newest(ctx context.Context, actors []string, after codecs.Ref, n int) ([]codecs.Ref, error) {
	return breaker.Call(ctx, g.breaker, func(ctx context.Context) ([]codecs.Ref, error) { return g.Index.Newest(ctx, actors, after, n) })
}

func (g guarded) Matching(ctx context.Context, terms []string, after codecs.Ref, n int) ([]codecs.Ref, error) {
	return breaker.Call(ctx, g.breaker, func(ctx context.Context) ([]codecs.Ref, error) { return g.Index.Matching(ctx, terms, after, n) })
}

func (g guarded) Refresh(ctx context.Context) error {
	err := g.Index.Refresh(ctx)
	if err == nil {
		g.breaker.Reset()
	}
	return err
}
