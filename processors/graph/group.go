package graph

import (
	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/topology"
)

var untie = topology.NewSweep("untie")

// Group returns the processor.
func Group() topology.Group {
	return topology.Processor(Name,
		topology.Persist(Ties), topology.Persist(Accounts), topology.Persist(Statuses),
		topology.Output(Follows), topology.Output(Erasures),
		topology.Input(ingest.Relations, change),
		topology.Feedback(Severed, func(ctx *topology.Context, follower, erased string) error {
			return change(ctx, follower, codecs.Event{Verb: codecs.Unfollow, ObjectID: erased, PublishAt: codecs.Final})
		}),
		topology.OnSweep(untie, Ties, func(ctx *topology.Context, key string, old Tie) {
			actor, other := codecs.Unpair(key)
			Ties.Delete(ctx, key)
			count(ctx, actor, other, old, Tie{})
		}),
	)
}

func change(ctx *topology.Context, account string, e codecs.Event) error {
	status := Statuses.Get(ctx, account)
	switch {
	case status.Erased:
		return nil
	case e.Verb.Ties():
		relate(ctx, account, e)
		return nil
	case e.Verb == codecs.Erase:
		status = Status{Erased: true}
		Erasures.Emit(ctx, account, "")
		untie.Start(ctx, codecs.Pair(account, ""))
	case e.Verb.Base() == codecs.Protect:
		status.Protected = status.Protected.With(e)
	case e.Verb.Base() == codecs.Suspend:
		status.Suspended = status.Suspended.With(e)
	}
	Statuses.Set(ctx, account, status)
	return nil
}

func relate(ctx *topology.Context, actor string, e codecs.Event) {
	if e.ObjectID == actor {
		return
	}
	key := codecs.Pair(actor, e.ObjectID)
	old := Ties.Get(ctx, key)
	tie := old
	switch e.Verb.Base() {
	case codecs.Follow:
		tie.Follow = tie.Follow.With(e)
	case codecs.Block:
		tie.Block = tie.Block.With(e)
	case codecs.Mute:
		tie.Mute = tie.Mute.With(e)
	}
	if tie != old {
		Ties.Set(ctx, key, tie)
		count(ctx, actor, e.ObjectID, old, tie)
	}
}

// count sums up a tie that has changed, and passes on a follow that began or ended.
func count(ctx *topology.Context, actor, other string, old, tie Tie) {
	if tie.Follow.On == old.Follow.On && tie.Block.On == old.Block.On {
		return
	}
	account := Accounts.Get(ctx, actor)
	account.Blocking += step(old.Block, tie.Block)
	if change := step(old.Follow, tie.Follow); change != 0 {
		account.Following, account.Begun = account.Following+change, account.Begun+max(change, 0)
		Follows.Emit(ctx, other, FollowChange{actor, tie.Follow.On})
	}
	Accounts.Set(ctx, actor, account)
}

func step(from, to codecs.Switch) int {
	switch {
	case from.On == to.On:
		return 0
	case to.On:
		return 1
	}
	return -1
}
