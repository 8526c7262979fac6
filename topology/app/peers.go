package app

import (
	"context"
	"errors"
	"fmt"

	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app/roster"
)

// questions are what instances ask each other.
type questions struct {
	agree       roster.Question[map[string]string, struct{}]
	syncLive    roster.Question[syncRequest, struct{}]
	syncStandby roster.Question[int, struct{}]
	refresh     roster.Question[struct{}, struct{}]
	running     roster.Question[struct{}, []int]
	report      roster.Question[struct{}, InstanceStatus]
	rows        roster.Question[rowsRequest, []topology.Row]
	replay      roster.Question[[]int64, []topology.Replayed]
}

// join meets the other instances, and refuses to run beside one that does not agree with it.
func (in *Instance) join(ctx context.Context) error {
	in.Roster = roster.New(in.Shared, in.Hooks.Witness)
	var err error
	if in.Hooks.Connected != nil {
		err = in.Hooks.Connected(ctx)
	}
	in.OnClose(in.closeStacks)
	in.OnClose(in.Roster.Close)
	if err != nil {
		return err
	}
	in.questions = questions{
		agree:       roster.NewQuestion(in.Roster, "agree", withoutAnswer(in.checkAgreements)),
		syncLive:    roster.NewQuestion(in.Roster, "sync", withoutAnswer(in.answerSync)),
		syncStandby: roster.NewQuestion(in.Roster, "sync-standby", withoutAnswer(in.answerStandby)),
		refresh:     roster.NewQuestion(in.Roster, "refresh", withoutAnswer(in.answerRefresh)),
		running:     roster.NewQuestion(in.Roster, "running", in.generations),
		report:      roster.NewQuestion(in.Roster, "status", in.instanceStatus),
		rows:        NewQuestion(in, "rows", peekRows),
		replay:      NewQuestion(in, "replay", replayLetters),
	}
	if err := in.Roster.Join(ctx); err != nil {
		return err
	}
	return in.checkPeers(ctx)
}

func withoutAnswer[Q any](do func(context.Context, Q) error) func(context.Context, Q) (struct{}, error) {
	return func(ctx context.Context, q Q) (struct{}, error) { return struct{}{}, do(ctx, q) }
}

// NewQuestion returns a question that each instance's live generation answers. One that is still starting gives the zero answer.
// Call it from [InstanceHooks.Connected].
func NewQuestion[Q, A any](in *Instance, name string, answer func(context.Context, *Generation, Q) (A, error)) roster.Question[Q, A] {
	return roster.NewQuestion(in.Roster, name, func(ctx context.Context, question Q) (none A, _ error) {
		live := in.Live()
		if live == nil {
			return none, nil
		}
		return answer(ctx, live, question)
	})
}

// Agreement is something on which all instances of a namespace must agree.
type Agreement struct {
	Name string
	// Offer returns this instance's value.
	Offer func(ctx context.Context) string
	// Check says why this instance cannot run beside one that offers a value.
	Check func(ctx context.Context, offered string) error
}

// Same returns the agreement that all instances have one value. subject completes "its ...", as in "--region is".
func Same(subject, value string) Agreement {
	return Agreement{subject, func(context.Context) string { return value }, func(_ context.Context, offered string) error {
		if offered != value {
			return fmt.Errorf("its %s %q, not %q", subject, value, offered)
		}
		return nil
	}}
}

func sameFormat(format string) Agreement {
	agreement := Same("format is", format)
	agreement.Check = func(_ context.Context, offered string) error {
		if offered != format {
			return errors.New("it runs a release with another format of stored state: stop all instances, then upgrade them")
		}
		return nil
	}
	return agreement
}

// Require adds an agreement, during a feature's Start. They are checked in the order in which they were added.
func (in *Instance) Require(agreement Agreement) { in.agreements = append(in.agreements, agreement) }

func (in *Instance) checkPeers(ctx context.Context) error {
	if len(in.Roster.Peers()) == 0 {
		return nil
	}
	offers := map[string]string{}
	for _, agreement := range in.agreements {
		offers[agreement.Name] = agreement.Offer(ctx)
	}
	if _, err := in.questions.agree.Ask(ctx, offers); err != nil {
		return fmt.Errorf("cannot run beside the other instances of this namespace: %w", err)
	}
	return nil
}

func (in *Instance) checkAgreements(ctx context.Context, offers map[string]string) error {
	for _, agreement := range in.agreements {
		if err := agreement.Check(ctx, offers[agreement.Name]); err != nil {
			return err
		}
	}
	return nil
}

func (in *Instance) answerStandby(ctx context.Context, generation int) error {
	st := in.standby.Load()
	if st == nil || st.root.Number != generation {
		return fmt.Errorf("generation %d is not open yet", generation)
	}
	return st.sync(ctx, Everything)
}

// Refresh has every instance take up changed settings and repaired state, even if the request has been broken off.
func (in *Instance) Refresh(ctx context.Context) error {
	if in.driven() {
		call(in.live.Load().hooks.Outdate)
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*roster.Lease)
	defer cancel()
	_, err := in.questions.refresh.Ask(ctx, struct{}{})
	return err
}

func (in *Instance) answerRefresh(ctx context.Context, _ struct{}) error {
	err := in.Board.Refresh(ctx)
	in.applyBoard()
	if st := in.live.Load(); st != nil {
		call(st.hooks.Outdate)
	}
	return err
}

// applyBoard passes run-time settings and resets on to the stacks.
func (in *Instance) applyBoard() {
	in.applying.Lock()
	defer in.applying.Unlock()
	for _, st := range []*stack{in.live.Load(), in.standby.Load()} {
		if st == nil {
			continue
		}
		call(st.hooks.Configure)
		for group, run := range in.Board.Runs(st.root.Number) {
			if st.runtime.Rerun(group, run) {
				st.noteReset(group)
				in.requestCatchUp()
			}
		}
	}
}

func (in *Instance) generations(context.Context, struct{}) (open []int, _ error) {
	for _, st := range []*stack{in.standby.Load(), in.live.Load(), in.leaving.Load()} {
		if st != nil {
			open = append(open, st.root.Number)
		}
	}
	return open, nil
}
