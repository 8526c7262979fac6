package rank

import (
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/hot"
	"github.com/freshetfeed/freshet/views"
)

// hotMembers are the members that a hot list adds to each entry's JSON object.
type hotMembers struct {
	HotScore float64    `json:"hotScore"`
	Counts   hot.Counts `json:"counts"`
}

// hotScores is a hot list as it is stored. Every score falls as the clock moves, so it holds what the scores are made from,
// most of which is the same in the list's next order.
type hotScores struct {
	clock    codecs.Time
	halfLife time.Duration
	places   []hotPlace
}

type hotPlace struct {
	ref        codecs.Ref
	engagement float64
	counts     hot.Counts
}

func (s *hotScores) Wire(w *codecs.Wire) {
	codecs.Int(w, &s.clock)
	codecs.Int(w, &s.halfLife)
	codecs.List(w, &s.places, func(w *codecs.Wire, p *hotPlace) {
		p.ref.Wire(w)
		codecs.Float(w, &p.engagement)
		for _, count := range [...]*int{&p.counts.Like, &p.counts.Comment, &p.counts.Share, &p.counts.UV} {
			codecs.Int(w, count)
		}
	})
}

var scoresCodec = codecs.Binary[hotScores]()

// order freezes the list. The series is empty for a list that has been read back from Redis.
func (s hotScores) order(series string) (*views.Order, error) {
	packed, err := scoresCodec.Append(nil, s)
	if err != nil {
		return nil, err
	}
	places := make([]views.Ranked[hotMembers], len(s.places))
	for i, p := range s.places {
		places[i] = views.Ranked[hotMembers]{Ref: p.ref, Extra: hotMembers{hot.Decayed(p.engagement, s.clock-p.ref.At, s.halfLife), p.counts}}
	}
	return views.NewPackedOrder(places, series, packed)
}

func unpackOrder(packed []byte) (*views.Order, error) {
	scores, err := scoresCodec.Parse(packed)
	if err != nil {
		return nil, err
	}
	return scores.order("")
}
