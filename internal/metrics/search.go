package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/stores/search"
	appmetrics "github.com/freshetfeed/freshet/topology/app/metrics"
)

// Index returns an index whose calls are measured.
func (m *Metrics) Index(index search.Index) search.Index { return measuredIndex{index, m.search} }

type searchMeter struct {
	write, refresh, feed, match call
	posts                       prometheus.Counter
}

func (m *Metrics) newSearchMeter() *searchMeter {
	seconds := m.registry.Histograms("freshet_search_seconds", "Time of a call to Elasticsearch, OpenSearch or the embedded index.", appmetrics.CallBuckets, "operation")
	failed := m.registry.Counters("freshet_search_errors_total", "Calls to the search index that failed.", "operation")
	of := func(operation string) call {
		return call{seconds.WithLabelValues(operation), failed.WithLabelValues(operation)}
	}
	posts := m.registry.Counters("freshet_posts_indexed_total", "Posts and shares written to the search index, again for each edit.")
	return &searchMeter{of("write"), of("refresh"), of("feed"), of("match"), posts.WithLabelValues()}
}

type measuredIndex struct {
	search.Index
	meter *searchMeter
}

// Unwrap is for [search.Bytes].
func (m measuredIndex) Unwrap() search.Index { return m.Index }

func (m measuredIndex) Write(ctx context.Context, docs []search.Doc) (map[int]error, error) {
	began, posts := time.Now(), 0
	failed, err := m.Index.Write(ctx, docs)
	m.meter.write.done(time.Since(began), err)
	for i := range docs {
		if err == nil && !docs[i].Gone && failed[i] == nil {
			posts++
		}
	}
	m.meter.posts.Add(float64(posts))
	return failed, err
}

func (m measuredIndex) Refresh(ctx context.Context) error {
	began := time.Now()
	err := m.Index.Refresh(ctx)
	m.meter.refresh.done(time.Since(began), err)
	return err
}

// Find counts a query for some accounts' entries as the operation feed, and any other as match.
func (m measuredIndex) Find(ctx context.Context, q search.Query, after codecs.Ref, n int) ([]codecs.Ref, error) {
	operation := m.meter.match
	if q.Actors != nil {
		operation = m.meter.feed
	}
	began := time.Now()
	refs, err := m.Index.Find(ctx, q, after, n)
	operation.done(time.Since(began), err)
	return refs, err
}
