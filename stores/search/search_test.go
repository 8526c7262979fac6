package search_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/stores/search"
)

// backEnd returns a way to open one index again and again: the real one if there is one, and else bleve.
func backEnd(t *testing.T) func(lineage string) (search.Index, string) {
	dir, namespace := t.TempDir(), testenv.Namespace(t)
	var open search.Index
	t.Cleanup(func() { require.NoError(t, open.Close()) })
	return func(lineage string) (_ search.Index, id string) {
		var err error
		if open != nil {
			require.NoError(t, open.Close())
		}
		open = search.NewBleve(dir, 1)
		if testenv.RealSearch() != "" {
			open, err = search.NewElastic(testenv.RealSearch(), namespace+".")
			require.NoError(t, err)
		}
		id, err = open.Open(t.Context(), lineage)
		require.NoError(t, err)
		return open, id
	}
}

func doc(id, actor string, at codecs.Time, version int64) search.Doc {
	return search.Doc{Key: id, Version: version, Entry: codecs.Event{ActivityID: id, ObjectID: "p" + id, ActorID: actor, Verb: codecs.Post, PublishAt: at}}
}

func write(t *testing.T, index search.Index, docs ...search.Doc) {
	failed, err := index.Write(t.Context(), docs)
	require.NoError(t, err)
	require.Empty(t, failed)
	require.NoError(t, index.Refresh(t.Context()))
}

func newest(t *testing.T, index search.Index, actors []string, after codecs.Ref, n int) []codecs.Ref {
	refs, err := index.Find(t.Context(), search.Query{Actors: actors}, after, n)
	require.NoError(t, err)
	return refs
}

func TestAnOldVersionNeverComesBack(t *testing.T) {
	index, _ := backEnd(t)("one")
	write(t, index, doc("kept", "a", 2, 2), doc("kept", "a", 1, 1), doc("deleted", "a", 3, 1), search.Doc{Key: "deleted", Version: 2, Gone: true})
	write(t, index, doc("kept", "a", 1, 1), doc("kept", "a", 2, 2), doc("deleted", "a", 3, 1))
	require.Equal(t, []codecs.Ref{doc("kept", "a", 2, 2).Entry.Ref()}, newest(t, index, []string{"a"}, codecs.Top, 10))
}

func TestPagesFollowFeedOrder(t *testing.T) {
	index, _ := backEnd(t)("one")
	actors := []string{"a", "A", "a b", `*:"{x}" OR 1`, strings.Repeat("长", 170)}
	var want []codecs.Ref
	for i, id := range []string{"1", "10", "2", "1 ", "é", "用", "😀", "\uffee", "Z", strings.Repeat("x", 511)} {
		for _, at := range []codecs.Time{-5, 1<<52 + 1, 1<<52 + 2} {
			d := doc(fmt.Sprint(id, at&3), actors[i%len(actors)], at, 1)
			write(t, index, d, doc("other"+d.Key, "b", at, 1))
			want = append(want, d.Entry.Ref())
		}
	}
	slices.SortFunc(want, codecs.Ref.Compare)
	var got []codecs.Ref
	for page := newest(t, index, actors, codecs.Top, 4); len(page) > 0; page = newest(t, index, actors, page[len(page)-1], 4) {
		got = append(got, page...)
	}
	require.Equal(t, want, got)
}

func TestQueriesPastTheServersLimits(t *testing.T) {
	index, _ := backEnd(t)("one")
	actors := make([]string, 70_000)
	var docs []search.Doc
	var want []codecs.Ref
	for i := range actors {
		actors[i] = fmt.Sprint("u", i)
		if i%6 == 0 {
			docs = append(docs, doc(fmt.Sprint(i), actors[i], codecs.Time(i%1000), 1))
			want = append(want, docs[len(docs)-1].Entry.Ref())
		}
	}
	write(t, index, docs...)
	slices.SortFunc(want, codecs.Ref.Compare)
	require.Equal(t, want[:11_000], newest(t, index, actors, codecs.Top, 11_000))
}

func TestAnIndexKeepsItsIDUntilItIsNew(t *testing.T) {
	open := backEnd(t)
	_, first := open("one")
	_, again := open("one")
	_, other := open("two")
	require.NotEmpty(t, first)
	require.Equal(t, first, again)
	require.NotEqual(t, first, other)
}

func TestABulkReplyOf200CanHoldFailures(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"items":[{"index":{"status":201}},{"index":{"status":429,"error":{"type":"es_rejected_execution_exception"}}},
			{"index":{"status":409,"error":{}}},{"index":{"status":400,"error":{"type":"document_parsing_exception"}}},
			{"index":{"status":400,"error":{"type":"index_closed_exception"}}}]}`)
	}))
	defer server.Close()
	index, err := search.NewElastic(server.URL, "test.")
	require.NoError(t, err)
	failed, err := index.Write(t.Context(), make([]search.Doc, 5))
	require.NoError(t, err)
	require.Len(t, failed, 3)
	require.ErrorIs(t, failed[3], search.ErrRefused)
	for _, passing := range []int{1, 4} {
		require.Error(t, failed[passing])
		require.NotErrorIs(t, failed[passing], search.ErrRefused)
	}
}

func TestScoresAreReplacedAndExpire(t *testing.T) {
	index, _ := backEnd(t)("one")
	scores, later := []search.Score{{Place: 1, PostID: "a"}, {Place: 2, PostID: "b"}}, time.Now().Add(time.Hour)
	require.NoError(t, search.Scores.Put(t.Context(), index, "old", time.Now().Add(-time.Hour), scores))
	require.NoError(t, search.Scores.Put(t.Context(), index, "kept", later, scores))
	require.NoError(t, search.Scores.Put(t.Context(), index, "replaced", later, scores))
	require.NoError(t, search.Scores.Put(t.Context(), index, "replaced", later, scores[:1]))
	for period, want := range map[string][]search.Score{"old": nil, "kept": scores, "replaced": scores[:1]} {
		got, err := search.Scores.Get(t.Context(), index, period)
		require.NoError(t, err)
		require.Equal(t, want, got, period)
	}
}
