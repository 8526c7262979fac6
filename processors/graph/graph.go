// Package graph owns who follows, blocks and mutes whom. It keeps one small value for each pair of accounts, so
// nothing grows with an account's follows.
package graph

import (
	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/ingest"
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
)

// Tie is one account's standing towards another.
type Tie struct{ Follow, Block, Mute Switch }

// Switch is the outcome of a verb and its "un-" form.
type Switch struct {
	On      bool
	decided bool
	at      codecs.Time
}

// with takes one more event into account. Its id does not matter: events that tie but for their ids agree.
func (s Switch) with(e codecs.Event) Switch {
	claim := codecs.Claim{At: e.PublishAt, Undoes: e.Verb.Undoes()}
	if s.decided && !claim.Beats(codecs.Claim{At: s.at, Undoes: !s.On}) {
		return s
	}
	return Switch{!claim.Undoes, true, claim.At}
}

// Wire implements [codecs.Wired].
func (t *Tie) Wire(w *codecs.Wire) {
	w.Version(1)
	for _, s := range [...]*Switch{&t.Follow, &t.Block, &t.Mute} {
		if codecs.Bool(w, &s.decided); s.decided {
			codecs.Bool(w, &s.On)
			codecs.Int(w, &s.at)
		}
	}
}

// Account sums up an account's follows.
type Account struct {
	Following int
	// Begun counts the follows that it ever began. Each one outdates the account's cached timeline.
	Begun int
}

// Wire implements [codecs.Wired].
func (a *Account) Wire(w *codecs.Wire) {
	w.Version(1)
	codecs.Int(w, &a.Following)
	codecs.Int(w, &a.Begun)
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

// Group returns the processor.
func Group() topology.Group {
	return topology.Processor(Name,
		topology.Persist(Ties), topology.Persist(Accounts), topology.Output(Follows),
		topology.Input(ingest.Relations, relate),
	)
}

func relate(ctx *topology.Context, actor string, e codecs.Event) error {
	if e.ObjectID == actor {
		return nil
	}
	key := codecs.Pair(actor, e.ObjectID)
	old := Ties.Get(ctx, key)
	tie := old
	switch e.Verb.Base() {
	case codecs.Follow:
		tie.Follow = tie.Follow.with(e)
	case codecs.Block:
		tie.Block = tie.Block.with(e)
	case codecs.Mute:
		tie.Mute = tie.Mute.with(e)
	}
	if tie != old {
		Ties.Set(ctx, key, tie)
	}
	if tie.Follow.On == old.Follow.On {
		return nil
	}
	account := Accounts.Get(ctx, actor)
	if tie.Follow.On {
		account.Following++
		account.Begun++
	} else {
		account.Following--
	}
	Accounts.Set(ctx, actor, account)
	Follows.Emit(ctx, e.ObjectID, FollowChange{actor, tie.Follow.On})
	return nil
}
