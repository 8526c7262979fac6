package search_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/stores/search"
)

// A status or a read can still reach the index of a generation that is being opened again.
func TestAClosedEmbeddedIndexAnswersWithAnError(t *testing.T) {
	index := search.NewBleve(t.TempDir(), 1)
	_, err := index.Open(t.Context(), "lineage")
	require.NoError(t, err)
	index.Expect("source", 1)
	require.NoError(t, index.Close())
	require.ErrorIs(t, index.Ping(t.Context()), search.ErrClosed)
	_, err = index.Write(t.Context(), []search.Doc{doc("late", "a", 1, 1)})
	require.ErrorIs(t, err, search.ErrClosed)
}
