package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/freshetfeed/freshet/topology"
)

// A sync promises that what it has covered shows on every instance. But the others stop waiting for an instance whose beats do not
// arrive. That one may then lack synced writes, so it is unready until it has caught up. Package roster has the argument.
//
// Readiness is kept for each feature, so that one slow or failing processor takes only its own routes down. The instance is ready
// once the essential features have caught up. Any other feature is ready once it has caught up too, in the roster's present
// term: that is, with no time since in which the instance might have missed a sync.

// Scope says which groups a wait covers. It also covers the groups that feed those, except background groups.
type Scope uint8

// The scopes.
const (
	// Everything is every group.
	Everything Scope = iota
	// Essential is the groups of the essential features.
	Essential
	// Foreground is Essential, except for [topology.Background] groups and their backlog.
	Foreground
)

const (
	// featureGrace is how long readiness waits for features that are not essential. Most need less, and then no route answers
	// 503 after /readyz has answered 200.
	featureGrace = time.Second
	// pollEvery is the pause between two looks at something that is about to change.
	pollEvery = 10 * time.Millisecond
	// switchPatience is how long a sync waits for the successor of a generation that has retired.
	switchPatience = time.Minute
)

var errRestoring = errors.New("state is being restored")

func (in *Instance) ready() error {
	if !in.driven() && !in.Roster.Ready() {
		return errRestoring
	}
	return nil
}

// hasOwnReadiness reports whether the feature has a readiness of its own.
func (f *openFeature) hasOwnReadiness() bool { return !f.Essential && len(f.groups) > 0 }

func (f *openFeature) label() string { return cmp.Or(f.Name, strings.Join(f.groups, "+")) }

func (in *Instance) isBehind(f *openFeature) bool {
	return !in.driven() && f.hasOwnReadiness() && f.caughtUp.Load() != in.Roster.Term()
}

func (in *Instance) featureReady(f *openFeature) error {
	if err := in.ready(); err != nil {
		return err
	}
	if in.isBehind(f) {
		return fmt.Errorf("the state of %s is being restored", f.label())
	}
	return nil
}

// noteCaughtUp records the end of a wait that began in some term. Waits can end out of order, so it keeps the highest term.
func (f *openFeature) noteCaughtUp(term int64) {
	for known := f.caughtUp.Load(); known < term; known = f.caughtUp.Load() {
		f.caughtUp.CompareAndSwap(known, term)
	}
}

func (st *stack) await(ctx context.Context, scope Scope) error {
	switch scope {
	case Essential:
		return st.root.Host.Await(ctx, st.essential...)
	case Foreground:
		return st.root.Host.Await(ctx, st.foreground...)
	}
	return st.root.Host.Sync(ctx)
}

// sync waits for the groups, and lets the Sync hook bring stores outside Kafka up to date.
func (st *stack) sync(ctx context.Context, scope Scope) error {
	wait := func(ctx context.Context) error { return st.await(ctx, scope) }
	if st.hooks.Sync == nil {
		return wait(ctx)
	}
	return st.hooks.Sync(ctx, wait, scope != Foreground)
}

type syncRequest struct {
	From  string
	Scope Scope
}

// Sync returns once all that was published before the call has passed the groups in a scope, and shows on every ready instance.
func (in *Instance) Sync(ctx context.Context, scope Scope) error {
	if in.driven() {
		return in.SyncHere(ctx, scope)
	}
	if in.Hooks.BeforeSync != nil {
		if err := in.Hooks.BeforeSync(ctx); err != nil {
			return err
		}
	}
	if _, err := in.questions.syncLive.Ask(ctx, syncRequest{in.Roster.Name, scope}); err != nil {
		return err
	}
	return in.Roster.AwaitUnheard(ctx)
}

func (in *Instance) answerSync(ctx context.Context, request syncRequest) error {
	// An instance that is still restoring answers others at once. It serves nothing yet, and syncs before it does.
	st := in.live.Load()
	if request.From != in.Roster.Name && (st == nil || !st.restored.Load()) {
		return nil
	}
	return in.SyncHere(ctx, request.Scope)
}

