package search

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshetfeed/freshet/codecs"
)

const (
	maxTerms   = 65_536 // index.max_terms_count
	maxResults = 10_000 // index.max_result_window
)

// clause is a part of a query in the server's language.
type clause struct {
	Terms map[string][]string `json:"terms,omitempty"`
	Term  map[string]string   `json:"term,omitempty"`
	Bool  *boolClause         `json:"bool,omitempty"`
}

type boolClause struct {
	Filter  []clause `json:"filter,omitempty"`
	Should  []clause `json:"should,omitempty"`
	MustNot []clause `json:"must_not,omitempty"`
}

// anyOf matches the documents that have any of some values in a field, however many the values are.
func anyOf(field string, values []string) clause {
	if len(values) <= maxTerms {
		return clause{Terms: map[string][]string{field: values}}
	}
	var chunks []clause
	for chunk := range slices.Chunk(values, maxTerms) {
		chunks = append(chunks, anyOf(field, chunk))
	}
	return clause{Bool: &boolClause{Should: chunks}}
}

func clauseOf(q Query) clause {
	var all boolClause
	if q.Actors != nil {
		all.Filter = append(all.Filter, anyOf("actor", q.Actors))
	}
	for _, term := range q.Terms {
		all.Filter = append(all.Filter, clause{Term: map[string]string{"terms": term}})
	}
	// Without any filter a query would match tombstones and checkpoints.
	if q.allowed() != AllAudiences || len(all.Filter) == 0 {
		all.Filter = append(all.Filter, anyOf("audience", q.allowed().terms()))
	}
	if len(q.Without) > 0 {
		all.MustNot = append(all.MustNot, anyOf("terms", q.Without))
	}
	for _, e := range q.exclusions() {
		both := []clause{anyOf("actor", e.actors), anyOf("audience", e.audiences.terms())}
		all.MustNot = append(all.MustNot, clause{Bool: &boolClause{Filter: both}})
	}
	return clause{Bool: &all}
}

func (e *elastic) Find(ctx context.Context, q Query, after codecs.Ref, n int) ([]codecs.Ref, error) {
	var all []codecs.Ref
	for len(all) < n {
		size := min(n-len(all), maxResults)
		refs, err := e.page(ctx, q, after, size)
		if err != nil {
			return nil, err
		}
		all = append(all, refs...)
		if len(refs) < size {
			break
		}
		after = refs[size-1]
	}
	return all, nil
}

// page returns up to maxResults entries. A long list of actors takes several requests, which keeps each one small.
func (e *elastic) page(ctx context.Context, q Query, after codecs.Ref, n int) ([]codecs.Ref, error) {
	var all []codecs.Ref
	for _, part := range q.split(maxTerms) {
		refs, err := e.filtered(ctx, clauseOf(part), after, n)
		if err != nil {
			return nil, err
		}
		all = append(all, refs...)
	}
	slices.SortFunc(all, codecs.Ref.Compare)
	return all[:min(len(all), n)], nil
}

// split returns queries that together select what q does, and that each name at most n wanted actors.
func (q Query) split(n int) []Query {
	if q.Actors == nil {
		return []Query{q}
	}
	var parts []Query
	for actors := range slices.Chunk(q.Actors, n) {
		part := q
		part.Actors = actors
		parts = append(parts, part)
	}
	return parts
}

func (e *elastic) filtered(ctx context.Context, filter clause, after codecs.Ref, n int) ([]codecs.Ref, error) {
	query, err := json.Marshal(filter)
	if err != nil {
		return nil, err
	}
	// The sort values are the whole ref, so no document is loaded.
	body := fmt.Appendf(nil, `{"size":%d,"stored_fields":"_none_","track_total_hits":false,"sort":[{"at":"desc"},{"ref":"desc"}],"query":%s`, n, query)
	if after != codecs.Top {
		// The bare id sorts below every member that begins with it, the position's own among them.
		body, _ = jsontext.AppendQuote(fmt.Appendf(body, `,"search_after":[%d,`, after.At), after.ActivityID)
		body = append(body, ']')
	}
	return e.sorted(ctx, append(body, '}'))
}

// sorted makes a search and then, in the same request, asks whether the index has lost anything that it showed before.
func (e *elastic) sorted(ctx context.Context, query []byte) ([]codecs.Ref, error) {
	const header = `{"allow_partial_search_results":false}`
	visible := e.visible.all()
	body := fmt.Appendf(nil, "%s\n%s\n%s\n%s\n", header, query, header, checkpointsQuery)
	result, err := answer[struct {
		Responses [2]struct {
			Status int            `json:"status"`
			Error  jsontext.Value `json:"error"`
			Hits   struct {
				Hits []hit `json:"hits"`
			} `json:"hits"`
			Aggregations checkpointsAnswer `json:"aggregations"`
		} `json:"responses"`
	}](e.send(ctx, http.MethodPost, e.alias+"/_msearch", params{
		"index": e.alias, "max_concurrent_searches": "1",
		"filter_path": "responses.status,responses.error,responses.hits.hits.sort,responses.aggregations.*.buckets.key",
	}, body))
	if err != nil {
		return nil, err
	}
	for _, response := range result.Responses {
		if response.Status != http.StatusOK {
			return nil, errorOf(response.Status, response.Error)
		}
	}
	if err := result.Responses[1].Aggregations.reach(visible); err != nil {
		return nil, err
	}
	return refsOf(result.Responses[0].Hits.Hits)
}

// hit has a ref's time and member.
type hit struct {
	Sort [2]jsontext.Value `json:"sort"`
}

func refsOf(hits []hit) ([]codecs.Ref, error) {
	refs := make([]codecs.Ref, len(hits))
	for i, hit := range hits {
		var at codecs.Time
		var member string
		if err := errors.Join(json.Unmarshal(hit.Sort[0], &at), json.Unmarshal(hit.Sort[1], &member)); err != nil {
			return nil, fmt.Errorf("elasticsearch: %w", err)
		}
		refs[i] = codecs.RefOf(at, member)
	}
	return refs, nil
}
