package views

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/freshetfeed/freshet/codecs"
)

// orderLife is how long after its first page a ranked list can be paged through.
const orderLife = 10 * time.Minute

// Ranked is a place in a ranked list. The members of Extra's JSON object are added to the entry.
type Ranked[E any] struct {
	Ref   codecs.Ref
	Extra E
}

// Order is a ranked list that no longer changes. Any number of readers may share one.
type Order struct {
	orderData
	id     string // a hash of data, so equal lists are stored once
	data   []byte
	stored atomic.Int64 // the last minute that it was put in Redis for
}

type orderData struct {
	places  []Ranked[string]
	members string
}

func (o *orderData) Wire(w *codecs.Wire) {
	w.Version(1)
	codecs.List(w, &o.places, func(w *codecs.Wire, p *Ranked[string]) {
		p.Ref.Wire(w)
		codecs.Text(w, &p.Extra)
	})
	codecs.Text(w, &o.members)
}

var orderCodec = codecs.Binary[orderData]()

// NewOrder freezes a list, best first. The members of page's JSON object are added to each page; struct{}{} adds none.
func NewOrder[E, P any](places []Ranked[E], page P) (_ *Order, err error) {
	o := &Order{orderData: orderData{places: make([]Ranked[string], len(places))}}
	for i, p := range places {
		o.places[i].Ref = p.Ref
		if o.places[i].Extra, err = membersOf(p.Extra); err != nil {
			return nil, err
		}
	}
	if o.members, err = membersOf(page); err != nil {
		return nil, err
	}
	o.data, err = orderCodec.Append(nil, o.orderData)
	sum := sha256.Sum256(o.data)
	o.id = base64.RawURLEncoding.EncodeToString(sum[:15])
	return o, err
}

func membersOf[T any](value T) (string, error) {
	text, err := json.Marshal(value, json.Deterministic(true))
	if err != nil {
		return "", err
	}
	if text[0] != '{' {
		return "", fmt.Errorf("a %T is not a JSON object", value)
	}
	return string(text[1 : len(text)-1]), nil
}

// Ranking is a feed that is paged through in the order of its first page.
type Ranking struct {
	// Name ties cursors to the feed.
	Name string
	// Order makes the list. It is called only for a first page.
	Order func(ctx context.Context) (*Order, error)
	// Keep, if set, is asked on every page about each entry that the reader may see.
	Keep func(entry *Entry) (bool, error)
}

// bookmark is what the cursor of a ranked list holds.
type bookmark struct {
	expires codecs.Time
	order   string
	next    int
}

func (b *bookmark) Wire(w *codecs.Wire) {
	w.Version(1)
	codecs.Int(w, &b.expires)
	codecs.Text(w, &b.order)
	codecs.Int(w, &b.next)
}

func (b bookmark) minute() int64 { return b.expires.Time().Unix() / 60 }

var bookmarkCodec = codecs.Binary[bookmark]()

// RankedPage returns a page of a ranking as a reader, who may be empty, sees it now. If there is more, the order is kept
// here and in Redis, where any instance finds it.
func (f *Feeds) RankedPage(ctx context.Context, r Ranking, q Query) (Page, error) {
	limit, err := q.size()
	if err != nil {
		return Page{}, err
	}
	scope := codecs.Pair(codecs.Pair("ranked", r.Name), q.Reader)
	order, at, err := f.resume(ctx, r, scope, q.Cursor)
	if err != nil {
		return Page{}, err
	}
	v, err := f.viewer(q.Reader, "")
	if err != nil {
		return Page{}, err
	}
	page := Page{Members: order.members, Entries: q.room(limit + 1)[:0], EntryMembers: make([]string, 0, limit)}
	for _, place := range order.places[min(at.next, len(order.places)):] {
		entry := &page.Entries[:len(page.Entries)+1][len(page.Entries)]
		*entry = Entry{}
		visible, err := v.read(entry, place.Ref, false)
		if visible && r.Keep != nil {
			visible, err = r.Keep(entry)
		}
		switch {
		case err != nil:
			return Page{}, err
		case visible && len(page.Entries) == limit:
			body, _ := bookmarkCodec.Append(nil, at)
			page.Cursor = f.cursors.seal(scope, body)
			f.keep(ctx, order, at.minute())
			return page, nil
		case visible:
			page.Entries, page.EntryMembers = page.Entries[:len(page.Entries)+1], append(page.EntryMembers, place.Extra)
		}
		at.next++
	}
	return page, nil
}

func (f *Feeds) resume(ctx context.Context, r Ranking, scope, cursor string) (*Order, bookmark, error) {
	if cursor == "" {
		order, err := r.Order(ctx)
		if err != nil {
			return nil, bookmark{}, err
		}
		return order, bookmark{expires: codecs.TimeOf(time.Now().Add(orderLife)), order: order.id}, nil
	}
	at, err := unseal(f.cursors, bookmarkCodec, scope, cursor)
	if err != nil {
		return nil, at, err
	}
	if codecs.TimeOf(time.Now()) > at.expires {
		return nil, at, ErrCursorExpired
	}
	if order, known := f.orders.get(at.order); known {
		return order, at, nil
	}
	data, err := f.cache.Order(ctx, at.minute(), at.order)
	if err != nil {
		return nil, at, err
	} else if data == nil {
		return nil, at, ErrCursorExpired
	}
	order := &Order{id: at.order, data: data}
	order.stored.Store(at.minute())
	if order.orderData, err = orderCodec.Parse(data); err == nil {
		f.orders.set(order.id, order)
	}
	return order, at, err
}

// keep does not fail: without room in Redis, the cursor is good on this instance.
func (f *Feeds) keep(ctx context.Context, order *Order, minute int64) {
	if order.stored.Load() == minute {
		return
	}
	f.orders.set(order.id, order)
	if err := f.cache.PutOrder(ctx, minute, order.id, order.data); err == nil {
		order.stored.Store(minute)
	}
}

func (o *Order) bytes() int { return 3 * len(o.data) }
