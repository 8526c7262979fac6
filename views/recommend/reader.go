package recommend

import (
	"sync"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/graph"
	"github.com/freshetfeed/freshet/processors/reco"
	"github.com/freshetfeed/freshet/processors/reco/top"
)

const (
	// recentLikes is how many of a reader's likes stand for their taste in content and creators.
	recentLikes = 16
	// maxTies is how many of a reader's follows, blocks and mutes are read.
	maxTies = 512
)

// Reader is whom a page is for. What sources ask of it is worked out once for the page.
type Reader struct {
	ID string

	engine    *Engine
	likes     reco.Recent[reco.Key]
	liked     func() ([]reco.Card, error)
	following func() ([]string, error)
	together  func() ([]top.Item[reco.Key], error)
}

func (e *Engine) reader(id string) (r *Reader, err error) {
	r = &Reader{ID: id, engine: e}
	r.following = sync.OnceValues(func() ([]string, error) { return e.following(id, maxTies) })
	r.together = sync.OnceValues(func() ([]top.Item[reco.Key], error) { return e.likedTogether(reco.KeyOf(id), r.likes) })
	r.liked = sync.OnceValues(func() (cards []reco.Card, _ error) {
		for _, like := range r.likes[:min(len(r.likes), recentLikes)] {
			if card, known, err := e.cards.Find(like.ID.Row()); err != nil {
				return nil, err
			} else if known {
				cards = append(cards, card)
			}
		}
		return cards, nil
	})
	r.likes, err = e.likes.Get(reco.KeyOf(id).Row())
	return r, err
}

// Liked returns the ids of the last 16 posts that the reader liked, shared or commented on, newest first.
func (r *Reader) Liked() ([]string, error) {
	cards, err := r.liked()
	ids := make([]string, len(cards))
	for i := range cards {
		ids[i] = cards[i].PostID
	}
	return ids, err
}

// Following returns up to 512 accounts that the reader follows and neither blocks nor mutes. Do not change the slice.
func (r *Reader) Following() ([]string, error) { return r.following() }

func (e *Engine) following(account string, ties int) (followed []string, _ error) {
	prefix := codecs.Pair(account, "")
	err := e.ties.Scan(prefix, "", func(key string, tie graph.Tie) bool {
		if tie.Follow.On && !tie.Block.On && !tie.Mute.On {
			followed = append(followed, key[len(prefix):])
		}
		ties--
		return ties > 0
	})
	return followed, err
}

// offerKeys offers the posts that have arrived.
func (e *Engine) offerKeys(posts []top.Item[reco.Key], offer Offer) error {
	for _, post := range posts {
		card, known, err := e.cards.Find(post.ID.Row())
		if err != nil || known && !offer(card.PostID, post.Score) {
			return err
		}
	}
	return nil
}
