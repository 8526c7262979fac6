package recommend

import (
	"context"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/reco"
	"github.com/freshetfeed/freshet/processors/reco/top"
	"github.com/freshetfeed/freshet/views"
)

var standard = []Source{
	{"liked-together", 1, likedTogether},
	{"followed", 0.6, followed},
	{"followed-by-followed", 0.3, followedByFollowed},
	{"similar-creators", 0.2, similarCreators},
	{"similar-embedding", 0.3, similarEmbedding},
	{"similar-text", 0.1, similarText},
}

// fillers are asked only when the other sources leave a list short.
var fillers = []Source{
	{"hot", 0.02, listed((*views.Feeds).HotRefs)},
	{"recent", 0.005, listed((*views.Feeds).RecentRefs)},
}

const (
	// The second degree is read through this many followed accounts, and this many ties of each.
	bridges, tiesPerBridge = 8, 64
	// maxCreators is how many authors a source takes posts from, beyond those that the reader follows.
	maxCreators = 24
)

func likedTogether(_ context.Context, r *Reader, offer Offer) error {
	posts, err := r.together()
	if err != nil {
		return err
	}
	return r.engine.offerKeys(posts, offer)
}

func followed(_ context.Context, r *Reader, offer Offer) error {
	accounts, err := r.following()
	if err != nil {
		return err
	}
	authors := make([]top.Item[reco.Key], len(accounts))
	for i, account := range accounts {
		authors[i] = top.Item[reco.Key]{ID: reco.KeyOf(account), Score: 1}
	}
	return r.engine.offerAuthors(authors, offer)
}

func followedByFollowed(_ context.Context, r *Reader, offer Offer) error {
	accounts, err := r.following()
	if err != nil {
		return err
	}
	known := map[string]bool{r.ID: true}
	for _, account := range accounts {
		known[account] = true
	}
	var paths top.Sums[reco.Key]
	for i, n := 0, min(bridges, len(accounts)); i < n; i++ {
		theirs, err := r.engine.following(accounts[i*len(accounts)/n], tiesPerBridge)
		if err != nil {
			return err
		}
		for _, account := range theirs {
			if !known[account] {
				paths.Add(reco.KeyOf(account), 1)
			}
		}
	}
	return r.engine.offerAuthors(paths.Best(maxCreators), offer)
}

// similarCreators takes the authors whom the reader liked, and those whom the same people like. So it reaches their
// new posts, which nobody has liked yet.
func similarCreators(_ context.Context, r *Reader, offer Offer) error {
	liked, err := r.liked()
	if err != nil {
		return err
	}
	together, err := r.together()
	if err != nil {
		return err
	}
	var authors top.Sums[reco.Key]
	for i := range liked {
		authors.Add(liked[i].Author, 1)
	}
	for _, post := range together[:min(len(together), maxCreators)] {
		if card, known, err := r.engine.cards.Find(post.ID.Row()); err != nil {
			return err
		} else if known {
			authors.Add(card.Author, post.Score/together[0].Score)
		}
	}
	return r.engine.offerAuthors(authors.Best(recentLikes+maxCreators), offer)
}

// offerAuthors offers some authors' last posts, the newer first.
func (e *Engine) offerAuthors(authors []top.Item[reco.Key], offer Offer) (err error) {
	lists, newest := make([]reco.Recent[reco.Key], len(authors)), codecs.Undated
	for i, author := range authors {
		if lists[i], err = e.authored.Get(author.ID.Row()); err != nil {
			return err
		} else if len(lists[i]) > 0 {
			newest = max(newest, lists[i][0].At)
		}
	}
	best := top.Best[reco.Key]{N: maxOffers}
	for i, posts := range lists {
		for _, post := range posts {
			best.Offer(post.ID, authors[i].Score*(1+freshness(post.At, newest)))
		}
	}
	return e.offerKeys(best.Items(), offer)
}

// freshness is 1 for the newest post, a half for one that is a day older, and a third for two days.
func freshness(at, newest codecs.Time) float64 {
	return 1 / (1 + float64(newest-at)/float64((24*time.Hour).Microseconds()))
}

// listed makes a source of a list that is the same for everyone.
func listed(list func(*views.Feeds, context.Context) ([]codecs.Ref, error)) func(context.Context, *Reader, Offer) error {
	return func(ctx context.Context, r *Reader, offer Offer) error {
		refs, err := list(r.engine.feeds, ctx)
		for i, ref := range refs {
			if !offer(ref.PostID, 1/float64(10+i)) {
				break
			}
		}
		return err
	}
}
