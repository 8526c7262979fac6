// Package push owns how much is pushed: the settings that an operator can change at run time, and how they tighten by
// themselves while fan-out lags. No setting changes any feed.
package push

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/time/rate"

	"github.com/freshetfeed/freshet/processors/pace"
	"github.com/freshetfeed/freshet/topology"
)

const (
	// Ordinary is the number of followers up to which an author's entries never wait for room.
	Ordinary = 256
	// Each step halves the active window, or doubles it again.
	maxSteps = 4
	// A step up takes this many looks in a row that found fan-out lagging.
	lookEvery, looksPerStep = 10 * time.Second, 6
)

// Settings say who is pushed to, and how fast.
type Settings struct {
	// Limit is the number of followers above which an author is pulled.
	Limit int
	// Window is how long a reader is pushed to after reading or acting.
	Window time.Duration
	// Rate bounds the followers that one instance pushes to in a second. 0 is no bound.
	Rate int
	// PullPercent of the readers are never pushed to.
	PullPercent int
}

// Check says what is wrong with the settings.
func (s Settings) Check() error {
	switch {
	case s.Limit < 0:
		return errors.New("--push-limit must not be negative")
	case s.Window <= 0:
		return errors.New("--active-window must be above 0")
	case s.Rate < 0:
		return errors.New("--push-rate must not be negative")
	case s.PullPercent < 0 || s.PullPercent > 100:
		return errors.New("--pull-percent must be from 0 to 100")
	}
	return nil
}

// Pulls reports whether a reader is among those who are never pushed to.
func (s Settings) Pulls(reader string) bool {
	return s.PullPercent > 0 && xxhash.Sum64String(reader)%100 < uint64(s.PullPercent)
}

// Governor holds the settings in force. It is safe for concurrent use.
type Governor struct {
	// Pacer counts followers that were pushed to, until Redis has their entries.
	Pacer *pace.Pacer

	settings atomic.Pointer[Settings]
	limiter  *rate.Limiter
	steps    atomic.Int32
	lagging  int
	changed  chan struct{}
}

// NewGovernor returns a governor. Without a pacer nothing tightens by itself.
func NewGovernor(s Settings, pacer *pace.Pacer) *Governor {
	g := &Governor{Pacer: pacer, limiter: rate.NewLimiter(rate.Inf, 0), changed: make(chan struct{}, 1)}
	g.Set(s)
	return g
}

// Set changes the settings.
func (g *Governor) Set(s Settings) {
	if old := g.settings.Swap(&s); old != nil && *old == s {
		return
	}
	g.limiter.SetLimit(rate.Inf)
	if s.Rate > 0 {
		g.limiter.SetLimit(rate.Limit(s.Rate))
		g.limiter.SetBurst(s.Rate)
	}
	topology.Notify(g.changed)
}

// Settings returns the settings, with the window as it is tightened now.
func (g *Governor) Settings() Settings {
	s := *g.settings.Load()
	s.Window >>= g.steps.Load()
	return s
}

// InForce is [Governor.Settings] with the limit tightened too.
func (g *Governor) InForce() Settings {
	s := g.Settings()
	if g.Pacer.CrowdedWithin(time.Second) {
		s.Limit = min(s.Limit, Ordinary)
	}
	return s
}

// Allows reports whether an entry may be pushed to some followers now.
func (g *Governor) Allows(followers int64, now time.Time) bool {
	limited := g.limiter.Limit() != rate.Inf
	if limited && g.limiter.TokensAt(now) < 1 {
		return false
	}
	if followers <= Ordinary {
		g.Pacer.Overtake()
		g.Pacer.Force(followers + 1)
	} else if !g.Pacer.Try(followers + 1) {
		return false
	}
	// An author may have more followers than a second allows, and is then paid for afterwards.
	for owed := int(followers) + 1; limited && owed > 0; owed -= max(g.limiter.Burst(), 1) {
		g.limiter.ReserveN(now, min(owed, g.limiter.Burst()))
	}
	return true
}

// Look tightens the window after a minute in which fan-out lagged throughout, and relaxes it when it does not.
func (g *Governor) Look(lagging bool) {
	switch steps := g.steps.Load(); {
	case !lagging:
		g.lagging = 0
		g.steps.Store(max(steps-1, 0))
	case g.lagging+1 < looksPerStep:
		g.lagging++
	case steps < maxSteps:
		g.lagging = 0
		g.steps.Add(1)
		topology.Notify(g.changed)
	}
}

// Run looks at fan-out until ctx ends. It calls review whenever fewer readers may deserve pushes than before.
func (g *Governor) Run(ctx context.Context, review func(context.Context) error) {
	looks := time.NewTicker(lookEvery)
	defer looks.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-looks.C:
			g.Look(g.Pacer.CrowdedWithin(lookEvery))
		case <-g.changed:
			if review(ctx) != nil && topology.Sleep(ctx, time.Second) {
				topology.Notify(g.changed)
			}
		}
	}
}
