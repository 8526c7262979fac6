package server

import (
	"context"
	"errors"
	"time"

	"github.com/freshetfeed/freshet/stores/search"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app/control"
)

// The control topic says which generation is live and which is being built. Each instance makes its own stacks match
// that, and the one that leads moves the plan on. Every step can be repeated, so a rebuild goes on after any crash.
//
// A generation on standby derives everything from the log that the live one writes. At the switch the live-only groups
// change over. The old generation goes on following the log, and answers reads until the new one has passed a sync; syncs
// wait meanwhile.

// checkEvery is how often an instance makes sure that its topics and its index are still there.
const checkEvery = 3 * time.Second

// openLive opens the live generation, or a new one if that has lost a topic.
func (s *Server) openLive(ctx context.Context) error {
	for {
		plan := s.board.Plan()
		st, err := s.openStack(ctx, plan.Live, plan)
		if err == nil {
			s.replace(st)
			return nil
		} else if !errors.Is(err, control.ErrLost) {
			return err
		}
		s.log.Warn("deriving all state again from the log", "cause", err)
		if err := s.board.GoLive(ctx, plan.Next(), 0); err != nil {
			return err
		}
	}
}

func (s *Server) replace(st *stack) {
	s.live.Store(st)
	s.poke()
}

func (s *Server) closeStacks() (err error) {
	for _, st := range []*stack{s.standby.Load(), s.live.Load()} {
		if st != nil {
			err = errors.Join(err, st.Close())
		}
	}
	return err
}

// supervise is the only goroutine that opens and closes stacks while the server runs.
func (s *Server) supervise(ctx context.Context) {
	for failed := ""; ctx.Err() == nil; {
		if err := s.matchPlan(ctx); err == nil {
			failed = ""
		} else if ctx.Err() == nil && err.Error() != failed {
			failed = err.Error()
			s.log.Error("cannot run the generation that is asked for; trying again", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-s.board.Changed:
		case <-time.After(checkEvery):
		}
	}
}

func (s *Server) matchPlan(ctx context.Context) error {
	s.applyBoard()
	plan, live, standby := s.board.Plan(), s.live.Load(), s.standby.Load()
	if standby != nil && (standby.generation != plan.Live && standby.generation != plan.Building || standby.broken(ctx) != nil) {
		s.discard(s.standby.Swap(nil))
		standby = nil
	}
	if standby != nil && standby.generation == plan.Live {
		if err := s.switchTo(ctx, live, standby); err != nil {
			return err
		}
	} else if cause := live.broken(ctx); cause != nil || live.generation != plan.Live {
		if live.retired.Err() == nil {
			s.log.Warn("starting the topology again", "generation", plan.Live, "cause", cause)
		}
		live.retire()
		s.roster.Lapse()
		live.warm.Store(false) // Only now may others' syncs pass it by.
		s.discard(live)
		return s.openLive(ctx)
	} else if standby == nil && plan.Building != 0 {
		standby, err := s.openStack(ctx, plan.Building, plan)
		if errors.Is(err, control.ErrLost) {
			return s.board.Build(ctx, plan.Next())
		} else if err != nil {
			return err
		}
		s.standby.Store(standby)
	}
	keep := []int{plan.Live, plan.Building}
	err := s.kafka.DropLocal(keep...)
	if s.options.Elasticsearch != "" { // An embedded index from before would never hear of a deletion.
		keep = nil
	}
	return errors.Join(err, search.DropBleve(s.options.bleveDir(), keep...))
}

// broken says why a stack must be opened again. A service that does not answer is no reason.
func (st *stack) broken(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkEvery)
	defer cancel()
	if err := st.runtime.Intact(ctx); errors.Is(err, topology.ErrReplaced) {
		return err
	} else if err := st.config.Index.Ping(ctx); errors.Is(err, search.ErrGone) {
		return err
	}
	return nil
}

func (s *Server) discard(st *stack) {
	if err := st.Close(); err != nil {
		s.log.Warn("a generation did not close cleanly", "generation", st.generation, "error", err)
	}
}

func (s *Server) switchTo(ctx context.Context, old, next *stack) error {
	old.retire()
	old.runtime.Retire()
	for _, stop := range old.onRetire {
		if err := stop(); err != nil {
			return err
		}
	}
	if err := next.runtime.GoLive(ctx); err != nil {
		s.discard(s.standby.Swap(nil)) // It is opened anew, as the live one.
		return err
	}
	if err := next.Feeds.Sync(ctx); err != nil {
		return err
	}
	next.warm.Store(true)
	s.leaving.Store(old)
	s.replace(next)
	s.standby.Store(nil)
	s.log.Info("switched to a new generation", "generation", next.generation)
	deadline := time.Now().Add(shutdownGrace)
	for topology.Sleep(ctx, 20*time.Millisecond) && old.requests.Load() > 0 && time.Now().Before(deadline) {
	}
	s.discard(old)
	s.leaving.Store(nil)
	return nil
}

// lead finishes rebuilds and clears up after them, on one instance.
func (s *Server) lead(ctx context.Context) {
	var cleanup *cleaner
	for pause := 100 * time.Millisecond; topology.Sleep(ctx, pause); pause = 250 * time.Millisecond {
		plan := s.board.Plan()
		if cleanup == nil || cleanup.live != plan.Live {
			cleanup = s.newCleaner(plan.Live)
		}
		var err error
		switch {
		case !s.roster.Leads():
		case plan.Building != 0:
			err = s.finishRebuild(ctx, plan)
		default:
			err = cleanup.step(ctx)
		}
		if err != nil {
			s.log.Debug("a rebuild has to wait", "error", err)
		}
	}
}

// finishRebuild switches once a sync of the new generation is quick on every instance, or will not get quicker.
func (s *Server) finishRebuild(ctx context.Context, plan control.Plan) error {
	for round := 1; ; round++ { // What one round feeds back, the next covers.
		began := time.Now()
		if _, err := s.syncStandby.Ask(ctx, plan.Building); err != nil {
			return err
		} else if round >= 3 && time.Since(began) < time.Second || round >= 8 {
			break
		}
	}
	if s.board.Plan() != plan {
		return nil
	}
	return s.board.GoLive(ctx, plan.Building, s.live.Load().Feeds.Settled())
}
