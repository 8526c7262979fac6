package views

import (
	"context"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/graph"
	"github.com/freshetfeed/freshet/topology"
)

// AccountPage is a part of a list of accounts, in byte order of their ids. Cursor is empty on the last.
type AccountPage struct {
	Accounts []string
	// Count is the length of the whole list, with the accounts that pages leave out.
	Count  int
	Cursor string
}

// Followers returns a page of those who follow an account.
func (f *Feeds) Followers(account string, q Query) (AccountPage, error) {
	count, err := f.followerCounts.Get(account)
	if err != nil {
		return AccountPage{}, err
	}
	return listAccounts(f, "followers", account, int(count), q, f.followers, func(string) bool { return true })
}

// Following returns a page of those whom an account follows.
func (f *Feeds) Following(account string, q Query) (AccountPage, error) {
	sum, err := f.accounts.Get(account)
	if err != nil {
		return AccountPage{}, err
	}
	return listAccounts(f, "following", account, sum.Following, q, f.ties, func(tie graph.Tie) bool { return tie.Follow.On })
}

// listAccounts pages through the keys Pair(account, other) of a view whose values pass a test. It leaves out an account that
// is suspended, or in a block with the list's owner or the reader.
func listAccounts[V any](f *Feeds, name, account string, count int, q Query, pairs *topology.View[V], keep func(V) bool) (page AccountPage, err error) {
	if err := CheckID("the account's id", account); err != nil {
		return page, err
	}
	if status, err := f.statuses.Get(account); err != nil {
		return page, err
	} else if status.Erased {
		return page, ErrNotFound
	}
	if _, err := q.size(); err != nil {
		return page, err
	}
	ctx, prefix := context.Background(), codecs.Pair(account, "")
	v, err := f.viewer(ctx, q.Reader, "")
	if err != nil {
		return page, err
	}
	page.Count = count
	page.Accounts, page.Cursor, err = list[string]{
		name:  codecs.Pair(name, account),
		place: func(id *string) codecs.Ref { return codecs.Ref{ActivityID: *id} },
		scan: func(after *codecs.Ref, offer func(id string) bool) error {
			var from string
			if after != nil {
				from = prefix + after.ActivityID + "\x00"
			}
			return pairs.Scan(prefix, from, func(key string, value V) bool { return !keep(value) || offer(key[len(prefix):]) })
		},
		appendVisible: func(shown []string, b *batch, ids []string) ([]string, error) {
			for i := range b.reset(len(ids)) { // An account is to the list's owner as a commenter is to a post's author.
				b.candidates[i].author.id, b.candidates[i].replier.id = account, ids[i]
			}
			if err := b.fetchParties(ctx); err != nil {
				return nil, err
			}
			for i := range b.candidates {
				c := &b.candidates[i]
				if s := b.standingOf(&c.replier); !s.silenced && !s.blocked && !c.blockedBetween() {
					shown = append(shown, ids[i])
				}
			}
			return shown, nil
		},
	}.page(v, q)
	return page, err
}
