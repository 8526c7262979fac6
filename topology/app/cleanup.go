package app

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app/control"
)

// cleaner deletes the generations before the live one, and notes on the board what is left, for status and rebuild to
// show. An old generation hears of no deletion, so it tries again for as long as anything is left.
type cleaner struct {
	instance *Instance
	live     int

	done          bool
	due           time.Time
	pause         time.Duration
	storesDropped map[int]bool // That can be slow, so it is not repeated while Kafka refuses.
}

func (in *Instance) newCleaner(live int) *cleaner {
	return &cleaner{instance: in, live: live, pause: time.Second, storesDropped: map[int]bool{}}
}

// step makes an attempt if one is due. An error means that it could not be made yet.
func (c *cleaner) step(ctx context.Context) error {
	if c.done || time.Now().Before(c.due) {
		return nil
	}
	old, err := c.oldGenerations(ctx)
	if err != nil {
		return err
	}
	outcome := control.Cleanup{State: control.Deleted}
	for _, generation := range old {
		err := c.drop(ctx, generation)
		if err == nil || outcome.State == control.Kept { // The first of the worst failures is the one to report.
			continue
		}
		outcome = control.Cleanup{State: control.Kept, Detail: fmt.Sprintf("generation %d is not deleted: %v", generation, err)}
		if errors.Is(err, topology.ErrExpiring) {
			outcome.State = control.Expiring
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	board := c.instance.Board
	if outcome.State != control.Deleted && outcome.State != board.Cleanup(c.live).State {
		c.instance.Log.Warn("could not delete an old generation; trying again every minute", "cause", outcome.Detail)
	}
	if err := board.NoteCleanup(ctx, c.live, outcome); err != nil {
		return err
	}
	c.done = outcome.State == control.Deleted
	c.due = time.Now().Add(c.pause)
	c.pause = min(2*c.pause, time.Minute)
	return nil
}

// oldGenerations returns those that have topics, and fails while an instance still runs one.
func (c *cleaner) oldGenerations(ctx context.Context) ([]int, error) {
	isOld := func(generation int) bool { return generation < c.live }
	generations, err := c.instance.Shared.Generations(ctx)
	old := slices.DeleteFunc(generations, func(generation int) bool { return !isOld(generation) })
	if err != nil || len(old) == 0 {
		return nil, err
	}
	running, err := c.instance.questions.running.Ask(ctx, struct{}{})
	for name, theirs := range running {
		if slices.ContainsFunc(theirs, isOld) {
			return nil, fmt.Errorf("instance %s still runs an old generation", name)
		}
	}
	return old, err
}

func (c *cleaner) drop(ctx context.Context, generation int) error {
	in := c.instance
	if in.Hooks.DropGeneration != nil && !c.storesDropped[generation] {
		if err := in.Hooks.DropGeneration(ctx, generation); err != nil {
			return err
		}
		c.storesDropped[generation] = true
	}
	return in.Shared.Drop(ctx, generation) // Last, since the topics are what shows that it is there.
}

// leftovers returns what is left of the generations before the live one, or nil if nothing is.
func (in *Instance) leftovers(live int) *control.Cleanup {
	cleanup := in.Board.Cleanup(live)
	if cleanup.State == control.Deleted {
		return nil
	}
	return &cleanup
}

// warnings returns what is wrong with the topics that this instance uses.
func (in *Instance) warnings(st *stack) []string {
	if own := st.runtime.Warnings(); len(own) > 0 { // Those of the control topic would say the same again.
		return own
	}
	return in.Shared.Warnings()
}
