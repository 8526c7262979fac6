package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app/control"
	"github.com/freshetfeed/freshet/topology/app/roster"
)

// questions are what instances ask each other.
type questions struct {
	agree       roster.Question[terms, struct{}]
	syncLive    roster.Question[syncRequest, struct{}]
	syncStandby roster.Question[int, struct{}]
	refresh     roster.Question[struct{}, struct{}]
	running     roster.Question[struct{}, []int]
	report      roster.Question[struct{}, InstanceStatus]
	logged      roster.Question[string, logEntry]
	rows        roster.Question[rowsRequest, []topology.Row]
	replay      roster.Question[[]int64, []topology.Replayed]
}

// join meets the other instances, and refuses to run beside one whose caches would differ from its own.
func (s *Server) join(ctx context.Context) error {
	s.roster = roster.New(s.base, s.redis.Sign)
	s.onClose(s.roster.Close)
	s.questions = questions{
		agree: roster.NewQuestion(s.roster, "agree", done(s.checkTerms)), syncLive: roster.NewQuestion(s.roster, "sync", done(s.answerSync)),
		syncStandby: roster.NewQuestion(s.roster, "sync-standby", done(s.answerStandby)), refresh: roster.NewQuestion(s.roster, "refresh", done(s.answerRefresh)),
		running: roster.NewQuestion(s.roster, "running", s.generations), report: roster.NewQuestion(s.roster, "status", s.instanceStatus),
		logged: roster.NewQuestion(s.roster, "logged", onLive(s, peekLog)), rows: roster.NewQuestion(s.roster, "rows", onLive(s, peekRows)),
		replay: roster.NewQuestion(s.roster, "replay", onLive(s, replayLetters)),
	}
	if err := s.roster.Join(ctx); err != nil {
		return err
	}
	return s.checkPeers(ctx)
}

func done[Q any](do func(context.Context, Q) error) func(context.Context, Q) (struct{}, error) {
	return func(ctx context.Context, q Q) (struct{}, error) { return struct{}{}, do(ctx, q) }
}

// onLive has the live generation answer. An instance that is still starting has nothing to add.
func onLive[Q, A any](s *Server, answer func(context.Context, *stack, Q) (A, error)) func(context.Context, Q) (A, error) {
	return func(ctx context.Context, q Q) (none A, _ error) {
		if st := s.live.Load(); st != nil {
			return answer(ctx, st, q)
		}
		return none, nil
	}
}

// terms are what all instances must share. Probe is a value that the asker has just put in its Redis, if it could.
type terms struct {
	Cache, Hot, Probe string
}

// formatPrefix is part of a term that every release compares, so that an earlier one refuses this one too.
const formatPrefix = "format " + control.Format + " of stored state, "

func (s *Server) terms() terms {
	return terms{Cache: formatPrefix + s.redis.Identity(), Hot: fmt.Sprint(s.options.Hot)}
}

func (s *Server) checkPeers(ctx context.Context) error {
	if len(s.roster.Peers()) == 0 {
		return nil
	}
	ours := s.terms()
	probe := rand.Text()
	// Without a probe only the addresses are compared. Should they lead to two servers, pages are still right: the instances
	// close each other's epochs.
	if s.redis.Leave(ctx, probe) == nil {
		ours.Probe = probe
	}
	if _, err := s.agree.Ask(ctx, ours); err != nil {
		return fmt.Errorf("cannot run beside the other instances of this namespace: %w", err)
	}
	return nil
}

func (s *Server) checkTerms(ctx context.Context, theirs terms) error {
	found, err := s.redis.Left(ctx, theirs.Probe)
	switch {
	case theirs.Probe != "" && err == nil && !found:
		return errors.New("it uses another Redis: give all instances one --redis")
	case !strings.HasPrefix(theirs.Cache, formatPrefix):
		return errors.New("it runs a release with another format of stored state: stop all instances, then upgrade them")
	case theirs.Cache != s.terms().Cache:
		return fmt.Errorf("its Redis and --feed-cap are %q, not %q", s.terms().Cache, theirs.Cache)
	case theirs.Hot != s.terms().Hot:
		return fmt.Errorf("its settings of hot lists are %s, not %s", s.terms().Hot, theirs.Hot)
	}
	return nil
}

