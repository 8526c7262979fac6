package views

import (
	"errors"
	"time"

	"github.com/freshetfeed/freshet/codecs"
)

// list is a feed whose ids a view holds in order, such as a post's comments or an account's followers.
type list[T any] struct {
	// name ties cursors to the list.
	name string
	// place returns what a cursor holds of an item.
	place func(*T) codecs.Ref
	// scan offers the ids after a place, or from the start if that is nil, until offer returns false.
	scan func(after *codecs.Ref, offer func(id string) bool) error
	// appendVisible decides on some ids as one batch, and adds the items that the reader may see.
	appendVisible func(items []T, b *batch, ids []string) ([]T, error)
}

func (l list[T]) page(v viewer, q Query) (items []T, cursor string, err error) {
	limit, err := q.size()
	if err != nil {
		return nil, "", err
	}
	scope := codecs.Pair(l.name, q.Reader)
	var after *codecs.Ref
	if q.Cursor != "" {
		after = new(codecs.Ref)
		if *after, err = v.feeds.cursors.open(scope, q.Cursor, time.Now()); err != nil {
			return nil, "", err
		}
	}
	b := v.newBatch(forVisibility, limit+1) // One more than the limit shows that the list goes on.
	defer b.release()
	ids := make([]string, 0, b.size())
	decide := func() (more bool) {
		before := len(items)
		items, err = l.appendVisible(items, b, ids)
		b.wanted, b.skipped = limit+1-len(items), b.skipped+len(ids)-(len(items)-before)
		ids = ids[:0]
		return err == nil && b.wanted > 0
	}
	scanErr := l.scan(after, func(id string) bool {
		ids = append(ids, id)
		return len(ids) < b.size() || decide()
	})
	if len(ids) > 0 {
		decide()
	}
	if err := errors.Join(scanErr, err); err != nil {
		return nil, "", err
	}
	if len(items) <= limit {
		return items, "", nil
	}
	return items[:limit], v.feeds.cursors.sign(scope, l.place(&items[limit-1]), time.Now()), nil
}
