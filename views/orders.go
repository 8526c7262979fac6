package views

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/maypok86/otter/v2"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/stores/cache"
)

// A frozen order is kept in Redis, so that any instance can go on from a cursor.
//
// A hot list gets a new order after every sync, and each differs from the last in a few places. So an instance stores one order
// of the list whole in each minute, the base, and every order as a patch to that. A patch is the order compressed with the base
// as its dictionary. Both are in the same Redis key, so they expire and are evicted together.

// storeRetryGap spaces the tries to store an order that Redis has not taken.
const storeRetryGap = time.Second

// orderForm says which of the fields of orderData are in use.
type orderForm uint8

const (
	plainForm orderForm = iota
	packedForm
	patchForm
)

// orderData is an order as it is stored.
type orderData struct {
	form orderForm

	// plainForm
	places  []Ranked[string]
	members string
	// packedForm: see NewPackedOrder.
	packed []byte
	// patchForm: the name of the base, and what gives another orderData when it is decompressed with that.
	base, patch string
}

func (o *orderData) Wire(w *codecs.Wire) {
	if w.Version(2) > 1 { // Version 1 has only the plain form.
		codecs.Int(w, &o.form)
	}
	switch o.form {
	case plainForm:
		codecs.List(w, &o.places, func(w *codecs.Wire, p *Ranked[string]) {
			p.Ref.Wire(w)
			codecs.Text(w, &p.Extra)
		})
		codecs.Text(w, &o.members)
	case packedForm: // The packed bytes follow without a length, so parseOrder and NewPackedOrder deal with them.
	case patchForm:
		codecs.Text(w, &o.base)
		codecs.Text(w, &o.patch)
	default:
		w.Require(false)
	}
}

var (
	orderCodec      = codecs.Binary[orderData]()
	packedHeader, _ = orderCodec.Append(nil, orderData{form: packedForm})
)

func parseOrder(data []byte) (orderData, error) {
	if packed, found := bytes.CutPrefix(data, packedHeader); found {
		return orderData{form: packedForm, packed: packed}, nil
	}
	return orderCodec.Parse(data)
}

// orderStore keeps frozen orders, on this instance and in Redis.
type orderStore struct {
	known *otter.Cache[string, *Order]
	redis *cache.Timelines
	log   *slog.Logger
}

// keep stores an order for the cursors that expire in a minute. It does not fail: without room in Redis, the cursor is good on
// this instance.
func (s *orderStore) keep(ctx context.Context, order *Order, minute int64) {
	stored := func() bool { return order.stored.Load() >= minute }
	if stored() {
		return
	}
	ctx = context.WithoutCancel(ctx) // Other readers wait for this, so it goes on although the request has been broken off.
	err := order.storing.Do(ctx, stored, func() error {
		if time.Since(order.failed) < storeRetryGap {
			return nil
		}
		s.known.Set(order.id, order)
		if err := s.write(ctx, order, minute); err != nil {
			order.failed = time.Now()
			return err
		}
		order.stored.Store(minute)
		return nil
	})
	if err != nil {
		s.log.Debug("a ranked list can be paged through only on this instance", "error", err)
	}
}

func (s *orderStore) write(ctx context.Context, order *Order, minute int64) error {
	if order.series == "" {
		return s.redis.PutOrder(ctx, minute, order.id, order.data)
	}
	if stored, err := s.redis.HasOrder(ctx, minute, order.id); stored || err != nil {
		return err
	}
	baseKey := codecs.Pair(strconv.FormatInt(minute, 10), order.series) // No order's id holds a NUL.
	base, known := s.known.GetIfPresent(baseKey)
	if !known {
		base = order
		s.known.Set(baseKey, base)
	}
	baseName := "base:" + base.id
	stored, err := s.redis.HasOrder(ctx, minute, baseName)
	if err == nil && !stored {
		err = s.redis.PutOrder(ctx, minute, baseName, base.data)
	}
	if err != nil {
		return err
	}
	patch, err := diff(base.data, order.data)
	if err != nil {
		return err
	}
	data, err := orderCodec.Append(nil, orderData{form: patchForm, base: baseName, patch: string(patch)})
	if err != nil {
		return err
	}
	return s.redis.PutOrder(ctx, minute, order.id, data)
}

// get returns an order that any instance has stored.
func (s *orderStore) get(ctx context.Context, r Ranking, id string, minute int64) (*Order, error) {
	if order, found := s.known.GetIfPresent(id); found {
		return order, nil
	}
	data, err := s.read(ctx, id, minute)
	if err != nil {
		return nil, err
	}
	stored, err := parseOrder(data)
	if err == nil && stored.form == patchForm {
		stored, err = s.unpatch(ctx, stored, minute)
	}
	if err != nil {
		return nil, err
	}
	order := &Order{places: stored.places, members: stored.members, data: data}
	if stored.form == packedForm {
		if r.Unpack == nil {
			return nil, fmt.Errorf("the ranking %q has packed orders: set its Unpack", r.Name)
		}
		order, err = r.Unpack(stored.packed)
		if err != nil {
			return nil, err
		}
	}
	order.id = id
	order.stored.Store(minute)
	s.known.Set(id, order)
	return order, nil
}

func (s *orderStore) read(ctx context.Context, name string, minute int64) ([]byte, error) {
	data, err := s.redis.Order(ctx, minute, name)
	if err == nil && data == nil {
		return nil, ErrCursorExpired
	}
	return data, err
}

func (s *orderStore) unpatch(ctx context.Context, patched orderData, minute int64) (orderData, error) {
	base, err := s.read(ctx, patched.base, minute)
	if err != nil {
		return orderData{}, err
	}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderDictRaw(0, base), zstd.WithDecoderConcurrency(1))
	if err != nil {
		return orderData{}, err
	}
	defer decoder.Close()
	data, err := decoder.DecodeAll([]byte(patched.patch), nil)
	if err != nil {
		return orderData{}, err
	}
	return parseOrder(data)
}

// diff returns the patch that makes data of a base.
func diff(base, data []byte) ([]byte, error) {
	const window = 4 << 20 // It holds two orders, even of the longest ids.
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderDictRaw(0, base), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(window), zstd.WithLowerEncoderMem(true))
	if err != nil {
		return nil, err
	}
	patch := encoder.EncodeAll(data, nil)
	return patch, encoder.Close()
}
