package server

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
// show. An old generation hears of no erasure, so it tries again for as long as anything is left.
type cleaner struct {
	server *Server
	live   int

	done          bool
	due           time.Time
	pause         time.Duration
	storesDropped map[int]bool // Dropping keys scans all of Redis, so it is not repeated while Kafka refuses.
}

func (s *Server) newCleaner(live int) *cleaner {
	return &cleaner{server: s, live: live, pause: time.Second, storesDropped: map[int]bool{}}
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
	board := c.server.board
	if outcome.State != control.Deleted && outcome.State != board.Cleanup(c.live).State {
		c.server.log.Warn("could not delete an old generation; trying again every minute", "cause", outcome.Detail)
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
	generations, err := c.server.base.Generations(ctx)
	old := slices.DeleteFunc(generations, func(generation int) bool { return !isOld(generation) })
	if err != nil || len(old) == 0 {
		return nil, err
	}
	running, err := c.server.running.Ask(ctx, struct{}{})
	for name, theirs := range running {
		if slices.ContainsFunc(theirs, isOld) {
			return nil, fmt.Errorf("instance %s still runs an old generation", name)
		}
	}
	return old, err
}

func (c *cleaner) drop(ctx context.Context, generation int) error {
	s := c.server
	if !c.storesDropped[generation] {
		index, err := s.options.openIndex(generation)
		if err != nil {
			return err
		}
		if err := errors.Join(index.Drop(ctx), index.Close(), s.redis.Drop(ctx, s.options.keyPrefix(generation))); err != nil {
			return fmt.Errorf("delete its index and its keys in Redis: %w", err)
		}
		c.storesDropped[generation] = true
	}
	return s.base.Drop(ctx, generation) // Last, since the topics are what shows that it is there.
}

// leftovers returns what is left of the generations before the live one, or nil if nothing is.
func (s *Server) leftovers(live int) *control.Cleanup {
	cleanup := s.board.Cleanup(live)
	if cleanup.State == control.Deleted {
		return nil
	}
	return &cleanup
}

// warnings returns what is wrong with the topics that this instance uses.
func (s *Server) warnings(st *stack) []string {
	if own := st.runtime.Warnings(); len(own) > 0 { // Those of the control topic would say the same again.
		return own
	}
	return s.base.Warnings()
}
