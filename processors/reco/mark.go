package reco

import (
	"slices"

	"github.com/freshetfeed/freshet/codecs"
)

// marked lists the verbs of a mark. Each run of them has a meaning, which the methods of [Mark] name.
var marked = [...]codecs.Verb{codecs.View, codecs.Comment, codecs.Like, codecs.Share, codecs.Block, codecs.Mute}

// Mark is what one account has done about one post or account. It merges events in any order.
type Mark [len(marked)]deed

type deed struct {
	decided, on bool
	at          codecs.Time
}

// Seen reports whether the account viewed, commented on, likes or shares the post, and since when.
func (m Mark) Seen() (since codecs.Time, seen bool) { return earliest(m[:4]) }

func (m Mark) liked() (since codecs.Time, liked bool) { return earliest(m[1:4]) }

func (m Mark) rejected() (since codecs.Time, rejected bool) { return earliest(m[4:]) }

func earliest(deeds []deed) (since codecs.Time, found bool) {
	for _, d := range deeds {
		if d.on && (!found || d.at < since) {
			since, found = d.at, true
		}
	}
	return since, found
}

// with takes an event into account. Of views and comments, which cannot be undone, the first counts.
func (m Mark) with(verb codecs.Verb, at codecs.Time) Mark {
	d := &m[slices.Index(marked[:], verb.Base())]
	wins := codecs.Claim{At: at, Undoes: verb.Undoes()}.Beats(codecs.Claim{At: d.at, Undoes: !d.on})
	if verb == codecs.View || verb == codecs.Comment {
		wins = at < d.at
	}
	if wins || !d.decided {
		*d = deed{true, !verb.Undoes(), at}
	}
	return m
}

// Wire implements [codecs.Wired].
func (m *Mark) Wire(w *codecs.Wire) {
	w.Version(1)
	for i := range m {
		if codecs.Bool(w, &m[i].decided); m[i].decided {
			codecs.Bool(w, &m[i].on)
			codecs.Int(w, &m[i].at)
		}
	}
}
