// Package similar finds posts that are like others, by their words and tags or by their embeddings.
package similar

import (
	"encoding/binary"
	"hash/crc32"
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/bleve/v2/analysis"
	"github.com/blevesearch/bleve/v2/analysis/lang/en"

	"github.com/freshetfeed/freshet/processors/reco/top"
)

const (
	maxTerms     = 32
	termBytes    = 4
	maxTextBytes = 4096
	// tagWeight is how many uses of a word a tag counts for.
	tagWeight = 3
)

// Features is what a post is compared by.
type Features struct {
	// Terms holds the hashes of its tags and commonest words.
	Terms string
	// Sketch stands for its embedding, which has Dimensions numbers. It is empty if there is none.
	Sketch     string
	Dimensions int
}

// Valid reports whether stored features have the right shape.
func (f Features) Valid() bool {
	return len(f.Terms)%termBytes == 0 && (f.Sketch == "" || len(f.Sketch) == sketchBits/8)
}

var stopWords = func() analysis.TokenMap {
	words := analysis.NewTokenMap()
	_ = words.LoadBytes(en.EnglishStopWords) // It reads from memory.
	return words
}()

// Describe returns a post's features.
func Describe(content string, tags []string, embedding []float64) Features {
	var counts top.Sums[uint32]
	add := func(term string, weight float64) {
		// Of terms that are as common, the earlier are kept.
		counts.Add(crc32.ChecksumIEEE([]byte(term)), weight-1e-7*float64(len(counts.Items)))
	}
	for _, tag := range tags {
		add(strings.ToLower(tag), tagWeight)
	}
	for word := range words(strings.ToLower(content[:min(len(content), maxTextBytes)])) {
		add(word, 1)
	}
	var terms []byte
	for _, term := range counts.Best(maxTerms) {
		terms = binary.LittleEndian.AppendUint32(terms, term.ID)
	}
	return Features{string(terms), sketch(embedding), len(embedding)}
}

// words splits text at all but letters and digits. Scripts that are written without spaces give pairs of characters.
func words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r) }) {
			if !strings.ContainsFunc(word, unspaced) {
				if len(word) > 1 && !stopWords[word] && !yield(word) {
					return
				}
				continue
			}
			for runes, i := []rune(word), 0; i < max(1, len(runes)-1); i++ {
				if !yield(string(runes[i:min(i+2, len(runes))])) {
					return
				}
			}
		}
	}
}

func unspaced(r rune) bool {
	return r >= utf8.RuneSelf && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
}

func (f Features) terms() iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := f.Terms; rest != "" && yield(rest[:termBytes]); rest = rest[termBytes:] {
		}
	}
}
