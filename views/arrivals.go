package views

import (
	"cmp"
	"context"
	"hash/crc32"
	"slices"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/topology"
)

// Refreshing goes by the order of receipt, which is the inbox's offsets, and not by publishAt. A token says below which
// offset everything showed on every read when its page was made. A few later entries may have been on that page too, so
// the token names those.

const (
	// lateDepth is how many of a timeline's entries from before the token are looked through for late arrivals.
	lateDepth = 500
	// maxKnown bounds a token. An entry that does not fit may come again.
	maxKnown = 2 * MaxLimit
	// inboxAge is less than the inbox's retention. Embedded Kafka may number an emptied inbox from 0 again, and offsets
	// from before that mean nothing.
	inboxAge = 6 * 24 * time.Hour
)

// horizon is what a refresh token holds.
type horizon struct {
	issued codecs.Time
	shown  int64
	known  []arrival
}

type arrival struct {
	offset int64
	hash   int64
}

var horizonCodec = codecs.Binary[horizon]()

func (h *horizon) Wire(w *codecs.Wire) {
	w.Version(1)
	codecs.Int(w, &h.issued)
	codecs.Int(w, &h.shown)
	codecs.List(w, &h.known, func(w *codecs.Wire, a *arrival) {
		codecs.Int(w, &a.offset)
		codecs.Int(w, &a.hash)
	})
}

// arrived returns when, and at which offset, an entry reached timelines: a share does so once its post is there too.
func (e *Entry) arrived() (codecs.Time, int64) {
	at, offset := e.Arrival()
	if e.Object != nil {
		if postAt, postOffset := e.Object.Arrival(); cmp.Or(cmp.Compare(at, postAt), cmp.Compare(offset, postOffset)) < 0 {
			return postAt, postOffset
		}
	}
	return at, offset
}

func (e *Entry) arrival() arrival {
	_, offset := e.arrived()
	return arrival{offset, int64(crc32.ChecksumIEEE([]byte(e.ActivityID)))}
}

func (h *horizon) isNews(e *Entry) bool {
	at, offset := e.arrived()
	return offset >= h.shown && at > h.issued-codecs.Time(inboxAge.Microseconds()) && !slices.Contains(h.known, e.arrival())
}

// horizons returns the horizon that a query gives, if any, and the one for the page that is about to be read.
func (f *Feeds) horizons(q Query) (since, next horizon, err error) {
	if q.Since != "" {
		since, err = unseal(f.cursors, horizonCodec, codecs.Pair("refresh", q.Reader), q.Since)
		if err == nil && time.Since(since.issued.Time()) > cursorLife {
			err = ErrCursorExpired
		}
	}
	// The instance that made the token may have been further on.
	return since, horizon{codecs.TimeOf(time.Now()), max(f.settled.Load(), since.shown), slices.Clone(since.known)}, err
}

func (f *Feeds) refreshToken(reader string, h horizon, page []Entry) (string, error) {
	h.known = slices.DeleteFunc(h.known, func(a arrival) bool { return a.offset < h.shown })
	for i := range page {
		if a := page[i].arrival(); a.offset >= h.shown {
			h.known = append(h.known, a)
		}
	}
	h.known = h.known[max(len(h.known)-maxKnown, 0):]
	body, err := horizonCodec.Append(nil, h)
	return f.cursors.seal(codecs.Pair("refresh", reader), body), err
}

// arrivals narrows a timeline to what is news since a horizon.
func (v viewer) arrivals(timeline refSource, since horizon) refSource {
	older := 0
	return func(ctx context.Context, after codecs.Ref, _ int) (news []codecs.Ref, last bool, err error) {
		for len(news) == 0 && !last {
			var refs []codecs.Ref
			if refs, last, err = timeline(ctx, after, lateDepth); err != nil {
				return nil, false, err
			}
			for _, after = range refs {
				if after.At < since.issued {
					older++
				}
				entry, visible, err := v.entry(after, true)
				if err != nil {
					return nil, false, err
				} else if visible && since.isNews(&entry) {
					news = append(news, after)
				}
			}
			last = last || older >= lateDepth
		}
		return news, last, nil
	}
}

// trackArrivals syncs once a second while events come, which keeps tokens short and lets heads be kept.
func (f *Feeds) trackArrivals(ctx context.Context) {
	for topology.Sleep(ctx, time.Second) {
		if parsed, _ := f.progress.Get(""); parsed > f.settled.Load() || f.news.unsynced() {
			_ = f.settle(ctx) // Tokens stay right meanwhile.
		}
	}
}
