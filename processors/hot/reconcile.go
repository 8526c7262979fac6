package hot

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/topology"
)

// Report says what a reconciliation found.
type Report struct {
	// Checked is the number of posts that were recounted, and Corrected of those whose tallies were wrong.
	Checked   int `json:"checked"`
	Corrected int `json:"corrected"`
}

// Reconcile recounts every post that has not expired from the log, corrects the tallies that differ, and makes the
// ZSets anew. Events may arrive meanwhile, and reads stay right.
func (l *Lists) Reconcile(ctx context.Context) (report Report, _ error) {
	c, err := l.newLogCount(ctx)
	if err != nil {
		return report, err
	}
	drifted, err := c.drifted(ctx)
	if err == nil && len(drifted) > 0 {
		err = c.repair(ctx, drifted)
	}
	if err == nil {
		err = l.command(ctx, c.stale, act{verb: recheck})
	}
	if err == nil {
		err = l.refill(ctx, slices.Collect(maps.Keys(c.scopes))...)
	}
	return Report{len(c.posts), len(drifted)}, err
}

// command sends one act to each of some posts, and waits for it to take effect.
func (l *Lists) command(ctx context.Context, postIDs []string, a act) error {
	if len(postIDs) == 0 {
		return nil
	}
	records := make([]topology.Record[act], len(postIDs))
	for i, id := range postIDs {
		records[i] = topology.Record[act]{Key: id, Value: a}
	}
	if err := weighed.Publish(ctx, l.host, records...); err != nil {
		return err
	}
	return l.wait(ctx)
}

// logCount is one pass over the log that counts engagement again.
type logCount struct {
	*Lists
	clock  Clock
	began  codecs.Time
	posts  map[string]*recounted
	scopes map[string]bool
	stale  []string // posts that should be looked at again
	shares *topology.View[posts.Post]
	erased map[string]bool // Their likes and shares are withdrawn, with nothing in the log to say so.
}

func (l *Lists) newLogCount(ctx context.Context) (c *logCount, err error) {
	c = &logCount{Lists: l, began: codecs.TimeOf(time.Now()), posts: map[string]*recounted{}, erased: map[string]bool{}, scopes: map[string]bool{"": true}}
	if err := l.wait(ctx); err != nil {
		return nil, err
	}
	if c.shares, err = posts.Shares.View(l.host); err != nil {
		return nil, err
	}
	if c.clock, err = l.Clock(); err != nil {
		return nil, err
	}
	return c, l.tallies.Scan("", "", func(id string, t Tally) bool {
		expired := l.Expired(t.Ref.At, c.clock)
		if expired || !t.listable || t.unjudged() {
			c.stale = append(c.stale, id)
		}
		if !expired {
			c.posts[id], c.scopes[t.Scope] = &recounted{author: t.Author, tallied: t.Counts()}, true
		}
		return true
	})
}

type recounted struct {
	author  string
	tallied Counts
	members map[string]*member
	// recent is how many events came too late for it to be known whether the tally had them.
	recent int
}

// each visits the log's engagements with posts that have not expired.
func (c *logCount) each(ctx context.Context, visit func(e *codecs.Event, post *recounted) error) error {
	for r, err := range ingest.ReadAll(ctx, c.host) {
		if err != nil {
			return err
		}
		e := &r.Value
		if e.Verb == codecs.Erase {
			c.erased[e.ActorID] = true
		}
		if _, engages := kindOf(e.Verb); !engages {
			continue
		}
		if c.posts[e.ObjectID] == nil {
			post, exists, err := c.Lists.posts.Find(e.ObjectID)
			if err != nil {
				return err
			} else if !exists || c.Expired(post.PublishAt, c.clock) {
				continue
			}
			c.posts[e.ObjectID] = &recounted{author: post.ActorID}
			if post.ReceivedAt >= c.began { // All its engagement may have been waiting for it.
				c.posts[e.ObjectID].recent = math.MaxInt32
			}
		}
		if err := visit(e, c.posts[e.ObjectID]); err != nil {
			return err
		}
	}
	return nil
}

func (c *logCount) drifted(ctx context.Context) (ids []string, _ error) {
	err := c.each(ctx, func(e *codecs.Event, post *recounted) error {
		if e.ReceivedAt >= c.began {
			post.recent++
			return nil
		}
		if post.members == nil {
			post.members = map[string]*member{}
		}
		if post.members[e.ActorID] == nil {
			post.members[strings.Clone(e.ActorID)] = new(member)
		}
		post.members[e.ActorID].add(actOf(*e, ""))
		return nil
	})
	for id, post := range c.posts {
		t := Tally{Author: post.author}
		for actor, m := range post.members {
			if c.erased[actor] {
				m.stances[Like].stands, m.stances[Share].stands = false, false
			}
			if m.stances[Share].stands {
				var shareErr error
				m.shareRemoved, shareErr = c.shareRemoved(id, actor)
				err = cmp.Or(err, shareErr)
			}
			t.count(actor, m, +1)
		}
		post.members = nil
		if t.Counts().distance(post.tallied) > post.recent {
			ids = append(ids, id)
		}
	}
	return ids, err
}

func (c *logCount) shareRemoved(post, actor string) (bool, error) {
	share, err := c.shares.Get(codecs.Pair(post, actor))
	return isRemoved(&share), err
}

func (c Counts) distance(other Counts) (sum int) {
	for _, d := range []int{c.Like - other.Like, c.Comment - other.Comment, c.Share - other.Share, c.UV - other.UV} {
		sum += max(d, -d)
	}
	return sum
}

// repair opens a round for some posts, sends all their engagement again, and then drops the members that the round has
// not touched. The log is read after the round has opened, so every true member is either in it or arrives later.
func (c *logCount) repair(ctx context.Context, ids []string) error {
	if err := c.command(ctx, ids, act{verb: openRound, at: c.began}); err != nil {
		return err
	}
	slices.Sort(ids)
	var batch []topology.Record[act]
	err := c.each(ctx, func(e *codecs.Event, post *recounted) (err error) {
		if _, drifted := slices.BinarySearch(ids, e.ObjectID); !drifted {
			return nil
		}
		if (e.Verb == codecs.Like || e.Verb == codecs.Share) && c.erased[e.ActorID] {
			e.Verb = "un" + e.Verb
		}
		if e.Verb == codecs.Share {
			removed, err := c.shareRemoved(e.ObjectID, e.ActorID)
			if err != nil {
				return err
			}
			batch = append(batch, topology.Record[act]{Key: e.ActorID, Value: shareFate(e, removed)})
		}
		batch = append(batch, topology.Record[act]{Key: e.ActorID, Value: actOf(*e, post.author)})
		if len(batch) >= chunk {
			err, batch = acts.Publish(ctx, c.host, batch...), batch[:0]
		}
		return err
	})
	if err == nil && len(batch) > 0 {
		err = acts.Publish(ctx, c.host, batch...)
	}
	if err == nil {
		err = c.wait(ctx)
	}
	if err != nil {
		return err
	}
	return c.command(ctx, ids, act{verb: closeRound, at: c.began})
}
