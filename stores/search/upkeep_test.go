package search_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/stores/search"
)

// filesWith returns the files under a folder that hold a word, as it is or as bleve's dictionary spells its middle.
func filesWith(t *testing.T, dir, word string) (files []string) {
	var states []byte // They are written from the word's end, each as its letter and a flag.
	for _, letter := range slices.Backward([]byte(word[4 : len(word)-4])) {
		states = append(states, letter, 0xc0)
	}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		var data []byte
		if err == nil && !entry.IsDir() {
			data, err = os.ReadFile(path)
		}
		if bytes.Contains(data, []byte(word)) || bytes.Contains(data, states) {
			files = append(files, path)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}))
	return files
}

// indexWithFiles returns a new index and the folder of its files. It skips the test if those are on another machine.
func indexWithFiles(t *testing.T) (search.Index, string) {
	if testenv.RealSearch() == "" {
		dir := t.TempDir()
		index := search.NewBleve(dir, 1)
		_, err := index.Open(t.Context(), "one")
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, index.Close()) })
		return index, dir
	}
	namespace := testenv.Namespace(t)
	index := openReal(t, namespace)
	uuid := testenv.AskSearch[[]struct{ UUID string }](t, http.MethodGet, "_cat/indices/"+namespace+".*?format=json", "")[0].UUID
	type stats struct {
		Nodes map[string]struct {
			FS struct{ Data []struct{ Path string } }
		}
	}
	for _, node := range testenv.AskSearch[stats](t, http.MethodGet, "_nodes/stats/fs", "").Nodes {
		dir := filepath.Join(node.FS.Data[0].Path, "indices", uuid)
		if _, err := os.ReadDir(dir); err == nil {
			return index, dir
		}
	}
	t.Skip("the search server's files cannot be read from here")
	return nil, ""
}

func TestExpungeRemovesRecentDeletionsFromTheFiles(t *testing.T) {
	t.Parallel()
	// No part of a word repeats, so compression leaves it whole. bleve's dictionary has a shorter form for ASCII.
	const old, recent, kept = "бвгджзклмнпрст", "աբգդեզէըթժիլխծ", "αβγδεζηθικλμνξ"
	index, dir := indexWithFiles(t)
	var docs []search.Doc
	for i := range 200 { // One deletion among so many is not worth a merge to the server.
		docs = append(docs, doc(fmt.Sprint(i), "a", codecs.Time(i), 1))
	}
	docs[0].Entry.Content, docs[1].Entry.Content, docs[199].Entry.Content = old, kept, recent
	write(t, index, docs[:190]...)
	write(t, index, docs[190:]...)
	require.NotEmpty(t, filesWith(t, dir, old))
	require.NotEmpty(t, filesWith(t, dir, recent))
	_, err := index.Write(t.Context(), []search.Doc{{Key: docs[0].Key, Version: 2, Gone: true}, {Key: docs[199].Key, Version: 2, Gone: true}})
	require.NoError(t, err)

	require.NoError(t, index.Expunge(t.Context()))
	testenv.Await(t, "the old files to be deleted", func() bool { return len(filesWith(t, dir, old))+len(filesWith(t, dir, recent)) == 0 })
	require.NotEmpty(t, filesWith(t, dir, kept))
	require.Len(t, find(t, index, search.Query{}, codecs.Top, 1000), len(docs)-2)
}

func TestPruneDeletesOnlyOtherIndicesThatAreReleased(t *testing.T) {
	open := backEnd(t)
	_, former := open("one")
	index, _ := open("two")
	write(t, index, doc("kept", "a", 1, 1))
	inUse := errors.New("in use")
	require.ErrorIs(t, index.Prune(t.Context(), func(string) error { return inUse }), inUse)
	var released []string
	for range 2 {
		require.NoError(t, index.Prune(t.Context(), func(id string) error {
			released = append(released, id)
			return nil
		}))
	}
	require.Equal(t, []string{former}, released)
	require.Len(t, find(t, index, search.Query{}, codecs.Top, 10), 1)
	_, again := open("one")
	require.NotEqual(t, former, again)
}
