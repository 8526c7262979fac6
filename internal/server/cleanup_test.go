package server_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/testenv"
)

func TestTheEmbeddedIndexIsDeletedAfterAMoveToASearchServer(t *testing.T) {
	o := options(t)
	if o.Elasticsearch == "" {
		t.Skip("FRESHET_ELASTICSEARCH must name a search server")
	}
	embedded := o
	embedded.Elasticsearch = ""
	indices := func() int {
		entries, err := os.ReadDir(filepath.Join(o.DataDir, "search", o.Namespace))
		require.NoError(t, err)
		return len(entries)
	}
	s := start(t, embedded)
	s.Send(event(1, "r", "follow", "a"), event(2, "a", "post", "p"))
	s.Sync()
	require.Equal(t, 1, indices())

	s = s.restart(t, o)
	testenv.Await(t, "the embedded index to go", func() bool { return indices() == 0 })
	s = s.restart(t, embedded)
	require.Len(t, s.Page("/feed/profile?actorId=a").Entries, 1, "it is filled again after a move back")
}
