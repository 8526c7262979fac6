package views

import (
	"maps"
	"slices"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/stores/search"
)

// barred is what one page has found that its reader may not see, in a form that the index can leave out. It only spares
// work: the viewer still decides on every entry.
type barred struct {
	// audiences has, by account, the audiences of its own entries.
	audiences map[string]search.Audience
	// terms are those of the shares of posts by accounts whose posts are all out of sight.
	terms []string
	// refusals counts, by account, the refs that were refused.
	refusals map[string]int
}

// barAfter is how many of an account's refs are refused before it is barred. Leaving an account out costs the index about as
// much as finding that many.
const barAfter = 8

// add bars what can be barred of the accounts behind some refused refs.
func (b *barred) add(v viewer, refused []codecs.Ref) error {
	if b.refusals == nil {
		b.refusals, b.audiences = map[string]int{}, map[string]search.Audience{}
	}
	for _, ref := range refused {
		post, err := v.feeds.cards.posts.get(ref.PostID)
		if err != nil {
			return err
		}
		if err := b.addAccount(v, post.ActorID); err != nil {
			return err
		}
		if err := b.addAccount(v, ref.Sharer); err != nil {
			return err
		}
	}
	return nil
}

func (b *barred) addAccount(v viewer, account string) error {
	b.refusals[account]++
	if b.refusals[account] != barAfter || account == "" {
		return nil
	}
	s, err := v.standing(account)
	if err != nil {
		return err
	}
	b.audiences[account] = s.barred()
	if s.barred()&search.Public != 0 {
		b.terms = append(b.terms, search.SharedFrom(account))
	}
	return nil
}

// narrow returns a query that also leaves out what is barred.
func (b *barred) narrow(q search.Query) search.Query {
	except := maps.Clone(b.audiences)
	if except == nil {
		return q
	}
	for account, audiences := range q.Except {
		except[account] |= audiences
	}
	q.Except, q.Without = except, slices.Concat(q.Without, b.terms)
	return q
}
