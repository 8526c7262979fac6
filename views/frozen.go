package views

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/memo"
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
	places  []Ranked[string]
	members string
	id      string // a hash of data, so equal lists are stored once
	data    []byte // an orderData
	series  string // names the list, if one order of it is much like the next

	stored  atomic.Int64 // the last minute that it was put in Redis for
	storing memo.Merger
	failed  time.Time // when it last could not be stored
}

// NewOrder freezes a list, best first. The members of page's JSON object are added to each page; struct{}{} adds none.
func NewOrder[E, P any](places []Ranked[E], page P) (*Order, error) {
	encoded, placesErr := encodePlaces(places)
	members, err := membersOf(page)
	if err := cmp.Or(placesErr, err); err != nil {
		return nil, err
	}
	data, err := orderCodec.Append(nil, orderData{places: encoded, members: members})
	return &Order{places: encoded, members: members, id: orderID(data), data: data}, err
}

// NewPackedOrder is [NewOrder] for a list that is made again and again with small changes. Redis gets packed, the caller's own
// encoding of the list, which [Ranking.Unpack] must be able to read. The orders of one series are stored as patches to each other.
func NewPackedOrder[E any](places []Ranked[E], series string, packed []byte) (*Order, error) {
	encoded, err := encodePlaces(places)
	data := slices.Concat(packedHeader, packed)
	return &Order{places: encoded, id: orderID(data), data: data, series: series}, err
}

// Equal reports whether two orders hold the same list.
func (o *Order) Equal(other *Order) bool { return o.id == other.id }

func encodePlaces[E any](places []Ranked[E]) ([]Ranked[string], error) {
	encoded := make([]Ranked[string], len(places))
	for i, p := range places {
		members, err := membersOf(p.Extra)
		if err != nil {
			return nil, err
		}
		encoded[i] = Ranked[string]{p.Ref, members}
	}
	return encoded, nil
}

func orderID(data []byte) string {
	sum := sha256.Sum256(data)
	return base64.RawURLEncoding.EncodeToString(sum[:15])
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
	// Unpack makes an order again from the bytes that were given to [NewPackedOrder]. Other orders do not need it.
	Unpack func(packed []byte) (*Order, error)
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
	v, err := f.viewer(ctx, q.Reader, "")
	if err != nil {
		return Page{}, err
	}
	v.discovering = true
	b := v.newBatch(forEntries, limit+1)
	defer b.release()
	places, entries := order.places[min(at.next, len(order.places)):], q.room(limit+1)
	members, goesOn := make([]string, 0, limit), false
	var keepErr error
	err = b.each(ctx, len(places), func(i int) *codecs.Ref { return &places[i].Ref }, func(i int, c *candidate) (taken, more bool) {
		entry := &entries[len(members)]
		taken = c.visible
		if taken {
			entry.fill(c)
		}
		if taken && r.Keep != nil {
			taken, keepErr = r.Keep(entry)
		}
		if taken && len(members) == limit {
			at.next, goesOn = at.next+i, true
		} else if taken {
			members = append(members, places[i].Extra)
		}
		return taken, !goesOn && keepErr == nil
	})
	if err := cmp.Or(err, keepErr); err != nil {
		return Page{}, err
	}
	page := Page{Members: order.members, Entries: entries[:len(members)], EntryMembers: members}
	if goesOn {
		body, _ := bookmarkCodec.Append(make([]byte, 0, 48), at)
		page.Cursor = f.cursors.seal(scope, body)
		f.orders.keep(ctx, order, at.minute())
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
	order, err := f.orders.get(ctx, r, at.order, at.minute())
	return order, at, err
}

func (o *Order) bytes() int { return 2*len(o.data) + 2*refBytes*len(o.places) }
