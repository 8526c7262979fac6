package app

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app/control"
	"github.com/freshetfeed/freshet/topology/app/web"
)

// The control topic says which generation is live and which is being built. Each instance makes its own stacks match
// that, and the one that leads moves the plan on. Every step can be repeated, so a rebuild goes on after any crash.
//
// A generation on standby derives everything from the log that the live one writes. At the switch the live-only groups
// change over. The old generation goes on following the log, and answers reads until the new one has passed a sync; syncs
// wait meanwhile.

// checkEvery is how often an instance makes sure that its topics and its stores are still there.
const checkEvery = 3 * time.Second

// openLive opens the live generation, or a new one if that has lost a topic.
func (in *Instance) openLive(ctx context.Context) error {
	for {
		plan := in.Board.Plan()
		st, err := in.openStack(ctx, plan.Live, plan)
		if err == nil {
			in.replace(st)
			return nil
		} else if !errors.Is(err, control.ErrLost) {
			return err
		}
		in.Log.Warn("deriving all state again from the log", "cause", err)
		if err := in.Board.GoLive(ctx, plan.Next(), 0); err != nil {
			return err
		}
	}
}

func (in *Instance) replace(st *stack) {
	in.live.Store(st)
	in.requestCatchUp()
}

func (in *Instance) closeStacks() (err error) {
	for _, st := range []*stack{in.standby.Load(), in.live.Load()} {
		if st != nil {
			err = errors.Join(err, st.lifetime.close())
		}
	}
	return err
}

// supervise is the only goroutine that opens and closes stacks while the server runs.
func (in *Instance) supervise(ctx context.Context) {
	for failed := ""; ctx.Err() == nil; {
		if err := in.matchPlan(ctx); err == nil {
			failed = ""
		} else if ctx.Err() == nil && err.Error() != failed {
			failed = err.Error()
			in.Log.Error("cannot run the generation that is asked for; trying again", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-in.Board.Changed:
		case <-time.After(checkEvery):
		}
	}
}

func (in *Instance) matchPlan(ctx context.Context) error {
	in.applyBoard()
	plan, live, standby := in.Board.Plan(), in.live.Load(), in.standby.Load()
	if standby != nil && (standby.root.Number != plan.Live && standby.root.Number != plan.Building || standby.broken(ctx) != nil) {
		in.discard(in.standby.Swap(nil))
		standby = nil
	}
	if standby != nil && standby.root.Number == plan.Live {
		if err := in.switchTo(ctx, live, standby); err != nil {
			return err
		}
	} else if cause := live.broken(ctx); cause != nil || live.root.Number != plan.Live {
		if live.retired.Err() == nil {
			in.Log.Warn("starting the topology again", "generation", plan.Live, "cause", cause)
		}
		live.retire()
		in.Roster.Lapse()
		live.restored.Store(false) // Only now may others' syncs pass it by.
		in.discard(live)
		return in.openLive(ctx)
	} else if standby == nil && plan.Building != 0 {
		standby, err := in.openStack(ctx, plan.Building, plan)
		if errors.Is(err, control.ErrLost) {
			return in.Board.Build(ctx, plan.Next())
		} else if err != nil {
			return err
		}
		in.standby.Store(standby)
	}
	keep := []int{plan.Live, plan.Building}
	err := in.kafka.DropLocal(keep...)
	if in.Hooks.KeepLocal != nil {
		err = errors.Join(err, in.Hooks.KeepLocal(keep))
	}
	return err
}

// broken says why a stack must be opened again. A service that does not answer is no reason.
func (st *stack) broken(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkEvery)
	defer cancel()
	if err := st.runtime.Intact(ctx); errors.Is(err, topology.ErrReplaced) {
		return err
	}
	if st.hooks.Broken != nil {
		return st.hooks.Broken(ctx)
	}
	return nil
}

func (in *Instance) discard(st *stack) {
	if err := st.lifetime.close(); err != nil {
		in.Log.Warn("a generation did not close cleanly", "generation", st.root.Number, "error", err)
	}
}

