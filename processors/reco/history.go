package reco

import (
	"slices"

	"github.com/freshetfeed/freshet/codecs"
)

// remembered lists the verbs of a history. The first four count as seeing a post, all but the first of those as liking it, and
// the last two as rejecting an account.
var remembered = [...]codecs.Verb{codecs.View, codecs.Comment, codecs.Like, codecs.Share, codecs.Block, codecs.Mute}

// History is what one account has done about one post or account. It merges events in any order.
type History [len(remembered)]fact

type fact struct {
	decided, on bool
	at          codecs.Time
}

// Seen reports whether the account viewed, commented on, likes or shares the post, and since when.
func (h History) Seen() (since codecs.Time, seen bool) { return earliest(h[:4]) }

func (h History) liked() (since codecs.Time, liked bool) { return earliest(h[1:4]) }

func (h History) rejected() (since codecs.Time, rejected bool) { return earliest(h[4:]) }

func earliest(facts []fact) (since codecs.Time, found bool) {
	for _, d := range facts {
		if d.on && (!found || d.at < since) {
			since, found = d.at, true
		}
	}
	return since, found
}

// with takes an event into account. Of views and comments, which cannot be undone, the first counts.
func (h History) with(verb codecs.Verb, at codecs.Time) History {
	d := &h[slices.Index(remembered[:], verb.Base())]
	wins := codecs.Claim{At: at, Undoes: verb.Undoes()}.Beats(codecs.Claim{At: d.at, Undoes: !d.on})
	if verb == codecs.View || verb == codecs.Comment {
		wins = at < d.at
	}
	if wins || !d.decided {
		*d = fact{true, !verb.Undoes(), at}
	}
	return h
}

// Wire implements [codecs.Wired].
func (h *History) Wire(w *codecs.Wire) {
	w.Version(1)
	for i := range h {
		codecs.Bool(w, &h[i].decided)
		if h[i].decided {
			codecs.Bool(w, &h[i].on)
			codecs.Int(w, &h[i].at)
		}
	}
}
