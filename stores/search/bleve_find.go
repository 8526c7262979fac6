package search

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/blevesearch/bleve/v2/index/scorch"
	segment "github.com/blevesearch/scorch_segment_api/v2"

	"github.com/freshetfeed/freshet/codecs"
)

// Find combines each segment's posting lists as bitmaps. bleve's own boolean query steps through every document that it
// leaves out, so one excluded account with many posts would slow each page.
func (b *embedded) Find(ctx context.Context, q Query, after codecs.Ref, n int) (_ []codecs.Ref, err error) {
	reader, err := b.store.reader()
	if err != nil {
		return nil, fmt.Errorf("search: %w", err)
	}
	defer func() { err = errors.Join(err, reader.Close()) }()
	exclusions := q.exclusions()
	page := &newestPlaces{n: n, below: codecs.Chronological(after.At, after.ActivityID)}
	for _, s := range slices.Backward(reader.(*scorch.IndexSnapshot).Segments()) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		matches, err := matchesIn(s, q, exclusions)
		if err != nil {
			return nil, fmt.Errorf("search: %w", err)
		}
		if err := page.collect(s, matches); err != nil {
			return nil, fmt.Errorf("search: %w", err)
		}
	}
	return page.refs()
}

// matchesIn returns the numbers of a segment's documents that a query selects.
func matchesIn(s *scorch.SegmentSnapshot, q Query, exclusions []exclusion) (*roaring.Bitmap, error) {
	var failure error
	anyOf := func(field string, terms ...string) *roaring.Bitmap {
		docs, err := docsWithAny(s.Segment(), field, terms)
		if err != nil {
			failure = err
			return roaring.New()
		}
		return docs
	}
	matches := s.DocNumbersLive()
	matches.And(anyOf("audience", q.allowed().terms()...))
	if q.Actors != nil {
		matches.And(anyOf("actor", q.Actors...))
	}
	for _, term := range q.Terms {
		matches.And(anyOf("terms", term))
	}
	matches.AndNot(anyOf("terms", q.Without...))
	for _, e := range exclusions {
		if !matches.IsEmpty() {
			matches.AndNot(roaring.And(anyOf("actor", e.actors...), anyOf("audience", e.audiences.terms()...)))
		}
	}
	return matches, failure
}

// docsWithAny returns the numbers of the documents, deleted ones included, that have any of some terms in a field.
func docsWithAny(s segment.Segment, field string, terms []string) (*roaring.Bitmap, error) {
	dictionary, err := s.Dictionary(field)
	if err != nil {
		return nil, err
	}
	singles := roaring.New()
	lists := []*roaring.Bitmap{singles}
	for _, term := range terms {
		list, err := dictionary.PostingsList([]byte(term), nil, nil)
		if err != nil {
			return nil, err
		}
		if list.Count() == 0 {
			continue
		}
		// A segment keeps a list of one document without a bitmap.
		postings := list.Iterator(false, false, false, nil).(segment.OptimizablePostingsIterator)
		if doc, single := postings.DocNum1Hit(); single {
			singles.Add(uint32(doc))
		} else {
			lists = append(lists, postings.ActualBitmap())
		}
	}
	return roaring.FastOr(lists...), nil
}

// newestPlaces keeps the n greatest places that are below a bound. A place encodes a ref so that the newest is the greatest.
type newestPlaces struct {
	n     int
	below string
	// above is the greatest place that has been trimmed. No place under it can be on the page.
	above  string
	places []string
}

// collect offers the places of some documents. The last are usually the newest, so it begins with them.
func (p *newestPlaces) collect(s *scorch.SegmentSnapshot, docs *roaring.Bitmap) (err error) {
	values := s.Segment().(segment.DocValueVisitable)
	fields, offer := []string{"place"}, p.offer
	var state segment.DocVisitState
	for rest := docs.ReverseIterator(); rest.HasNext() && err == nil; {
		state, err = values.VisitDocValues(uint64(rest.Next()), fields, offer, state)
	}
	return err
}

func (p *newestPlaces) offer(_ string, place []byte) {
	if string(place) <= p.above || string(place) >= p.below {
		return
	}
	p.places = append(p.places, string(place))
	if len(p.places) > 2*p.n {
		p.trim()
	}
}

// trim sorts the places, the greatest first, and keeps n of them.
func (p *newestPlaces) trim() {
	slices.Sort(p.places)
	slices.Reverse(p.places)
	if len(p.places) > p.n {
		p.above = p.places[p.n]
		p.places = p.places[:p.n]
	}
}

func (p *newestPlaces) refs() ([]codecs.Ref, error) {
	p.trim()
	refs := make([]codecs.Ref, len(p.places))
	for i, place := range p.places {
		at, err := strconv.ParseUint(place[:16], 16, 64)
		if err != nil {
			return nil, fmt.Errorf("search: %w", err)
		}
		refs[i] = codecs.RefOf(codecs.Time(at^1<<63), place[16:])
	}
	return refs, nil
}
