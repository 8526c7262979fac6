package views

import (
	"errors"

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

// listAccounts pages through the keys Pair(account, other) of a view whose values pass a test.
func listAccounts[V any](f *Feeds, list, account string, count int, q Query, pairs *topology.View[V], keep func(V) bool) (page AccountPage, err error) {
	if err := CheckID("the account's id", account); err != nil {
		return page, err
	}
	if status, err := f.statuses.Get(account); err != nil {
		return page, err
	} else if status.Erased {
		return page, ErrNotFound
	}
	page.Count = count
	prefix, place := codecs.Pair(account, ""), func(id *string) codecs.Ref { return codecs.Ref{ActivityID: *id} }
	page.Accounts, page.Cursor, err = listed(f, codecs.Pair(list, account), q, place, func(after *codecs.Ref, add func(string) bool) error {
		var from string
		if after != nil {
			from = prefix + after.ActivityID + "\x00"
		}
		var failed error
		err := pairs.Scan(prefix, from, func(key string, value V) bool {
			if !keep(value) {
				return true
			}
			var shows bool
			shows, failed = f.showsInList(key[len(prefix):], account, q.Reader)
			return failed == nil && (!shows || add(key[len(prefix):]))
		})
		return errors.Join(err, failed)
	})
	return page, err
}

// showsInList leaves out an account that is suspended, or in a block with the list's owner or the reader.
func (f *Feeds) showsInList(account, owner, reader string) (bool, error) {
	card, err := f.cards.accounts.get(account)
	if err != nil || card.silenced {
		return false, err
	}
	blocked, err := f.blocked(account, owner)
	if err == nil && !blocked && reader != "" && reader != owner {
		blocked, err = f.blocked(account, reader)
	}
	return err == nil && !blocked, err
}
