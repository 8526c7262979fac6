// Package tiers owns which readers are active. Only they are pushed to and have a cached timeline.
package tiers

import (
	"context"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/processors/push"
	"github.com/freshetfeed/freshet/topology"
)

// Name is the processor's name.
const Name = "tiers"

var (
	// Active has a key for each active reader.
	Active = topology.NewTable(Name, codecs.Binary[ActivePeriod]())
	// Lapsed holds the readers, as keys, whose cached timelines can go.
	Lapsed = topology.NewStream("lapsed", topology.String)

	silence = topology.NewTimer("silence", topology.ProcessingTime)
	review  = topology.NewSweep("review")
	release = topology.NewTimer("release", topology.ProcessingTime)
)

// releaseDelay lets pushes that were under way when a reader lapsed land before the cache is freed.
const releaseDelay = time.Minute

// ActivePeriod is an unbroken stretch of time in which a reader is pushed to.
type ActivePeriod struct {
	Since codecs.Time
	// Seen is when the reader last read or acted, or up to a sixteenth of the window earlier.
	Seen codecs.Time
}

// Wire implements [codecs.Wired].
func (p *ActivePeriod) Wire(w *codecs.Wire) {
	w.Version(1)
	codecs.Int(w, &p.Since)
	codecs.Int(w, &p.Seen)
}

func (p ActivePeriod) end(window time.Duration) time.Time {
	return p.Seen.Time().Add(window + window/16)
}

// Covers reports whether the active period lasts for a whole window after a time.
func (p ActivePeriod) Covers(at time.Time, window time.Duration) bool {
	return !p.end(window).Before(at.Add(window))
}

// Review has every partition drop the readers that the present settings no longer push to.
func Review(ctx context.Context, host topology.Host) error {
	return ingest.Presence.Broadcast(ctx, host, ingest.Seen{})
}

// Group returns the processor. A reader stays active for the window after reading or acting, and for up to a sixteenth
// more, so that a busy reader's active period is seldom written.
func Group(governor *push.Governor) topology.Group {
	// keepOrEnd ends an active period unless it should go on, and reports whether it goes on.
	keepOrEnd := func(ctx *topology.Context, reader string, period ActivePeriod) bool {
		s := governor.Settings()
		if period.end(s.Window).After(ctx.Now()) && !s.Pulls(reader) {
			return true
		}
		Active.Delete(ctx, reader)
		release.Set(ctx, reader, ctx.Now().Add(min(releaseDelay, s.Window)))
		return false
	}
	return topology.Processor(Name, topology.Relaxed(),
		topology.Persist(Active), topology.Output(Lapsed),
		topology.Input(ingest.Presence, func(ctx *topology.Context, reader string, seen ingest.Seen) error {
			if reader == "" {
				review.Start(ctx, "")
				return nil
			}
			at, s := seen.At.Time(), governor.Settings()
			if !at.Add(s.Window).After(ctx.Now()) || s.Pulls(reader) { // Imported history wakes nobody.
				return nil
			}
			period, active := Active.Find(ctx, reader)
			if active && period.Covers(at, s.Window) {
				return nil
			}
			period.Seen = seen.At
			if !active {
				period.Since = codecs.TimeOf(ctx.Now())
				silence.Set(ctx, reader, period.end(s.Window))
			}
			Active.Set(ctx, reader, period)
			return nil
		}),
		topology.OnSweep(review, Active, func(ctx *topology.Context, reader string, period ActivePeriod) { keepOrEnd(ctx, reader, period) }),
		topology.OnTimer(silence, func(ctx *topology.Context, reader string) error {
			if period, active := Active.Find(ctx, reader); active && keepOrEnd(ctx, reader, period) {
				silence.Set(ctx, reader, period.end(governor.Settings().Window))
			}
			return nil
		}),
		topology.OnTimer(release, func(ctx *topology.Context, reader string) error {
			if !Active.Has(ctx, reader) {
				Lapsed.Emit(ctx, reader, "")
			}
			return nil
		}),
	)
}
