package views

import (
	"context"
	"fmt"

	"github.com/freshetfeed/freshet/processors"
	"github.com/freshetfeed/freshet/processors/posts"
)

// Stores returns the stores that the feeds were opened with.
func (f *Feeds) Stores() processors.Config {
	return processors.Config{Cache: f.cache, Index: f.index, Push: f.push}
}

// CountFetches has each later call of the fetcher noted in calls, as its name and its number of keys.
func (f *Feeds) CountFetches(calls *[]string) { f.fetcher = countingFetcher{f.fetcher, calls} }

type countingFetcher struct {
	fetcher
	calls *[]string
}

func (c countingFetcher) note(name string, keys int) {
	*c.calls = append(*c.calls, fmt.Sprint(name, " ", keys))
}

func (c countingFetcher) posts(ctx context.Context, keys []lookup[string, *postCard]) error {
	c.note("posts", len(keys))
	return c.fetcher.posts(ctx, keys)
}

func (c countingFetcher) shares(ctx context.Context, keys []lookup[pair, posts.Post]) error {
	c.note("shares", len(keys))
	return c.fetcher.shares(ctx, keys)
}

func (c countingFetcher) comments(ctx context.Context, keys []lookup[string, posts.Post]) error {
	c.note("comments", len(keys))
	return c.fetcher.comments(ctx, keys)
}

func (c countingFetcher) accounts(ctx context.Context, keys []lookup[string, *accountCard]) error {
	c.note("accounts", len(keys))
	return c.fetcher.accounts(ctx, keys)
}

func (c countingFetcher) ties(ctx context.Context, keys []lookup[pair, uint64]) error {
	c.note("ties", len(keys))
	return c.fetcher.ties(ctx, keys)
}

func (c countingFetcher) reactions(ctx context.Context, reader string, keys []lookup[*postCard, uint64]) error {
	c.note("reactions", len(keys))
	return c.fetcher.reactions(ctx, reader, keys)
}
