package views

import (
	"context"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/posts"
)

// fetcher is where a page gets what it needs to know about its refs. Each method but reader takes many keys, so that an
// implementation on another machine could answer it with one request. Keys may repeat. A key that has no value gives the zero one.
//
// The lists that the refs come from are not read through it: see [refSource].
type fetcher interface {
	reader(ctx context.Context, id string) (*readerCard, error)
	posts(ctx context.Context, byID []lookup[string, *postCard]) error
	// shares takes the post's id and the sharer's.
	shares(ctx context.Context, byPair []lookup[pair, posts.Post]) error
	comments(ctx context.Context, byID []lookup[string, posts.Post]) error
	accounts(ctx context.Context, byID []lookup[string, *accountCard]) error
	// ties gives what the first account has done about the second, as the bits follows, blocks and mutes.
	ties(ctx context.Context, byPair []lookup[pair, uint64]) error
	// reactions gives what a reader has done about some posts, as the bits liked and shared.
	reactions(ctx context.Context, reader string, byPost []lookup[*postCard, uint64]) error
}

// lookup is a key, and the place to store its value.
type lookup[K, V any] struct {
	key  K
	into *V
}

type pair struct{ first, second string }

func (p pair) key() string { return codecs.Pair(p.first, p.second) }

// localFetcher reads this instance's cards and views.
type localFetcher struct{ f *Feeds }

func getEach[K, V any](lookups []lookup[K, V], get func(K) (V, error)) (err error) {
	for i := 0; i < len(lookups) && err == nil; i++ {
		*lookups[i].into, err = get(lookups[i].key)
	}
	return err
}

func (l localFetcher) reader(_ context.Context, id string) (*readerCard, error) {
	return l.f.cards.readers.get(id)
}

func (l localFetcher) posts(_ context.Context, byID []lookup[string, *postCard]) error {
	return getEach(byID, l.f.cards.posts.get)
}

func (l localFetcher) shares(_ context.Context, byPair []lookup[pair, posts.Post]) error {
	return getEach(byPair, func(p pair) (posts.Post, error) { return l.f.shares.Get(p.key()) })
}

func (l localFetcher) comments(_ context.Context, byID []lookup[string, posts.Post]) error {
	return getEach(byID, l.f.comments.Get)
}

func (l localFetcher) accounts(_ context.Context, byID []lookup[string, *accountCard]) error {
	return getEach(byID, l.f.cards.accounts.get)
}

func (l localFetcher) ties(_ context.Context, byPair []lookup[pair, uint64]) error {
	return getEach(byPair, func(p pair) (uint64, error) {
		tie, err := l.f.ties.Get(p.key())
		return bitsOf(tie), err
	})
}

func (l localFetcher) reactions(_ context.Context, reader string, byPost []lookup[*postCard, uint64]) error {
	return getEach(byPost, func(post *postCard) (uint64, error) { return l.f.reaction(reader, post) })
}
