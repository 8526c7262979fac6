package cache

import (
	"context"
	"encoding/gob"
	"errors"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// orderMinutes counts the bytes that this process has written to each hash of orders. Embedded Redis expires nothing by itself.
type orderMinutes struct {
	sync.Mutex
	written map[int64]int
	limit   int
}

// ErrTooManyOrders is returned for an order that would take a minute's orders past their limit.
var ErrTooManyOrders = errors.New("too many ranked lists have been made in this minute")

// LimitOrders bounds the bytes of orders that are written in a minute. It must be called before the cache is used.
func (t *Timelines) LimitOrders(bytes int) { t.orders.limit = bytes }

func (o *orderMinutes) admit(minute int64, bytes int) bool {
	o.Lock()
	defer o.Unlock()
	room := o.written[minute]+bytes <= o.limit
	if room {
		o.written[minute] += bytes
	}
	return room
}

// ordersKey names the hash of the orders that expire in one minute. It has no generation, so cursors outlast a rebuild.
func (t *Timelines) ordersKey(minute int64) string {
	namespace, _, _ := strings.Cut(t.prefix, ":")
	return namespace + ":orders:" + strconv.FormatInt(minute, 10)
}

// ordersEnd leaves a minute for the difference between instances' clocks.
func ordersEnd(minute int64) time.Time { return time.Unix((minute+2)*60, 0) }

// PutOrder keeps the frozen order of a ranked list until the end of a minute, counted from the Unix epoch.
func (t *Timelines) PutOrder(ctx context.Context, minute int64, id string, order []byte) error {
	if !t.orders.admit(minute, len(order)) {
		return ErrTooManyOrders
	}
	pipe := t.client.TxPipeline()
	pipe.HSet(ctx, t.ordersKey(minute), id, order)
	pipe.Expire(ctx, t.ordersKey(minute), max(time.Until(ordersEnd(minute)), time.Second))
	if err := t.execute(ctx, pipe); err != nil {
		t.orders.admit(minute, -len(order)) // A later page tries again.
		return err
	}
	pipe = t.client.Pipeline()
	t.orders.Lock()
	for old := range t.orders.written {
		if time.Now().After(ordersEnd(old)) {
			pipe.Unlink(ctx, t.ordersKey(old))
			delete(t.orders.written, old)
		}
	}
	t.orders.Unlock()
	return t.execute(ctx, pipe)
}

func (t *Timelines) execute(ctx context.Context, pipe redis.Pipeliner) error {
	if pipe.Len() == 0 {
		return nil
	}
	return t.guard(ctx, func(ctx context.Context) error {
		_, err := pipe.Exec(ctx)
		return err
	})
}

// HasOrder reports whether an order is still kept, by any instance.
func (t *Timelines) HasOrder(ctx context.Context, minute int64, id string) (bool, error) {
	pipe := t.client.Pipeline()
	found := pipe.HExists(ctx, t.ordersKey(minute), id)
	err := t.execute(ctx, pipe)
	return found.Val(), err
}

// Order returns what [Timelines.PutOrder] kept, or nil if it is gone.
func (t *Timelines) Order(ctx context.Context, minute int64, id string) ([]byte, error) {
	pipe := t.client.Pipeline()
	order := pipe.HGet(ctx, t.ordersKey(minute), id)
	err := t.execute(ctx, pipe)
	if errors.Is(err, redis.Nil) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return order.Bytes()
}

// SaveOrders writes this process's orders, for a Redis that ends with it.
func (t *Timelines) SaveOrders(ctx context.Context, to io.Writer) (err error) {
	t.orders.Lock()
	defer t.orders.Unlock()
	all := map[int64]map[string]string{}
	for minute := range t.orders.written {
		if all[minute], err = t.client.HGetAll(ctx, t.ordersKey(minute)).Result(); err != nil {
			return err
		}
	}
	return gob.NewEncoder(to).Encode(all)
}

// LoadOrders undoes [Timelines.SaveOrders].
func (t *Timelines) LoadOrders(ctx context.Context, from io.Reader) error {
	var all map[int64]map[string]string
	if err := gob.NewDecoder(from).Decode(&all); err != nil {
		return err
	}
	for minute, orders := range all {
		for id, order := range orders {
			if err := t.PutOrder(ctx, minute, id, []byte(order)); err != nil {
				return err
			}
		}
	}
	return nil
}
