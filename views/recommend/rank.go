package recommend

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/reco"
	"github.com/freshetfeed/freshet/processors/reco/top"
	"github.com/freshetfeed/freshet/views"
)

const (
	// Places is the most entries that a reader can page through from one first page.
	Places = 200
	// maxOffers is how many posts a source may offer. It is stopped earlier once Places of them are unseen.
	maxOffers = 400
	// recallTimeout is how long the sources of one page may wait for a store.
	recallTimeout = 5 * time.Second

	// An author has at most perWindow of any window places in a row, for as long as there are others' posts.
	window, perWindow = 10, 2
	perAuthor         = Places / window * perWindow
)

// members are what an entry of recommendations adds.
type members struct {
	Score   float64  `json:"score"`
	Reasons []string `json:"reasons"`
}

type candidate struct {
	views.Ranked[members]
	author string
	likes  int64
}

// recalled is the personal score of each post that was offered, and the sources that offered it.
type recalled struct {
	top.Sums[string]
	reasons [][]string // by place
}

func (e *Engine) rank(ctx context.Context, id string, weights Weights) ([]views.Ranked[members], error) {
	reader, err := e.reader(id)
	if err != nil {
		return nil, err
	}
	var all recalled
	var pool, surplus []*candidate
	for _, sources := range [][]Source{e.sources, fillers} {
		if len(pool) < Places && err == nil {
			e.recall(ctx, reader, sources, weights, &all)
			pool, surplus, err = e.filter(ctx, id, &all)
		}
	}
	pool = append(pool, surplus[:min(len(surplus), Places-len(pool))]...)
	if err == nil {
		err = e.score(pool, weights)
	}
	slices.SortFunc(pool, func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(b.Extra.Score, a.Extra.Score), a.Ref.Compare(b.Ref))
	})
	return spread(pool), err
}

func (e *Engine) recall(ctx context.Context, reader *Reader, sources []Source, weights Weights, all *recalled) {
	ctx, cancel := context.WithTimeout(ctx, recallTimeout)
	defer cancel()
	for _, source := range sources {
		weight := weights.of(source.Name, source.Weight)
		if weight == 0 {
			continue
		}
		var taken []top.Item[string]
		offers, best := 0, 0.0
		err := source.Recall(ctx, reader, func(postID string, score float64) bool {
			// The filter has the last word, and reports an error. Asking here keeps seen posts from using up the places.
			if seen, _ := e.seen(reader.ID, postID); !seen && score > 0 && !math.IsInf(score, 0) && len(taken) < Places {
				taken, best = append(taken, top.Item[string]{ID: postID, Score: score}), max(best, score)
			}
			offers++
			return offers < maxOffers && len(taken) < Places
		})
		if err != nil {
			e.log.Warn("a recall source failed; the page is made from the others", "source", source.Name, "error", err)
		}
		for _, post := range taken {
			place := int(all.Place(post.ID))
			if place == len(all.reasons) {
				all.reasons = append(all.reasons, nil)
			}
			if !slices.Contains(all.reasons[place], source.Name) {
				all.Items[place].Score += weight * (post.Score / best)
				all.reasons[place] = append(all.reasons[place], source.Name)
			}
		}
	}
}

// filter returns the allowed posts of highest personal score. Those beyond their author's share are the surplus.
func (e *Engine) filter(ctx context.Context, reader string, all *recalled) (pool, surplus []*candidate, _ error) {
	best := all.Best(len(all.Items))
	ids := make([]string, len(best))
	for i, item := range best {
		ids[i] = item.ID
	}
	taken := map[string]int{}
	var filterErr error
	err := e.feeds.VisiblePosts(ctx, reader, ids, func(i int, post *codecs.Event) (more bool) {
		var allowed bool
		allowed, filterErr = e.allowed(reader, post)
		if !allowed || filterErr != nil {
			return filterErr == nil
		}
		c := &candidate{author: post.ActorID}
		c.Ref, c.Extra = post.Ref(), members{best[i].Score, all.reasons[all.Place(ids[i])]}
		taken[c.author]++
		if taken[c.author] > perAuthor {
			surplus = append(surplus, c)
		} else {
			pool = append(pool, c)
		}
		return len(pool) < Places
	})
	return pool, surplus, cmp.Or(err, filterErr)
}

// score turns personal scores into final ones. Each term is from 0 to 1 before its weight.
func (e *Engine) score(pool []*candidate, weights Weights) (err error) {
	closest, newest, mostLikes := 0.0, codecs.Undated, int64(1)
	for _, c := range pool {
		if c.likes, err = e.likeCounts.Get(reco.KeyOf(c.Ref.PostID).Row()); err != nil {
			return err
		}
		closest, newest, mostLikes = max(closest, c.Extra.Score), max(newest, c.Ref.At), max(mostLikes, c.likes)
	}
	for _, c := range pool {
		risk, err := e.risk(c)
		if err != nil {
			return err
		}
		c.Extra.Score = weights[personal]*c.Extra.Score/closest + weights[fresh]*freshness(c.Ref.At, newest) +
			weights[quality]*math.Log1p(float64(c.likes))/math.Log1p(float64(mostLikes)) - weights[safety]*risk
	}
	return nil
}

// risk grows towards 1 with the accounts that saw a post and then blocked or muted its author. Twenty likes offset one.
func (e *Engine) risk(c *candidate) (float64, error) {
	rejecters, err := e.rejecters.Get(reco.KeyOf(c.author).Row())
	driven := 0.0
	for _, rejecter := range rejecters {
		history, err := e.histories.Get(codecs.Pair(rejecter.ID, c.Ref.PostID))
		if err != nil {
			return 0, err
		}
		if since, seen := history.Seen(); seen && since <= rejecter.At {
			driven++
		}
	}
	return driven / (driven + 3 + float64(c.likes)/20), err
}

// spread keeps the order, but has a post wait while its author has their share of the last places.
func spread(pool []*candidate) []views.Ranked[members] {
	places := make([]views.Ranked[members], len(pool))
	for i := range pool {
		before := pool[max(0, i-window+1):i]
		next := i + max(0, slices.IndexFunc(pool[i:], func(c *candidate) bool {
			same := 0
			for _, other := range before {
				if other.author == c.author {
					same++
				}
			}
			return same < perWindow
		}))
		chosen := pool[next]
		copy(pool[i+1:], pool[i:next])
		pool[i], places[i] = chosen, chosen.Ranked
	}
	return places
}
