package released_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/testenv"
)

// awaitOneEmbeddedIndex waits until the release's index is gone, if this build has replaced it. Nothing would erase its text.
func awaitOneEmbeddedIndex(t *testing.T, dataDir string) {
	await(t, "the release's index to be deleted", func() bool {
		indices, err := filepath.Glob(filepath.Join(dataDir, "search", "*", "g*", "*"))
		require.NoError(t, err)
		return len(indices) == 1
	})
}

// awaitOneServerIndex does the same for a real search server, if there is one, and for the group that filled the index.
func awaitOneServerIndex(t *testing.T, brokers []string, namespace string) {
	if testenv.RealSearch() == "" {
		return
	}
	await(t, "the release's index to be deleted", func() bool { return len(testenv.Indices(t, namespace+".g")) == 1 })
	require.Len(t, testenv.Groups(t, brokers, namespace+".g1.search."), 1)
}
