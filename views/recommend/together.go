package recommend

import (
	"math"
	"slices"
	"sync"

	"github.com/freshetfeed/freshet/processors/reco"
	"github.com/freshetfeed/freshet/processors/reco/top"
)

// The bounds on the work of one page, whatever the size of the data.
const (
	maxSeeds      = 128    // of the reader's likes, whose likers are read
	maxShortlist  = 800    // of those likers, whose lengths are read
	maxNeighbours = 400    // of those, whose likes are read
	maxLinks      = 30_000 // of their likes
)

// The constants of the model.
const (
	ridge, ridgePerLike = 300, 3
	sweeps              = 3
)

// workspace is the memory of one call of likedTogether.
type workspace struct {
	accounts, posts top.Sums[reco.Key]
	places          []int32 // the neighbours' likes, end to end, as places in posts
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// likedTogether scores posts by a linear item-to-item model.
//
// With X the matrix of accounts' likes and x the reader's row, ridge regression of each post on all posts gives the
// scores x(XᵀX+λ)⁻¹XᵀX. That item-to-item matrix is too large to keep, and every like changes all of it. But the scores
// also equal αX, where (XXᵀ+λ)α = Xxᵀ, and α is small for all but the accounts that like what the reader likes. So the
// stream keeps only X, by row and by column, and each read solves for those accounts.
func (e *Engine) likedTogether(reader reco.Key, likes reco.Recent[reco.Key]) ([]top.Item[reco.Key], error) {
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	w.accounts.Reset()
	w.posts.Reset()
	w.places = w.places[:0]
	neighbours, err := e.neighbours(reader, likes, &w.accounts)
	if err != nil {
		return nil, err
	}
	for _, like := range likes { // The reader's come first.
		w.posts.Place(like.ID)
	}
	var rows [][]int32
	for i := 0; i < len(neighbours) && len(w.places) < maxLinks; i++ {
		theirs, err := e.likes.Get(neighbours[i].ID.Row())
		if err != nil {
			return nil, err
		}
		for _, like := range theirs {
			w.places = append(w.places, w.posts.Place(like.ID))
		}
		rows = append(rows, w.places[len(w.places)-len(theirs):])
	}
	best := top.Best[reco.Key]{N: maxOffers}
	for place, score := range solve(rows, len(likes), len(w.posts.Items)) {
		if place >= len(likes) {
			best.Offer(w.posts.Items[place].ID, score)
		}
	}
	// The accounts that were left out would have counted against what everyone likes.
	discounted := top.Best[reco.Key]{N: maxOffers}
	for _, post := range best.Items() {
		count, err := e.likeCounts.Get(post.ID.Row())
		if err != nil {
			return nil, err
		}
		discounted.Offer(post.ID, post.Score*math.Pow(200+float64(min(count, 1000)), -0.6))
	}
	return discounted.Items(), nil
}

// neighbours returns the accounts that share most likes with a reader. A rare like counts for more, and an account that
// likes everything for less.
func (e *Engine) neighbours(reader reco.Key, likes reco.Recent[reco.Key], shared *top.Sums[reco.Key]) ([]top.Item[reco.Key], error) {
	for _, like := range likes[:min(len(likes), maxSeeds)] {
		likers, err := e.likers.Get(like.ID.Row())
		if err != nil {
			return nil, err
		}
		count, err := e.likeCounts.Get(like.ID.Row())
		if err != nil {
			return nil, err
		}
		weight := math.Pow(float64(max(count, 1)), -0.3)
		for _, liker := range likers {
			if liker.ID != reader {
				shared.Add(liker.ID, weight)
			}
		}
	}
	best := top.Best[reco.Key]{N: maxNeighbours}
	for _, account := range shared.Best(maxShortlist) {
		length, err := e.lengths.Get(account.ID.Row())
		if err != nil {
			return nil, err
		}
		if length > 1 { // Otherwise it has nothing to add.
			best.Offer(account.ID, account.Score*math.Pow(10+float64(length), -0.7))
		}
	}
	return best.Items(), nil
}

// solve returns αX by coordinate descent, for a reader who likes the first posts. The closest row goes last in each
// sweep, so that it has the last word.
func solve(rows [][]int32, liked, posts int) []float64 {
	residual, alpha := make([]float64, posts), make([]float64, len(rows)) // αX - x, and α
	for i := range liked {
		residual[i] = -1
	}
	for range sweeps {
		for v, row := range slices.Backward(rows) {
			penalty := ridge + ridgePerLike*float64(len(row))
			slope := penalty * alpha[v]
			for _, post := range row {
				slope += residual[post]
			}
			step := -slope / (penalty + float64(len(row)))
			alpha[v] += step
			for _, post := range row {
				residual[post] += step
			}
		}
	}
	return residual
}
