// Package repair owns the operator's checks of the read side, and their cures: verify, replay, explain and trace.
package repair

import (
	"errors"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors"
	"github.com/freshetfeed/freshet/processors/fanout"
	"github.com/freshetfeed/freshet/processors/graph"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/processors/tiers"
	"github.com/freshetfeed/freshet/processors/totals"
	"github.com/freshetfeed/freshet/stores/cache"
	"github.com/freshetfeed/freshet/stores/search"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/views"
)

// Tools checks and mends one generation's index and caches. It is safe for concurrent use.
type Tools struct {
	host  topology.Host
	feeds *views.Feeds
	cache *cache.Timelines
	index search.Index

	items     posts.Items
	posts     *topology.View[posts.Post]
	shares    *topology.View[posts.Post]
	verdicts  *topology.View[posts.Verdict]
	likes     *topology.View[codecs.Switch]
	ties      *topology.View[graph.Tie]
	accounts  *topology.View[graph.Account]
	statuses  *topology.View[graph.Status]
	active    *topology.View[tiers.ActivePeriod]
	followers *topology.View[string]
	pulled    *topology.View[codecs.Ref]
	floors    *topology.View[codecs.Ref]
}

// New returns the tools for a topology that has [views.Parts]. They call the [views.RepairHooks] that features add later too.
func New(host topology.Host, feeds *views.Feeds, config processors.Config) (*Tools, error) {
	t := &Tools{host: host, feeds: feeds, cache: config.Cache, index: config.Index}
	return t, errors.Join(
		t.items.Bind(host), posts.Posts.Bind(host, &t.posts), posts.Shares.Bind(host, &t.shares), posts.Verdicts.Bind(host, &t.verdicts),
		totals.Likes.Bind(host, &t.likes), tiers.Active.Bind(host, &t.active),
		graph.Ties.Bind(host, &t.ties), graph.Accounts.Bind(host, &t.accounts), graph.Statuses.Bind(host, &t.statuses),
		fanout.Followers.Bind(host, &t.followers), fanout.Pulled.Bind(host, &t.pulled), fanout.Floors.Bind(host, &t.floors))
}

// isPulled reports whether reads take an entry from its author's list or, below that, from the index.
func (t *Tools) isPulled(author string, ref codecs.Ref) (bool, error) {
	if _, listed, err := t.pulled.Find(fanout.Key(author, ref)); listed || err != nil {
		return listed, err
	}
	floor, trimmed, err := t.floors.Find(codecs.Pair(author, ""))
	return trimmed && ref.Compare(floor) > 0, err
}
