package hot

import (
	"math"

	"github.com/freshetfeed/freshet/codecs"
)

// A post's suspect engagement is anomalous beyond freeSuspects, and suspectsPerRegular more for each that is not
// suspect.
const (
	freeSuspects       = 20
	suspectsPerRegular = 4
)

// Decision is a reviewer's word on a post. The empty one leaves it to the rules.
type Decision string

// The decisions.
const (
	// Approved counts all of a post's engagement in full.
	Approved Decision = "approved"
	// Rejected keeps a post off the lists.
	Rejected Decision = "rejected"
)

// Counts are numbers of distinct accounts other than the author.
type Counts struct {
	Like    int `json:"like"`
	Comment int `json:"comment"`
	Share   int `json:"share"`
	UV      int `json:"uv"`
}

// sum is one kind of engagement with one post.
type sum struct {
	regulars, suspects int
	weight             int // of the regulars, in percent
}

// Tally is all that a post's score depends on. Its size does not depend on how much engagement there is.
type Tally struct {
	Ref           codecs.Ref
	Author, Scope string
	Decision      Decision

	listable bool
	grown    bool // the installation was no longer new when the post was made
	sums     [kinds]sum
	rows     int         // in the table of members
	round    codecs.Time // of the latest repair
}

// Wire implements [codecs.Wired].
func (t *Tally) Wire(w *codecs.Wire) {
	w.Version(1)
	t.Ref.Wire(w)
	codecs.Text(w, &t.Author)
	codecs.Text(w, &t.Scope)
	codecs.Text(w, &t.Decision)
	codecs.Bool(w, &t.listable)
	codecs.Bool(w, &t.grown)
	for i := range t.sums {
		codecs.Int(w, &t.sums[i].regulars)
		codecs.Int(w, &t.sums[i].suspects)
		codecs.Int(w, &t.sums[i].weight)
	}
	codecs.Int(w, &t.rows)
	codecs.Int(w, &t.round)
}

// Counts returns the plain counts, which anti-cheat does not touch.
func (t *Tally) Counts() Counts {
	n := func(k Kind) int { return t.sums[k].regulars + t.sums[k].suspects }
	return Counts{n(Like), n(Comment), n(Share), n(View)}
}

// Suspects returns how many of the likes, comments and shares are suspect.
func (t *Tally) Suspects() int {
	return t.sums[Like].suspects + t.sums[Comment].suspects + t.sums[Share].suspects
}

// allowed returns the part of the suspect engagement of a kind that is not anomalous. Views are judged apart from the
// rest, since they are so many more.
func (t *Tally) allowed(kind Kind) float64 {
	suspects, regulars := t.Suspects(), t.sums[Like].regulars+t.sums[Comment].regulars+t.sums[Share].regulars
	if kind == View {
		suspects, regulars = t.sums[View].suspects, t.sums[View].regulars
	}
	return min(1, float64(freeSuspects+suspectsPerRegular*regulars)/float64(suspects))
}

// Frozen reports whether a post waits for review. Its anomalous engagement is held meanwhile. The rest still counts, so
// that buying likes for a rival does not take the rival off the list.
func (s Settings) Frozen(t *Tally) bool {
	return s.AntiCheat && t.Decision == "" && t.grown && t.allowed(Like) < 1
}

// Withheld reports whether a post is frozen or rejected.
func (s Settings) Withheld(t *Tally) bool {
	return s.Frozen(t) || s.AntiCheat && t.Decision == Rejected
}

// Engagement returns E.
func (s Settings) Engagement(t *Tally) (e float64) {
	for kind, n := range t.sums {
		switch {
		case !s.AntiCheat || t.Decision == Approved:
			e += s.Weights[kind] * float64(n.regulars+n.suspects)
		case t.Decision != Rejected:
			allowed := t.allowed(Kind(kind))
			if !t.grown { // Everyone is new, so more must still rank higher.
				allowed = math.Sqrt(allowed)
			}
			e += s.Weights[kind] * (float64(n.weight) + allowed*leastWeight*float64(n.suspects)) / fullWeight
		}
	}
	return e
}

// Key returns log2(E) + publishAt/halfLife, which orders posts as their hot scores do at any time. It is -Inf if E is 0.
func (s Settings) Key(t *Tally) float64 {
	return math.Log2(s.Engagement(t)) + float64(t.Ref.At)/float64(s.HalfLife.Microseconds())
}

// Score returns the hot score.
func (s Settings) Score(t *Tally, clock Clock) float64 {
	return Decayed(s.Engagement(t), clock.Newest-t.Ref.At, s.HalfLife)
}

// stance is an account's latest word of one kind on one post.
type stance struct {
	at            codecs.Time
	given, stands bool
	trust         trust
}

// member is one account's engagement with one post.
type member struct {
	stances [kinds]stance
	round   codecs.Time // the tally's, when it was last touched
	// shareRemoved is set if the account's share is deleted or hidden.
	shareRemoved bool
}

func (m *member) Wire(w *codecs.Wire) {
	if w.VersionIf(2, m.shareRemoved) >= 2 {
		codecs.Bool(w, &m.shareRemoved)
	}
	for i := range m.stances {
		s := &m.stances[i]
		codecs.Bool(w, &s.given)
		if s.given {
			codecs.Int(w, &s.at)
			codecs.Bool(w, &s.stands)
			s.trust.wire(w)
		}
	}
	codecs.Int(w, &m.round)
}

func (m *member) add(a act) {
	if a.verb == removeShare || a.verb == restoreShare {
		m.shareRemoved = a.verb == removeShare
		return
	}
	kind, _ := kindOf(a.verb)
	s, undoes := &m.stances[kind], a.verb.Undoes()
	if !s.given || (codecs.Claim{At: a.at, Undoes: undoes}).Beats(codecs.Claim{At: s.at, Undoes: !s.stands}) {
		s.at, s.given, s.stands = a.at, true, !undoes
	}
	if !undoes {
		s.trust = a.trust
	}
}

// count adds a member's standing engagement, or with a sign of -1 takes it away.
func (t *Tally) count(actor string, m *member, sign int) {
	for kind, s := range m.stances {
		switch n := &t.sums[kind]; {
		case !s.stands || actor == t.Author || Kind(kind) == Share && m.shareRemoved:
		case s.trust.suspect:
			n.suspects += sign
		default:
			n.regulars, n.weight = n.regulars+sign, n.weight+sign*int(s.trust.weight)
		}
	}
}
