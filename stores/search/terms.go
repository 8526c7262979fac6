package search

import (
	"encoding/hex"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/freshetfeed/freshet/codecs"
)

// maxTermBytes is where a long word is cut, in posts and in queries alike.
const maxTermBytes = 64

// unspaced are the scripts in which a word's end cannot be told from the text.
var unspaced = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar,
}

// Terms returns what a post must have to match a query. Text is split here and not by the back ends, so they agree
// exactly and never see anything that could be syntax.
func Terms(query string) []string { return distinct(appendTerms(nil, query, false)) }

// SharedFrom returns the term of every share of an account's posts. No text gives it.
func SharedFrom(author string) string { return "@" + hex.EncodeToString([]byte(author)) }

func (d *Doc) terms() []string {
	if d.PostAuthor != "" {
		return []string{SharedFrom(d.PostAuthor)}
	}
	return termsOf(&d.Entry)
}

// termsOf returns the terms of a post's text. A share's text has none.
func termsOf(e *codecs.Event) []string {
	if e.Verb != codecs.Post {
		return nil
	}
	terms := appendTerms(nil, e.Content, true)
	for _, tag := range e.Tags {
		terms = appendTerms(terms, tag, true)
	}
	return distinct(terms)
}

func distinct(terms []string) []string {
	slices.Sort(terms)
	return slices.Compact(terms)
}

// fold removes differences of case, of width, and of accents on Latin, Greek and Cyrillic letters.
func fold(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(text)
	}
	return norm.NFC.String(strings.Map(func(r rune) rune {
		if r >= 0x300 && r <= 0x36f || unicode.Is(unicode.Variation_Selector, r) {
			return -1
		}
		return r
	}, cases.Fold().String(norm.NFKD.String(text))))
}

type class int

const (
	gap class = iota
	word
	run // of an unspaced script, or of symbols such as emoji
)

func classOf(r rune) class {
	switch {
	case r >= 0xe00 && (r == 'ー' || unicode.Is(unicode.So, r) || unicode.In(r, unspaced...)) && r != utf8.RuneError:
		return run
	case unicode.IsLetter(r) || unicode.IsDigit(r) || r >= utf8.RuneSelf && unicode.IsMark(r):
		return word
	}
	return gap
}

// appendTerms adds each word, and each pair of neighbours in a run. A post's runs give their single characters too, so
// that a query of one finds them.
func appendTerms(terms []string, text string, singles bool) []string {
	for text = fold(text); text != ""; {
		first, _ := utf8.DecodeRuneInString(text)
		kind := classOf(first)
		end := strings.IndexFunc(text, func(r rune) bool { return classOf(r) != kind })
		if end < 0 {
			end = len(text)
		}
		part := text[:end]
		text = text[end:]
		switch kind {
		case word:
			terms = append(terms, strings.ToValidUTF8(part[:min(len(part), maxTermBytes)], ""))
		case run:
			previous := 0
			for i, r := range part {
				next := i + utf8.RuneLen(r)
				if singles || next-i == len(part) {
					terms = append(terms, part[i:next])
				}
				if i > 0 {
					terms = append(terms, part[previous:next])
				}
				previous = i
			}
		}
	}
	return terms
}