func (in *Instance) switchTo(ctx context.Context, old, next *stack) error {
	old.retire()
	old.runtime.Retire()
	for _, stop := range old.onRetire {
		if err := stop(); err != nil {
			return err
		}
	}
	if err := next.runtime.GoLive(ctx); err != nil {
		in.discard(in.standby.Swap(nil)) // It is opened anew, as the live one.
		return err
	}
	if err := in.catchUp(ctx, next); err != nil {
		return err
	}
	next.restored.Store(true)
	in.leaving.Store(old)
	in.replace(next)
	in.standby.Store(nil)
	in.Log.Info("switched to a new generation", "generation", next.root.Number)
	deadline := time.Now().Add(shutdownGrace)
	for topology.Sleep(ctx, 20*time.Millisecond) && old.requests.Load() > 0 && time.Now().Before(deadline) {
	}
	in.discard(old)
	in.leaving.Store(nil)
	return nil
}

// lead finishes rebuilds and clears up after them, on one instance.
func (in *Instance) lead(ctx context.Context) {
	var cleanup *cleaner
	var failingSince time.Time
	for pause := 100 * time.Millisecond; topology.Sleep(ctx, pause); pause = 250 * time.Millisecond {
		plan := in.Board.Plan()
		if cleanup == nil || cleanup.live != plan.Live {
			cleanup = in.newCleaner(plan.Live)
		}
		var err error
		switch {
		case !in.Roster.Leads():
		case plan.Building != 0:
			err = in.finishRebuild(ctx, plan)
		default:
			err = cleanup.step(ctx)
		}
		switch {
		case err == nil || ctx.Err() != nil:
			failingSince = time.Time{}
		case failingSince.IsZero(): // It is usual for a moment, until every instance has opened the new generation.
			failingSince = time.Now()
		case time.Since(failingSince) > time.Minute:
			failingSince = time.Now()
			in.Log.Warn("a rebuild has to wait", "error", err)
		}
	}
}

// finishRebuild switches once a sync of the new generation is quick on every instance, or will not get quicker.
func (in *Instance) finishRebuild(ctx context.Context, plan control.Plan) error {
	for round := 1; ; round++ { // What one round feeds back, the next covers.
		began := time.Now()
		if _, err := in.questions.syncStandby.Ask(ctx, plan.Building); err != nil {
			return err
		} else if round >= 3 && time.Since(began) < time.Second || round >= 8 {
			break
		}
	}
	if in.Board.Plan() != plan {
		return nil
	}
	var logged int64
	if hook := in.live.Load().hooks.Logged; hook != nil {
		logged = hook()
	}
	return in.Board.GoLive(ctx, plan.Building, logged)
}

// Rebuild asks for everything to be derived again, or for one processor to be reset and run again.
type Rebuild struct {
	Processor string `json:"processor,omitempty"`
	// Generation, in the answer, is the one that will have the result.
	Generation int `json:"generation,omitempty"`
}

// rebuild returns once the work has begun. Asking for all again while a rebuild runs joins that one.
func (in *Instance) rebuild(r *http.Request, _ url.Values) (Rebuild, error) {
	ctx := r.Context()
	request, err := web.ReadJSON[Rebuild](r)
	if err == nil {
		err = in.Board.Refresh(ctx)
	}
	if err != nil {
		return request, err
	}
	plan := in.Board.Plan()
	if request.Processor == "" {
		request.Generation = cmp.Or(plan.Building, plan.Next())
		if plan.Building == 0 {
			err = in.Board.Build(ctx, request.Generation)
		}
		return request, err
	}
	if err := in.live.Load().runtime.CanRerun(ctx, request.Processor); err != nil {
		return request, web.Problem{Status: http.StatusConflict, Detail: err.Error() + "; " + in.rebuildAdvice()}
	}
	if err := in.Board.Rerun(ctx, plan.Live, request.Processor); err != nil {
		return request, err
	}
	return Rebuild{request.Processor, plan.Live}, in.Refresh(ctx)
}

func (in *Instance) rebuildAdvice() string {
	return in.job.Name + " rebuild --all derives everything again"
}
