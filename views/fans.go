package views

import (
	"errors"
	"sync/atomic"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/topology"
)

// The reactions to a post. A list of fans has them in the low bits of a hash of the account's id.
const (
	liked uint64 = 1 << iota
	shared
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
		seen++
		if seen <= len(c.fans.hashes) && stands { // Those that were withdrawn count too, which bounds the scan.
			c.fans.hashes[seen-1] = hashOf(key[len(prefix):]) | kind
		}
		return seen <= len(c.fans.hashes)
	}
	var likesErr, sharesErr error
	if c.totals.Like > 0 {
		likesErr = f.likes.Scan(prefix, "", func(key string, like codecs.Switch) bool { return add(key, liked, like.On) })
	}
	if c.totals.Share > 0 {
		sharesErr = f.shares.Scan(prefix, "", func(key string, share posts.Post) bool { return add(key, shared, share.Stands()) })
	}
	err := errors.Join(likesErr, sharesErr)
	c.fans.listed.Store(err == nil && seen <= len(c.fans.hashes))
	return err
}

// reactionOf returns what a reader has done about a post, if the card can tell.
func (c *postCard) reactionOf(reader *readerCard) (bits uint64, known bool) {
	if c.totals.Like+c.totals.Share == 0 {
		return 0, true
	}
	if !c.fans.listed.Load() {
		return 0, false
	}
	for _, fan := range c.fans.hashes {
		if fan&^tieBits == reader.hash {
			bits |= fan & tieBits
		}
	}
	return bits, true
}

// reaction looks up what a reader has done about a post. It also lists the post's fans, once that is worth it.
func (f *Feeds) reaction(reader string, c *postCard) (bits uint64, _ error) {
	if c.totals.Like+c.totals.Share <= len(c.fans.hashes) && c.fans.due() {
		if err := f.listFans(c); err != nil {
			return 0, err
		}
	}
	if c.totals.Like > 0 {
		like, err := f.likes.Get(codecs.Pair(c.ObjectID, reader))
		if err != nil {
			return 0, err
		}
		if like.On {
			bits |= liked
		}
	}
	if c.totals.Share == 0 {
		return bits, nil
	}
	share, err := f.shares.Get(codecs.Pair(c.ObjectID, reader))
	if share.Stands() {
		bits |= shared
	}
	return bits, err
}
