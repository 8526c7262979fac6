// Package tiers owns which readers are active. Only they are pushed to and have a cached timeline.
package tiers

import (
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/ingest"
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
	release = topology.NewTimer("release", topology.ProcessingTime)
)

// releaseDelay lets pushes that were under way when a reader lapsed land before the cache is freed.
const releaseDelay = time.Minute

// Spell is an unbroken stretch of time in which a reader is pushed to.
type Spell struct{ Since, Until codecs.Time }

// Wire implements [codecs.Wired].
func (s *Spell) Wire(w *codecs.Wire) {
	w.Version(1)
	codecs.Int(w, &s.Since)
	codecs.Int(w, &s.Until)
}

// Covers reports whether the spell lasts for a whole window after a time.
func (s Spell) Covers(at time.Time, window time.Duration) bool {
	return s.Until >= codecs.TimeOf(at.Add(window))
}

// Group returns the processor. A reader stays active for window after reading or acting, and for up to a sixteenth
// more, so that a busy reader's spell is seldom written.
func Group(window time.Duration) topology.Group {
	return topology.Processor(Name,
		topology.Persist(Active), topology.Output(Lapsed),
		topology.Input(ingest.Presence, func(ctx *topology.Context, reader string, seen ingest.Seen) error {
			at := seen.At.Time()
			if !at.Add(window).After(ctx.Now()) { // Imported history wakes nobody.
				return nil
			}
			spell, active := Active.Find(ctx, reader)
			if active && spell.Covers(at, window) {
				return nil
			}
			spell.Until = codecs.TimeOf(at.Add(window + window/16))
			if !active {
				spell.Since = codecs.TimeOf(ctx.Now())
				silence.Set(ctx, reader, spell.Until.Time())
			}
			Active.Set(ctx, reader, spell)
			return nil
		}),
		topology.OnTimer(silence, func(ctx *topology.Context, reader string) error {
			if until := Active.Get(ctx, reader).Until.Time(); until.After(ctx.Now()) {
				silence.Set(ctx, reader, until)
				return nil
			}
			Active.Delete(ctx, reader)
			release.Set(ctx, reader, ctx.Now().Add(min(releaseDelay, window)))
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
