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
	Active = topology.NewTable(Name, codecs.Binary[Spell]())
	// Lapsed holds the readers, as keys, whose cached timelines can go.
	Lapsed = topology.NewStream("lapsed", topology.String)

	silence = topology.NewTimer("silence", topology.ProcessingTime)
	review  = topology.NewSweep("review")
	release = topology.NewTimer("release", topology.ProcessingTime)
)

// releaseDelay lets pushes that were under way when a reader lapsed land before the cache is freed.
const releaseDelay = time.Minute

// Spell is an unbroken stretch of time in which a reader is pushed to.
type Spell struct {
	Since codecs.Time
	// Seen is when the reader last read or acted, or up to a sixteenth of the window earlier.
	Seen codecs.Time
}

// Wire implements [codecs.Wired].
func (s *Spell) Wire(w *codecs.Wire) {
	w.Version(1)
	codecs.Int(w, &s.Since)
	codecs.Int(w, &s.Seen)
}

func (s Spell) end(window time.Duration) time.Time { return s.Seen.Time().Add(window + window/16) }

// Covers reports whether the spell lasts for a whole window after a time.
func (s Spell) Covers(at time.Time, window time.Duration) bool {
	return !s.end(window).Before(at.Add(window))
}

// Review has every partition drop the readers that the present settings no longer push to.
func Review(ctx context.Context, host topology.Host) error {
	return ingest.Presence.Broadcast(ctx, host, ingest.Seen{})
}

// Group returns the processor. A reader stays active for the window after reading or acting, and for up to a sixteenth
// more, so that a busy reader's spell is seldom written.
func Group(governor *push.Governor) topology.Group {
	// stays ends a spell, unless it should go on.
	stays := func(ctx *topology.Context, reader string, spell Spell) bool {
		s := governor.Settings()
		if spell.end(s.Window).After(ctx.Now()) && !s.Pulls(reader) {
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
			spell, active := Active.Find(ctx, reader)
			if active && spell.Covers(at, s.Window) {
				return nil
			}
			if spell.Seen = seen.At; !active {
				spell.Since = codecs.TimeOf(ctx.Now())
				silence.Set(ctx, reader, spell.end(s.Window))
			}
			Active.Set(ctx, reader, spell)
			return nil
		}),
		topology.OnSweep(review, Active, func(ctx *topology.Context, reader string, spell Spell) { stays(ctx, reader, spell) }),
		topology.OnTimer(silence, func(ctx *topology.Context, reader string) error {
			if spell, active := Active.Find(ctx, reader); active && stays(ctx, reader, spell) {
				silence.Set(ctx, reader, spell.end(governor.Settings().Window))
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
