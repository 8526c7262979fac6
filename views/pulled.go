package views

import (
	"slices"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/fanout"
	"github.com/freshetfeed/freshet/processors/graph"
	"github.com/freshetfeed/freshet/topology"
)

// pulledDepth is how many of an author's newest entries a card holds: enough for any first page.
const pulledDepth = MaxLimit + 8

// pulledCard holds the newest entries of an author that were not pushed.
type pulledCard struct {
	stamps [2]topology.Stamp
	pulledRefs
}

// pulledRefs is a stretch of an author's pulled entries.
type pulledRefs struct {
	refs []codecs.Ref
	// floor, if set, is the last entry down to which the author's list is whole.
	floor *codecs.Ref
}

func (c *pulledCard) fresh() bool { return c.stamps[0].Fresh() && c.stamps[1].Fresh() }
func (c *pulledCard) bytes() int  { return refBytes * len(c.refs) }

func (f *Feeds) loadPulled(author string) (c *pulledCard, err error) {
	c = &pulledCard{stamps: [2]topology.Stamp{f.pulled.Stamp(author), f.floors.Stamp(author)}}
	c.pulledRefs, err = f.scanPulled(author, codecs.Top, pulledDepth)
	return c, err
}

func (f *Feeds) scanPulled(author string, after codecs.Ref, n int) (found pulledRefs, _ error) {
	err := f.pulled.Scan(codecs.Pair(author, ""), fanout.Key(author, after)+"\x00", func(_ string, ref codecs.Ref) bool {
		found.refs = append(found.refs, ref)
		return len(found.refs) < n
	})
	if err != nil {
		return found, err
	}
	// A scan passes the view's cache by, and so is as new as the one above.
	err = f.floors.Scan(codecs.Pair(author, ""), "", func(_ string, floor codecs.Ref) bool {
		found.floor = &floor
		return false
	})
	return found, err
}

// pulledAfter returns an author's first n pulled entries after a position. Callers must not change them.
func (f *Feeds) pulledAfter(author string, after codecs.Ref, n int) (pulledRefs, error) {
	c, err := f.cards.pulled.get(author)
	if err != nil {
		return pulledRefs{}, err
	}
	from, at := slices.BinarySearchFunc(c.refs, after, codecs.Ref.Compare)
	if at {
		from++
	}
	if rest := c.refs[from:]; len(rest) >= n || len(c.refs) < pulledDepth {
		return pulledRefs{rest[:min(len(rest), n)], c.floor}, nil
	}
	return f.scanPulled(author, after, n)
}

// withPulled merges the pulled authors' entries into a stretch of pushed ones. The result reaches only as far back as
// the shallowest source, since below that another may have entries still to come.
func (t *timeline) withPulled(refs []codecs.Ref, whole bool, after codecs.Ref, n int) ([]codecs.Ref, bool, error) {
	authors, err := t.followedAndPulled()
	if err != nil {
		return nil, false, err
	}
	for _, author := range authors {
		theirs, err := t.pulledAfter(author, after, n+1)
		if err != nil {
			return nil, false, err
		}
		for _, ref := range theirs.refs {
			at, cached := slices.BinarySearchFunc(refs, ref, codecs.Ref.Compare) // A fill caches pulled entries too.
			if at == len(refs) && !whole {
				break
			} else if !cached {
				refs = slices.Insert(refs, at, ref)
			}
			if len(refs) > n {
				refs, whole = refs[:n], false
			}
		}
		if theirs.floor != nil {
			refs = slices.DeleteFunc(refs, func(ref codecs.Ref) bool { return ref.Compare(*theirs.floor) > 0 })
			whole = false
		}
	}
	return refs, whole, nil
}

// pulledFollows are the authors with pulled entries among a reader and those whom the reader follows.
type pulledFollows struct {
	stamp   topology.Stamp
	authors []string
}

// followedAndPulled intersects two sets, either of which may be large, by walking the smaller.
func (t *timeline) followedAndPulled() ([]string, error) {
	if known := t.card.pulled.Load(); known != nil && known.stamp.Fresh() {
		return known.authors, nil
	}
	stamp := t.pulledAuthors.Stamp("")
	var pulled []string
	err := t.pulledAuthors.Scan("", "", func(author, _ string) bool {
		pulled = append(pulled, author)
		return len(pulled) <= t.card.following+1
	})
	candidates, qualifies := pulled, func(author string) (bool, error) {
		if t.card.ties != nil {
			return t.card.tieTo(hashOf(author))&follows != 0 || author == t.reader, nil
		}
		tie, err := t.ties.Get(codecs.Pair(t.reader, author))
		return tie.Follow.On || author == t.reader, err
	}
	if err == nil && len(pulled) > t.card.following+1 {
		candidates, err = graph.Followed(t.ties, t.reader, nil)
		qualifies = func(author string) (bool, error) {
			_, found, err := t.pulledAuthors.Find(author)
			return found, err
		}
	}
	both := slices.Clone(slices.DeleteFunc(candidates, func(author string) bool {
		var ok bool
		if err == nil {
			ok, err = qualifies(author)
		}
		return !ok
	}))
	if err == nil {
		t.card.pulled.Store(&pulledFollows{stamp, both})
	}
	return both, err
}
