package search_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/stores/search"
)

func fromSink(id, source string, version int64) search.Doc {
	d := doc(id, "a", codecs.Time(version), version)
	d.Source, d.InOrder = source, true
	return d
}

// noticers are the calls that must notice that an index lacks version 2 of posts/0.
var noticers = map[string]func(*testing.T, search.Index) error{
	"Ping":    func(t *testing.T, index search.Index) error { return index.Ping(t.Context()) },
	"Refresh": func(t *testing.T, index search.Index) error { return index.Refresh(t.Context()) },
	"Write": func(t *testing.T, index search.Index) error {
		_, err := index.Write(t.Context(), []search.Doc{fromSink("later", "posts/0", 3)})
		return err
	},
}

func TestAnIndexThatIsBehindAtTheStartIsReplaced(t *testing.T) {
	for name, notice := range noticers {
		t.Run(name, func(t *testing.T) {
			open := backEnd(t)
			index, first := open("one")
			replayed := fromSink("replayed", "posts/0", 9)
			replayed.InOrder = false
			write(t, index, fromSink("kept", "posts/0", 1))
			write(t, index, fromSink("other", "posts/1", 5))
			write(t, index, replayed)

			index, _ = open("one")
			index.Expect("posts/0", 2)
			require.ErrorIs(t, notice(t, index), search.ErrGone)
			index, second := open("one")
			require.NotEqual(t, first, second)
			require.Empty(t, find(t, index, search.Query{}, codecs.Top, 10))
		})
	}
}

func TestRepeatedWritesAreNoLoss(t *testing.T) {
	open := backEnd(t)
	index, _ := open("one")
	write(t, index, fromSink("first", "posts/0", 1), fromSink("second", "posts/0", 2))
	index, _ = open("one")
	write(t, index, fromSink("first", "posts/0", 1))
	index.Expect("posts/0", 2)
	for _, notice := range noticers {
		require.NoError(t, notice(t, index))
	}
	require.NoError(t, index.Refresh(t.Context()))
	require.Len(t, find(t, index, search.Query{}, codecs.Top, 10), 3)
}

func TestTwoInstancesTakeTurnsAtASource(t *testing.T) {
	namespace := realNamespace(t)
	one, two := openReal(t, namespace), openReal(t, namespace)
	write(t, one, fromSink("1", "posts/0", 1))
	write(t, two, fromSink("2", "posts/0", 2))
	one.Expect("posts/0", 2)
	write(t, one, fromSink("3", "posts/0", 3))

	late := []search.Doc{fromSink("3", "posts/0", 3), fromSink("4", "posts/0", 4)}
	_, err := two.Write(t.Context(), late)
	require.ErrorContains(t, err, "409", "it has not heard of the other's write")
	write(t, two, late...)
	require.Len(t, find(t, two, search.Query{}, codecs.Top, 10), 4)
}

func TestASnapshotThatIsRestoredUnderARunningInstance(t *testing.T) {
	for _, shards := range []int{1, 3} {
		t.Run(fmt.Sprint(shards, " shards"), func(t *testing.T) {
			namespace := realNamespace(t)
			template := "_index_template/" + namespace
			testenv.AskSearch[struct{}](t, http.MethodPut, template, fmt.Sprintf(`{"index_patterns":["%s.*"],"template":{"settings":{"number_of_shards":%d}}}`, namespace, shards))
			t.Cleanup(func() { testenv.AskSearch[struct{}](t, http.MethodDelete, template, "") })
			writer, reader := openReal(t, namespace), openReal(t, namespace)
			for i := range 6 {
				write(t, writer, fromSink(fmt.Sprint("kept", i), fmt.Sprint("posts/", i), 1))
			}
			restore := testenv.SnapshotIndex(t, testenv.Indices(t, namespace)[0])
			write(t, writer, fromSink("lost", "posts/0", 2))
			reader.Expect("posts/0", 2)
			require.NoError(t, reader.Refresh(t.Context()))
			require.Len(t, find(t, reader, search.Query{}, codecs.Top, 10), 7)

			restore()
			require.Error(t, noticers["Write"](t, writer))
			testenv.AskSearch[struct{}](t, http.MethodPost, namespace+".*/_refresh", "")
			for _, index := range []search.Index{writer, reader} {
				_, err := index.Find(t.Context(), search.Query{}, codecs.Top, 10)
				require.ErrorContains(t, err, "has lost writes", "a later write must not cover the loss")
			}
			require.ErrorIs(t, reader.Ping(t.Context()), search.ErrGone)
			require.ErrorIs(t, writer.Ping(t.Context()), search.ErrGone)
		})
	}
}

func TestAClosedIndexIsNotDiscarded(t *testing.T) {
	namespace := realNamespace(t)
	index := openReal(t, namespace)
	write(t, index, fromSink("kept", "posts/0", 2))
	name := testenv.Indices(t, namespace)[0]
	testenv.AskSearch[struct{}](t, http.MethodPost, name+"/_close", "")
	for call, notice := range noticers {
		err := notice(t, index)
		require.Error(t, err, call)
		require.NotErrorIs(t, err, search.ErrGone, call)
	}
	_, err := index.Find(t.Context(), search.Query{}, codecs.Top, 10)
	require.Error(t, err)
	testenv.AskSearch[struct{}](t, http.MethodPost, name+"/_open", "")
	require.NoError(t, index.Ping(t.Context()))
}
