package views

import (
	"errors"
	"sync/atomic"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/topology"
)

// The kinds of fan, in the low bits of a hash of the account's id.
const (
	liker uint64 = 1 << iota
	sharer
)

// listAfter is how many readers see a post before its fans are listed. That takes a scan, which costs as much as many
// look-ups.
const listAfter = 8

// fans are the accounts that like or share a post, if they are few, as they are for most posts.
type fans struct {
	asked  atomic.Int32
	listed atomic.Bool // the rest no longer changes, and is whole
	hashes [7]uint64
	stamps [2]topology.Stamp
}

func (f *fans) fresh() bool { return !f.listed.Load() || f.stamps[0].Fresh() && f.stamps[1].Fresh() }

// due reports true once, when the fans are worth listing.
func (f *fans) due() bool { return f.asked.Load() < listAfter && f.asked.Add(1) == listAfter }

func (f *Feeds) listFans(c *postCard) error {
	prefix, seen := codecs.Pair(c.ObjectID, ""), 0
	c.fans.stamps = [2]topology.Stamp{f.likes.Stamp(c.ObjectID), f.shares.Stamp(c.ObjectID)}
	add := func(key string, kind uint64, stands bool) bool {
		if seen++; seen <= len(c.fans.hashes) && stands { // Those that were withdrawn count too, which bounds the scan.
			c.fans.hashes[seen-1] = hashOf(key[len(prefix):]) | kind
		}
		return seen <= len(c.fans.hashes)
	}
	var likesErr, sharesErr error
	if c.totals.Like > 0 {
		likesErr = f.likes.Scan(prefix, "", func(key string, like codecs.Switch) bool { return add(key, liker, like.On) })
	}
	if c.totals.Share > 0 {
		sharesErr = f.shares.Scan(prefix, "", func(key string, share posts.Post) bool { return add(key, sharer, share.Stands()) })
	}
	err := errors.Join(likesErr, sharesErr)
	c.fans.listed.Store(err == nil && seen <= len(c.fans.hashes))
	return err
}

// engagement returns the reader's part in a post's totals.
func (v viewer) engagement(c *postCard) (liked, shared bool, err error) {
	total := c.totals.Like + c.totals.Share
	if v.reader == "" || total == 0 {
		return false, false, nil
	} else if total <= len(c.fans.hashes) && c.fans.due() {
		if err := v.feeds.listFans(c); err != nil {
			return false, false, err
		}
	}
	if c.fans.listed.Load() {
		for _, fan := range c.fans.hashes {
			liked, shared = liked || fan == v.card.hash|liker, shared || fan == v.card.hash|sharer
		}
		return liked, shared, nil
	}
	if c.totals.Like > 0 {
		var like codecs.Switch
		like, err = v.feeds.likes.Get(codecs.Pair(c.ObjectID, v.reader))
		liked = like.On
	}
	if c.totals.Share > 0 && err == nil {
		var share posts.Post
		share, err = v.feeds.shares.Get(codecs.Pair(c.ObjectID, v.reader))
		shared = share.Stands()
	}
	return liked, shared, err
}
