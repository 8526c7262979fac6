package recommend

import (
	"cmp"
	"context"
	"sync"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/reco"
	"github.com/freshetfeed/freshet/processors/reco/similar"
	"github.com/freshetfeed/freshet/processors/reco/top"
)

// reranked is how many of the posts that are nearest by sketch are compared exactly.
const reranked = 100

// content is this instance's index of the posts that were written last. Reads bring it up to date, so it is as fresh as
// the views, and costs nothing while nobody asks.
type content struct {
	mu    sync.RWMutex
	index similar.Index
	read  map[string]int64 // the last entry taken from each partition's journal
}

type journalEnd struct {
	partition string
	number    int64
}

// search runs a query on the index once that has the cards in the journal.
func (e *Engine) search(query func(*similar.Index) []top.Item[string]) ([]top.Item[string], error) {
	var ends []journalEnd
	var behind int64
	c := &e.content
	c.mu.RLock()
	err := e.journalEnds.Scan("", "", func(partition string, end int64) bool {
		ends, behind = append(ends, journalEnd{partition, end}), max(behind, end-c.read[partition])
		return true
	})
	c.mu.RUnlock()
	if err == nil && behind > 0 {
		err = e.catchUp(ends, min(behind, reco.JournalSize, similar.Capacity/int64(len(ends))))
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	return query(&c.index), err
}

// catchUp takes the last entries of the journals in turn, so that the index holds as many of each.
func (e *Engine) catchUp(ends []journalEnd, entries int64) error {
	c := &e.content
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.read == nil {
		c.read = map[string]int64{}
	}
	for _, end := range ends {
		c.read[end.partition] = max(c.read[end.partition], end.number-entries)
	}
	for range entries {
		for _, end := range ends {
			next := c.read[end.partition] + 1
			if next > end.number {
				continue
			}
			entry, err := e.journal.Get(reco.Slot(end.partition, next))
			if err != nil {
				return err
			}
			card, err := e.cards.Get(entry.Post.Row())
			if err != nil {
				return err
			}
			if entry.Number < next || card.Entry < next { // The view is in the middle of a write.
				continue
			}
			c.read[end.partition] = next
			if card.Entry == next {
				c.index.Add(card.PostID, card.Features)
			}
		}
	}
	return nil
}

func similarText(_ context.Context, r *Reader, offer Offer) error {
	liked, err := r.liked()
	var like []similar.Features
	for i := range liked {
		if liked[i].Terms != "" {
			like = append(like, liked[i].Features)
		}
	}
	if len(like) == 0 {
		return err
	}
	found, err := r.engine.search(func(index *similar.Index) []top.Item[string] { return index.ByTerms(like, maxOffers) })
	offerAll(found, offer)
	return err
}

func similarEmbedding(ctx context.Context, r *Reader, offer Offer) error {
	taste, err := r.taste(ctx)
	if taste == nil {
		return err
	}
	e := r.engine
	near, err := e.search(func(index *similar.Index) []top.Item[string] { return index.Near(taste, maxOffers) })
	if err != nil {
		return err
	}
	var unseen []string
	for i := 0; i < len(near) && len(unseen) < reranked; i++ {
		if seen, err := e.seen(r.ID, near[i].ID); err != nil {
			return err
		} else if !seen {
			unseen = append(unseen, near[i].ID)
		}
	}
	best := top.Best[string]{N: reranked}
	err = e.feeds.VisiblePosts(ctx, r.ID, unseen, func(_ int, post *codecs.Event) (more bool) {
		best.Offer(post.ObjectID, similar.Cosine(taste, post.Embedding))
		return true
	})
	offerAll(best.Items(), offer)
	return err
}

// taste returns the mean direction of the embeddings that the reader liked last, among those as long as the latest.
func (r *Reader) taste(ctx context.Context) (sum []float64, _ error) {
	liked, err := r.liked()
	var ids []string
	for i := range liked {
		if liked[i].Sketch != "" {
			ids = append(ids, liked[i].PostID)
		}
	}
	visitErr := r.engine.feeds.VisiblePosts(ctx, r.ID, ids, func(_ int, post *codecs.Event) (more bool) {
		if unit := similar.Unit(post.Embedding); sum == nil {
			sum = unit
		} else if len(unit) == len(sum) {
			for d, x := range unit {
				sum[d] += x
			}
		}
		return true
	})
	return similar.Unit(sum), cmp.Or(err, visitErr)
}

func offerAll(posts []top.Item[string], offer Offer) {
	for _, post := range posts {
		if !offer(post.ID, post.Score) {
			return
		}
	}
}
