package codecs

// Claim is what decides between the events of one actor on one object, such as a follow and an unfollow.
type Claim struct {
	At         Time
	Undoes     bool
	ActivityID string
}

// Claim returns the event's claim.
func (e Event) Claim() Claim { return Claim{e.PublishAt, e.Verb.Undoes(), e.ActivityID} }

// Beats reports whether a claim wins over another: the later one does, then the "un-" verb, then the greater id.
func (c Claim) Beats(other Claim) bool {
	switch {
	case c.At != other.At:
		return c.At > other.At
	case c.Undoes != other.Undoes:
		return c.Undoes
	}
	return c.ActivityID > other.ActivityID
}

// Switch is the outcome of a verb and its "un-" form, whatever order they come in.
type Switch struct {
	On      bool
	decided bool
	at      Time
}

// With takes one more event into account. Its id does not matter: events that tie but for their ids agree.
func (s Switch) With(e Event) Switch {
	claim := Claim{At: e.PublishAt, Undoes: e.Verb.Undoes()}
	if s.decided && !claim.Beats(Claim{At: s.at, Undoes: !s.On}) {
		return s
	}
	return Switch{!claim.Undoes, true, claim.At}
}

// Wire implements [Wired].
func (s *Switch) Wire(w *Wire) {
	w.Version(1)
	Bool(w, &s.decided)
	if s.decided {
		Bool(w, &s.On)
		Int(w, &s.at)
	}
}
