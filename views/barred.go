package views

import (
	"context"
	"maps"
	"slices"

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

// add counts a refusal for each of some accounts, and bars what can be barred of those that have had enough.
func (b *barred) add(ctx context.Context, v viewer, refused []string) error {
	if b.refusals == nil {
		b.refusals, b.audiences = map[string]int{}, map[string]search.Audience{}
	}
	var accounts []string
	for _, account := range refused {
		b.refusals[account]++
		if b.refusals[account] == barAfter && account != "" {
			accounts = append(accounts, account)
		}
	}
	standings, err := v.standings(ctx, accounts...)
	for i, s := range standings {
		b.audiences[accounts[i]] = s.barred()
		if s.barred()&search.Public != 0 {
			b.terms = append(b.terms, search.SharedFrom(accounts[i]))
		}
	}
	return err
}

// narrow returns a query that also leaves out what is barred.
func (b *barred) narrow(q search.Query) search.Query {
	if len(b.audiences) == 0 {
		return q
	}
	except := maps.Clone(b.audiences)
	for account, audiences := range q.Except {
		except[account] |= audiences
	}
	q.Except, q.Without = except, slices.Concat(q.Without, b.terms)
	return q
}
