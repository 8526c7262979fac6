package search_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/stores/search"
)

func TestATextlessIndexHasNoWordsAndReplacesTheOther(t *testing.T) {
	dir, namespace := t.TempDir(), testenv.Namespace(t)
	post, share := doc("post", "a", 1, 1), doc("share", "b", 2, 1)
	post.Entry.Content, post.Entry.Tags = "weir", []string{"river"}
	share.Entry.Verb, share.PostAuthor = codecs.Share, "a"

	var previous []string
	for _, withText := range []bool{true, false, true} {
		index := search.NewBleve(dir, 1)
		if testenv.RealSearch() != "" {
			var err error
			index, err = search.NewElastic(testenv.RealSearch(), namespace+".")
			require.NoError(t, err)
		}
		if !withText {
			index = search.Textless(index)
		}
		id, err := index.Open(t.Context(), "one")
		require.NoError(t, err)
		require.Empty(t, newest(t, index, nil, codecs.Top, 10), "a switch starts a new index")
		var pruned []string
		require.NoError(t, index.Prune(t.Context(), func(id string) error { pruned = append(pruned, id); return nil }))
		require.Equal(t, previous, pruned)
		previous = []string{id}

		docs := []search.Doc{post, share}
		write(t, index, docs...)
		require.Equal(t, post, docs[0], "the caller's documents stay as they are")
		require.Len(t, newest(t, index, nil, codecs.Top, 10), 2)
		for term, want := range map[string]bool{"weir": withText, "river": withText, search.SharedFrom("a"): true} {
			refs, err := index.Find(t.Context(), search.Query{Terms: []string{term}}, codecs.Top, 10)
			require.NoError(t, err)
			require.Equal(t, want, len(refs) == 1, term)
		}
		require.NoError(t, index.Close())
	}
}
