package views

import (
	"errors"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/topology"
)

// The kinds of fan, in the low bits of a hash of the account's id.
const (
	liker uint64 = 1 << iota
	sharer
)

// fans are the accounts that like or share a post, if they are few, as they are for most posts.
type fans struct {
	listed bool
	hashes [7]uint64
	stamps [2]topology.Stamp
}

func (f *fans) fresh() bool { return !f.listed || f.stamps[0].Fresh() && f.stamps[1].Fresh() }

func (f *Feeds) loadFans(c *postCard) error {
	if total := c.totals.Like + c.totals.Share; total == 0 || total > len(c.fans.hashes) {
		return nil
	}
	prefix, seen := codecs.Pair(c.ObjectID, ""), 0
	c.fans = fans{listed: true, stamps: [2]topology.Stamp{f.likes.Stamp(c.ObjectID), f.shares.Stamp(c.ObjectID)}}
	add := func(key string, kind uint64, stands bool) bool {
		if seen++; seen > len(c.fans.hashes) { // Those that were withdrawn count too, which bounds the scan.
			c.fans.listed = false
		} else if stands {
			c.fans.hashes[seen-1] = hashOf(key[len(prefix):]) | kind
		}
		return c.fans.listed
	}
	var likesErr, sharesErr error
	if c.totals.Like > 0 {
		likesErr = f.likes.Scan(prefix, "", func(key string, like codecs.Switch) bool { return add(key, liker, like.On) })
	}
	if c.totals.Share > 0 {
		sharesErr = f.shares.Scan(prefix, "", func(key string, e codecs.Event) bool { return add(key, sharer, e.Verb == codecs.Share) })
	}
	return errors.Join(likesErr, sharesErr)
}

// engagement returns the reader's part in a post's totals.
func (v viewer) engagement(c *postCard) (liked, shared bool, err error) {
	if v.reader == "" {
		return false, false, nil
	} else if c.fans.listed {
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
		var share codecs.Event
		share, err = v.feeds.shares.Get(codecs.Pair(c.ObjectID, v.reader))
		shared = share.Verb == codecs.Share
	}
	return liked, shared, err
}
