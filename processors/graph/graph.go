// Package graph owns who follows, blocks and mutes whom, and which accounts are protected, suspended or erased. It keeps
// one small value for each pair of accounts, so nothing grows with an account's follows.
package graph

import (
	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/topology"
)

// Name is the processor's name.
const Name = "graph"

var (
	// Ties holds what an account has done about another, under Pair(actor, other).
	Ties = topology.NewTable(Name, codecs.Binary[Tie]())
	// Accounts sums up each account's follows.
	Accounts = topology.NewTable("accounts", codecs.Binary[Account]())
	// Follows holds each follow that began or ended, keyed by the account that is followed.
	Follows = topology.NewStream("follows", codecs.Binary[FollowChange]())
	// Statuses holds the accounts that were ever protected, suspended or erased.
	Statuses = topology.NewTable("statuses", codecs.Binary[Status]())
	// Erasures holds each account that was erased, as a key.
	Erasures = topology.NewStream("erasures", topology.String)
	// Severed holds the follows of erased accounts that must end: the follower, with the account as the value.
	Severed = topology.NewStream("severed", topology.String)
)

// Tie is one account's standing towards another.
type Tie struct{ Follow, Block, Mute codecs.Switch }

// Wire implements [codecs.Wired].
func (t *Tie) Wire(w *codecs.Wire) {
	w.Version(1)
	t.Follow.Wire(w)
	t.Block.Wire(w)
	t.Mute.Wire(w)
}

// Status is what limits an account as a whole.
type Status struct {
	Protected, Suspended codecs.Switch
	Erased               bool
}

// Silenced reports whether all that the account wrote and shared shows nowhere.
func (s Status) Silenced() bool { return s.Erased || s.Suspended.On }

// Wire implements [codecs.Wired].
func (s *Status) Wire(w *codecs.Wire) {
	w.Version(1)
	s.Protected.Wire(w)
	s.Suspended.Wire(w)
	codecs.Bool(w, &s.Erased)
}

// Account sums up an account's ties.
type Account struct {
	Following int
	// Begun counts the follows that it ever began. Each one outdates the account's cached timeline.
	Begun int
	// Blocking is how many accounts it blocks.
	Blocking int
}

// Wire implements [codecs.Wired].
func (a *Account) Wire(w *codecs.Wire) {
	w.Version(1)
	codecs.Int(w, &a.Following)
	codecs.Int(w, &a.Begun)
	codecs.Int(w, &a.Blocking)
}

// FollowChange is a follow that began or ended.
type FollowChange struct {
	Follower string
	Began    bool
}

// Wire implements [codecs.Wired].
func (f *FollowChange) Wire(w *codecs.Wire) {
	w.Version(1)
	codecs.Text(w, &f.Follower)
	codecs.Bool(w, &f.Began)
}

// Followed returns a reader and those whom the reader follows, from a view of [Ties]. If keep is not nil, their ties must pass it.
func Followed(ties *topology.View[Tie], reader string, keep func(Tie) bool) ([]string, error) {
	authors, prefix := []string{reader}, codecs.Pair(reader, "")
	err := ties.Scan(prefix, "", func(key string, tie Tie) bool {
		if tie.Follow.On && (keep == nil || keep(tie)) {
			authors = append(authors, key[len(prefix):])
		}
		return true
	})
	return authors, err
}