// SyncHere is [Instance.Sync] for this instance alone.
func (in *Instance) SyncHere(ctx context.Context, scope Scope) error {
	if in.driven() { // Waiting for everything costs nothing there, and reports every handler that fails.
		return in.live.Load().sync(ctx, Everything)
	}
	return in.onLiveGeneration(ctx, func(ctx context.Context, st *stack) error {
		ready := in.Roster.Ready()
		if !ready {
			if err := in.becomeReady(ctx, st); err != nil {
				return err
			}
		}
		switch {
		case scope == Everything:
			return in.syncEverything(ctx, st)
		case ready:
			return st.sync(ctx, scope)
		}
		return nil // Becoming ready has covered the essential groups.
	})
}

// syncEverything waits for every group, after which every feature has caught up.
func (in *Instance) syncEverything(ctx context.Context, st *stack) error {
	term := in.Roster.Term()
	if err := st.sync(ctx, Everything); err != nil {
		return err
	}
	for _, f := range st.features {
		f.noteCaughtUp(term)
	}
	return nil
}

// onLiveGeneration has the live generation do something. If that one retires meanwhile, its successor does it again.
func (in *Instance) onLiveGeneration(ctx context.Context, do func(context.Context, *stack) error) error {
	for waited := time.Duration(0); waited < switchPatience; waited += pollEvery {
		st := in.live.Load()
		if st.retired.Err() == nil {
			attempt, cancel := context.WithCancel(ctx)
			detach := context.AfterFunc(st.retired, cancel)
			err := do(attempt, st)
			detach()
			cancel()
			if st.retired.Err() == nil {
				return err
			}
		}
		if !topology.Sleep(ctx, pollEvery) {
			return context.Cause(ctx)
		}
	}
	return errors.New("the switch to a new generation has not finished")
}

// becomeReady catches up, and makes the instance ready if it was heard throughout.
func (in *Instance) becomeReady(ctx context.Context, st *stack) error {
	if !st.restored.Load() {
		if err := st.sync(ctx, Essential); err != nil {
			return err
		}
		st.restored.Store(true)
	}
	return in.Roster.CatchUp(func() error { return errors.Join(in.catchUp(ctx, st), st.retired.Err()) })
}

// catchUp waits for the essential features, and a little longer for the others. Those go on by themselves.
func (in *Instance) catchUp(ctx context.Context, st *stack) error {
	for _, f := range st.features {
		topology.Notify(f.wake)
	}
	if err := st.sync(ctx, Essential); err != nil {
		return err
	}
	grace, cancel := context.WithTimeout(ctx, featureGrace)
	defer cancel()
	for slices.ContainsFunc(st.features, in.isBehind) && topology.Sleep(grace, pollEvery) {
		continue
	}
	return nil
}

// maintainFeatureReadiness has a feature's groups catch up whenever it is woken.
func (in *Instance) maintainFeatureReadiness(ctx context.Context, f *openFeature) {
	for logged := ""; ; {
		select {
		case <-ctx.Done():
			return
		case <-f.wake:
		}
		term := in.Roster.Term()
		err := f.generation.Host.Await(ctx, f.groups...)
		if err == nil {
			f.noteCaughtUp(term)
			continue
		}
		if ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			in.Log.Warn("a feature is not ready, so its routes answer 503", "feature", f.label(), "error", err)
		}
		topology.Sleep(ctx, time.Second)
		topology.Notify(f.wake)
	}
}

// requestCatchUp has the instance catch up.
func (in *Instance) requestCatchUp() { topology.Notify(in.Roster.Lapsed) }

// maintainReadiness makes the instance ready, at its start and whenever it has lapsed.
func (in *Instance) maintainReadiness(ctx context.Context) {
	for announced := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-in.Roster.Lapsed:
		}
		var err error
		if announced && !in.Roster.Ready() { // Others may have started meanwhile.
			err = in.checkPeers(ctx)
		}
		if err == nil {
			err = in.onLiveGeneration(ctx, in.becomeReady)
		}
		if err != nil && topology.Sleep(ctx, time.Second) {
			in.Log.Warn("not ready yet", "error", err)
			in.requestCatchUp()
		} else if !announced && in.Roster.Ready() {
			announced = true
			close(in.Ready)
		}
	}
}
