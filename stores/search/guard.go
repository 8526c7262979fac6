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

func (g guarded) Find(ctx context.Context, q Query, after codecs.Ref, n int) ([]codecs.Ref, error) {
	return breaker.Call(ctx, g.breaker, func(ctx context.Context) ([]codecs.Ref, error) { return g.Index.Find(ctx, q, after, n) })
}

func (g guarded) Refresh(ctx context.Context) error {
	err := g.Index.Refresh(ctx)
	if err == nil {
		g.breaker.Reset()
	}
	return err
}
