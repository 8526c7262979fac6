package views

import (
	"cmp"
	"context"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/topology"
)

// Refreshing goes by the order of receipt, which is the inbox's offsets, and not by publishAt. A token holds a horizon: an
// offset below which everything showed on every read when its page was made. The next refresh returns what lies between that
// horizon and its own, so no two refreshes overlap and none leaves a gap.
//
// Some entries past the horizon show already. A first page takes those too, and its token names them, so that they do not
// come again. Later pages make no token, and so leave them to the next refresh.

const (
	// lateDepth is how many of a timeline's entries from before the token are looked through for late arrivals.
	lateDepth = 500
	// maxKnown bounds a token. An entry past the horizon that does not fit is left to a later refresh.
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

// refresh is the state of one page of a timeline, as far as refreshing goes.
type refresh struct {
	// since is the horizon that the query gives, if it asked for one, and next is this page's.
	since, next horizon
	asked       bool
	// room is how many more entries past the next horizon the page may take.
	room int
	// older counts the entries that have been looked at, and are both dated and received before the token.
	older int
}

// beginRefresh reads a query's token. It takes the first page's horizon off the cursor of a later one.
func (f *Feeds) beginRefresh(ctx context.Context, q *Query) (refresh, error) {
	r := refresh{next: horizon{issued: codecs.TimeOf(time.Now()), shown: f.settled.Load()}}
	if q.Since == "" {
		return r, nil
	}
	since, err := unseal(f.cursors, horizonCodec, codecs.Pair("refresh", q.Reader), q.Since)
	if err != nil {
		return r, err
	} else if time.Since(since.issued.Time()) > cursorLife {
		return r, ErrCursorExpired
	}
	r.since, r.asked = since, true
	if q.Cursor == "" {
		r.next.shown = max(r.next.shown, since.shown) // The instance that made the token may have been further on.
		r.next.known = slices.DeleteFunc(slices.Clone(since.known), func(a arrival) bool { return a.offset < r.next.shown })
		r.room = maxKnown - len(r.next.known)
		return r, nil
	}
	shown, cursor, _ := strings.Cut(q.Cursor, ".")
	if r.next.shown, err = strconv.ParseInt(shown, 10, 64); err != nil || cursor == "" {
		return r, errBadCursor
	}
	q.Cursor = cursor
	if _, err := f.cursors.open(codecs.Pair(r.name(), q.Reader), cursor, time.Now()); err != nil {
		return r, err
	}
	if r.next.shown > f.settled.Load() { // Another instance made the first page, and was further on.
		err = f.Sync(ctx)
	}
	return r, err
}

// name names the feed, so that a cursor's signature covers the horizon in front of it.
func (r *refresh) name() string { return "arrivals " + strconv.FormatInt(r.next.shown, 10) }

func (r *refresh) cursor(signed string) string {
	if !r.asked || signed == "" {
		return signed
	}
	return strconv.FormatInt(r.next.shown, 10) + "." + signed
}

// isNew chooses the entries of a refresh.
func (r *refresh) isNew(e *Entry) (take, more bool) {
	at, offset := e.arrived()
	if e.PublishAt < r.since.issued && offset < r.since.shown {
		r.older++
	}
	take = offset >= r.since.shown && at > r.since.issued-codecs.Time(inboxAge.Microseconds()) && !slices.Contains(r.since.known, e.arrival())
	if take && offset >= r.next.shown {
		take = r.room > 0
		r.room--
	}
	return take, r.older < lateDepth
}

// token returns the token of a first page.
func (r *refresh) token(signer cursors, reader string, page []Entry) (string, error) {
	h := r.next
	for i := range page {
		if _, offset := page[i].arrived(); offset >= h.shown {
			h.known = append(h.known, page[i].arrival())
		}
	}
	body, err := horizonCodec.Append(nil, h)
	return signer.seal(codecs.Pair("refresh", reader), body), err
}

// trackArrivals syncs once a second while events come, which keeps tokens short and lets heads be kept.
func (f *Feeds) trackArrivals(ctx context.Context) {
	for topology.Sleep(ctx, time.Second) {
		if position, _ := f.progress.Get(""); position.Parsed > f.settled.Load() || f.unsynced.pending() {
			_ = f.settle(ctx, f.wait) // Tokens stay right meanwhile.
		}
	}
}
