package app

import (
	"context"
	"time"

	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app/roster"
	"github.com/freshetfeed/freshet/topology/app/web"
)

// Most jobs keep all their state in Kafka and need nothing in this file. The hooks are for the one feature of a job that keeps
// state elsewhere too, or that has its own kinds of caller. Every hook may be nil. In the feed, its core sets them, so an
// extension must not.

// InstanceHooks tie what outlasts generations to the instance.
type InstanceHooks struct {
	// Guard replaces the default, which asks for the service key.
	Guard web.Guard
	// StatusOf is as in [web.Config].
	StatusOf func(err error) int
	// Witness lets an instance that is alone go on serving while Kafka is down.
	Witness roster.Witness
	// Streams belong to no generation, and can be used through [Instance.Shared].
	Streams []topology.Part
	// Connected is called once Kafka has been reached, and before the instance joins the others. It can add questions.
	Connected func(ctx context.Context) error
	// BeforeSync can fail an [Instance.Sync] at once.
	BeforeSync func(ctx context.Context) error
	// DropGeneration deletes what an old generation has stored outside Kafka. One instance calls it.
	DropGeneration func(ctx context.Context, generation int) error
	// KeepLocal deletes what the data folder has of any other generations. Every instance calls it now and then.
	KeepLocal func(generations []int) error
	// Audited is given every balance of each audit.
	Audited func(ctx context.Context, at time.Time, balances []topology.Balance) error
}

// GenerationHooks tie one generation's state outside Kafka to its topology.
type GenerationHooks struct {
	// Sync is put around each wait for the groups. whole says that the wait covers [topology.Background] groups too.
	Sync func(ctx context.Context, wait func(context.Context) error, whole bool) error
	// Broken says why the generation must be closed and opened again. A service that does not answer is no reason.
	Broken func(ctx context.Context) error
	// Logged returns what the next generation will find in [control.Board.Logged].
	Logged func() int64
	// Configure is called when the board may have changed.
	Configure func()
	// Outdate is called when state has been reset or repaired, so that what was made of it can be forgotten.
	Outdate func()
	// Settings returns the present values of the flags that can be changed at run time.
	Settings func() map[string]string
	// Committed is told of each commit while the generation is live. It must not block.
	Committed func(topology.Commit)
}

// Service is something outside the process that status and /metrics report on.
type Service struct {
	Name string
	// Ping reports whether it answers.
	Ping func(ctx context.Context) error
	// Bytes, if set, returns how much it stores for the job.
	Bytes func(ctx context.Context) (int64, error)
}
