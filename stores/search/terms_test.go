package search

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
)

func FuzzAPostMatchesItsOwnText(f *testing.F) {
	for _, seed := range []string{"", "Café, OR *", "猫", "東京タワーでﾗｰﾒﾝ15", "\xff猫\xe7", "#public", strings.Repeat("ß", 99) + "я", "👩‍🔬❤️"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		indexed := termsOf(&codecs.Event{Verb: codecs.Post, Content: text, Visibility: codecs.Private})
		require.Subset(t, indexed, Terms(text))
		for _, term := range indexed {
			require.True(t, term != "" && len(term) <= maxTermBytes && utf8.ValidString(term) && !strings.ContainsFunc(term, unicode.IsSpace), "%q", term)
		}
	})
}