type syncRequest struct {
	From       string
	Foreground bool
}

// sync returns once all events so far, or all outside the slow lane, show on every ready instance. It needs Redis
// to answer, as the witness of instances that Kafka cannot hear.
func (s *Server) sync(ctx context.Context, foreground bool) error {
	if err := s.redis.Ping(ctx); err != nil {
		return fmt.Errorf("a dependency is down: %w", err)
	}
	if _, err := s.syncLive.Ask(ctx, syncRequest{s.roster.Name, foreground}); err != nil {
		return err
	}
	return s.roster.AwaitUnheard(ctx)
}

// switchPoll is how often a sync looks for the successor of a stack that has retired.
const switchPoll = 20 * time.Millisecond

func (s *Server) answerSync(ctx context.Context, request syncRequest) error {
	for retired := time.Duration(0); retired < time.Minute; retired += switchPoll {
		st := s.live.Load()
		// Others need not wait for a restore: it is followed by a sync of its own.
		if request.From != s.roster.Name && (st == nil || !st.warm.Load()) {
			return nil
		}
		if err := s.syncStack(ctx, st, request.Foreground); st.retired.Err() == nil {
			return err
		}
		if !topology.Sleep(ctx, switchPoll) {
			return context.Cause(ctx)
		}
	}
	return errors.New("the switch to a new generation has not finished")
}

func (s *Server) syncStack(ctx context.Context, st *stack, foreground bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(st.retired, cancel)()
	if st.retired.Err() != nil {
		return nil
	} else if foreground && s.roster.Ready() {
		return st.Feeds.SyncWith(ctx, st.Host.SyncForeground, false)
	}
	if !st.warm.Load() {
		if err := st.Feeds.Sync(ctx); err != nil {
			return err
		}
		st.warm.Store(true)
	}
	return s.roster.CatchUp(func() error { return errors.Join(st.Feeds.Sync(ctx), st.retired.Err()) })
}

// poke asks for a sync of this instance.
func (s *Server) poke() {
	topology.Notify(s.roster.Lapsed)
}

// keepUp makes the instance ready, at its start and whenever it has lapsed.
func (s *Server) keepUp(ctx context.Context) {
	for announced := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-s.roster.Lapsed:
		}
		var err error
		if announced && !s.roster.Ready() { // Others may have started meanwhile.
			err = s.checkPeers(ctx)
		}
		if err == nil {
			err = s.answerSync(ctx, syncRequest{From: s.roster.Name})
		}
		if err != nil && topology.Sleep(ctx, time.Second) {
			s.log.Warn("not ready yet", "error", err)
			s.poke()
		} else if !announced && s.roster.Ready() {
			announced = true
			close(s.Ready)
		}
	}
}

func (s *Server) answerStandby(ctx context.Context, generation int) error {
	st := s.standby.Load()
	if st == nil || st.generation != generation {
		return fmt.Errorf("generation %d is not open yet", generation)
	}
	return st.Feeds.Sync(ctx)
}

// refreshAll has every instance take up changed settings and repaired caches, even if the request has been broken off.
func (s *Server) refreshAll(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*roster.Lease)
	defer cancel()
	_, err := s.refresh.Ask(ctx, struct{}{})
	return err
}

func (s *Server) answerRefresh(ctx context.Context, _ struct{}) error {
	err := s.board.Refresh(ctx)
	s.applyBoard()
	if st := s.live.Load(); st != nil {
		st.Feeds.Reread()
	}
	return err
}

// applyBoard passes run-time settings and resets on to the stacks.
func (s *Server) applyBoard() {
	s.applying.Lock()
	defer s.applying.Unlock()
	for _, st := range []*stack{s.live.Load(), s.standby.Load()} {
		if st == nil {
			continue
		}
		st.config.Push.Set(s.pushSettings())
		for group, run := range s.board.Runs(st.generation) {
			if st.runtime.Rerun(group, run) {
				st.Feeds.Reread()
				s.poke()
			}
		}
	}
}

func (s *Server) generations(context.Context, struct{}) (open []int, _ error) {
	for _, st := range []*stack{s.standby.Load(), s.live.Load(), s.leaving.Load()} {
		if st != nil {
			open = append(open, st.generation)
		}
	}
	return open, nil
}
