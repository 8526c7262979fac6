package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/internal/testenv"
)

// postWords sends some posts of the account a, each with the same text, and waits until they show.
func (r running) postWords(from, to int) {
	for i := from; i < to; i++ {
		e := event(i, "a", "post", fmt.Sprint("p", i))
		e.Content = new("words")
		r.Send(e)
	}
	r.Sync()
}

// wholePages asks for each kind of page that needs the index. It fails the test if one has other than n entries, and
// reports whether all were served.
func (r running) wholePages(n int) bool {
	served := true
	for _, path := range []string{"/feed/timeline?userId=r", "/feed/profile?actorId=a", "/search?q=words"} {
		reply, err := r.Try(get, path, nil)
		require.NoError(r.T, err)
		if reply.Status == http.StatusServiceUnavailable {
			served = false
			continue
		}
		var page feedtest.Page
		require.NoError(r.T, json.Unmarshal([]byte(reply.Body), &page))
		require.Len(r.T, page.Entries, n, path)
	}
	return served
}

func (r running) awaitWholePages(n int) {
	testenv.Await(r.T, "a new index", func() bool { return r.wholePages(n) })
	r.warm("r")
	require.True(r.T, r.wholePages(n), "from the cache too")
}

func TestAnIndexThatIsRestoredWhileRunningIsFilledAgain(t *testing.T) {
	o := options(t)
	if o.Elasticsearch == "" {
		t.Skip("the embedded index cannot be restored while it is open")
	}
	s := start(t, o)
	s.Send(event(0, "r", "follow", "a"))
	s.postWords(0, 3)
	restore := testenv.SnapshotIndex(t, testenv.Indices(t, o.Namespace+".g")[0])
	s.postWords(3, 8)
	restore()
	s.awaitWholePages(8) // Each read of the timeline asks for its cache to be filled.
	s.postWords(8, 12)
	require.True(t, s.wholePages(12))
}

func TestAnIndexThatIsRestoredWhileStoppedIsFilledAgain(t *testing.T) {
	o := options(t)
	s := start(t, o)
	s.Send(event(0, "r", "follow", "a"))
	s.postWords(0, 3)
	require.NoError(t, s.Close())
	var restore func()
	if o.Elasticsearch == "" {
		restore = snapshotFolder(t, filepath.Join(o.DataDir, "search"))
	} else {
		restore = testenv.SnapshotIndex(t, testenv.Indices(t, o.Namespace+".g")[0])
	}
	s = start(t, o)
	s.postWords(3, 8)
	require.NoError(t, s.Close())
	restore()
	s = start(t, o)
	s.awaitWholePages(8)
}

// snapshotFolder copies a folder, and returns what puts the copy in its place.
func snapshotFolder(t *testing.T, dir string) (restore func()) {
	backup := filepath.Join(t.TempDir(), "backup")
	require.NoError(t, os.CopyFS(backup, os.DirFS(dir)))
	return func() {
		require.NoError(t, os.RemoveAll(dir))
		require.NoError(t, os.Rename(backup, dir))
	}
}

func TestAnEmbeddedIndexOfAnotherFormatGoesWithItsGroup(t *testing.T) {
	o := options(t)
	o.Kafka, o.Elasticsearch = testenv.Kafka(t), ""
	s := start(t, o)
	s.Send(event(0, "r", "follow", "a"))
	s.postWords(0, 3)
	require.NoError(t, s.Close())
	sinks := o.Namespace + ".g1.search."
	formerGroups := testenv.Groups(t, o.Kafka, sinks)
	require.Len(t, formerGroups, 1)
	folders, err := filepath.Glob(filepath.Join(o.DataDir, "search", o.Namespace, "g1", "*"))
	require.NoError(t, err)
	former := filepath.Join(filepath.Dir(folders[0]), "v0"+strings.TrimLeft(filepath.Base(folders[0]), "v0123456789"))
	require.NoError(t, os.Rename(folders[0], former))

	s = start(t, o)
	require.True(t, s.wholePages(3))
	testenv.Await(t, "the former index to be deleted", func() bool {
		_, err := os.Stat(former)
		return os.IsNotExist(err)
	})
	groups := testenv.Groups(t, o.Kafka, sinks)
	require.Len(t, groups, 1)
	require.NotEqual(t, formerGroups, groups)
}
