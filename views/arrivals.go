package views

import (
	"context"
	"hash/crc32"
	"slices"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/ingest"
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

// arrivalOf returns when an entry reached timelines: a share does so once both it and its post are there.
func arrivalOf(e *Entry) (arrival, codecs.Time) {
	last := &e.Event
	if e.Object != nil && last.ReceivedBefore(*e.Object) {
		last = e.Object
	}
	return arrival{last.Sequence, int64(crc32.ChecksumIEEE([]byte(e.ActivityID)))}, last.ReceivedAt
}

func (h *horizon) isNews(e *Entry) bool {
	a, received := arrivalOf(e)
	return a.offset >= h.shown && received > h.issued-codecs.Time(inboxAge.Microseconds()) && !slices.Contains(h.known, a)
}

// Home is [Feeds.Timeline] with refreshing. A first page has a refresh token. With q.Since set to one, it returns only
// what has reached the reader after that token's page was made.
func (f *Feeds) Home(ctx context.Context, q Query) (page Page, err error) {
	scope := codecs.Pair("refresh", q.Reader)
	next := horizon{issued: codecs.TimeOf(time.Now()), shown: f.app().shown.Load()}
	if q.Since == "" {
		page, err = f.Timeline(ctx, q)
	} else {
		var last horizon
		if last, err = unseal(f.cursors, horizonCodec, scope, q.Since); err != nil {
			return page, err
		}
		if time.Since(last.issued.Time()) > cursorLife {
			return page, ErrCursorExpired
		}
		// Another instance may have been further on.
		next.shown, next.known = max(next.shown, last.shown), last.known
		page, err = f.arrivals(ctx, q, last)
	}
	if err != nil || q.Cursor != "" {
		return page, err
	}
	for i := range page.Entries {
		if a, _ := arrivalOf(&page.Entries[i]); a.offset >= next.shown {
			next.known = append(next.known, a)
		}
	}
	next.known = slices.DeleteFunc(next.known, func(a arrival) bool { return a.offset < next.shown })
	next.known = next.known[max(len(next.known)-maxKnown, 0):]
	body, err := horizonCodec.Append(nil, next)
	page.Refresh = f.cursors.seal(scope, body)
	return page, err
}

func (f *Feeds) arrivals(ctx context.Context, q Query, since horizon) (Page, error) {
	state, err := f.readerState(q.Reader)
	if err != nil {
		return Page{}, err
	}
	v, t, older := viewer{feeds: f, reader: q.Reader}, &timeline{Feeds: f, readerState: state, cached: state.token != ""}, 0
	page, err := v.page(ctx, "arrivals", q, true, func(ctx context.Context, after codecs.Ref, _ int) (news []codecs.Ref, last bool, err error) {
		for len(news) == 0 && !last {
			var refs []codecs.Ref
			if refs, last, err = t.next(ctx, after, lateDepth); err != nil {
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
	})
	if err == nil && (!t.vouched || state.fading) {
		f.queue.add(q.Reader, !t.vouched)
	}
	return page, err
}

// Settle is [Feeds.Sync], and notes how much of the inbox shows on every read afterwards.
func (f *Feeds) Settle(ctx context.Context) error {
	// A failure here comes again in Sync, which also notices a broker that has gone silent.
	brief, cancel := context.WithTimeout(ctx, time.Second)
	_ = f.host.CatchUp(brief, ingest.ParserName)
	cancel()
	parsed, _ := f.app().progress.Get("")
	if err := f.Sync(ctx); err != nil {
		return err
	}
	for shown := f.app().shown.Load(); shown < parsed && !f.app().shown.CompareAndSwap(shown, parsed); {
		shown = f.app().shown.Load()
	}
	return nil
}

// TrackArrivals settles once a second while events come, until ctx ends.
func (f *Feeds) TrackArrivals(ctx context.Context) {
	for pause(ctx, time.Second) {
		if parsed, _ := f.app().progress.Get(""); parsed > f.app().shown.Load() {
			_ = f.Settle(ctx) // Tokens stay right meanwhile, and only name more entries.
		}
	}
}
