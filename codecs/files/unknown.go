package files

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// This file tells a header that is not understood from a row of ids. Nothing marks a header, so it goes by signs, and
// one sign is enough: a file that is refused in error costs one flag, but one that is read in error may have every edge
// reversed. The signs are the words of which people make column names, and a spelling unlike that of the rows below.

// titleLines is how many lines of a title may stand above a header that is not understood.
const titleLines = 3

// findUnknownHeader returns the index of the row that looks like a header, or -1.
func findUnknownHeader(rows [][]string, width int) int {
	index := -1
	for i, seen := 0, 0; i < len(rows) && seen <= titleLines; i++ {
		row := rows[i]
		if len(row) < min(width, 2) {
			continue
		}
		// A header that comes again, as in joined files, is no evidence of ids.
		below := slices.DeleteFunc(slices.Clone(rows[i+1:]), func(other []string) bool { return slices.Equal(other, row) })
		// To take the lines above a row for a title needs more than one sign.
		mayBeHeader := seen == 0 || len(row) >= width && len(below) > 0 && (all(row, isColumnName) || most(below[0], isPlainlyID))
		if mayBeHeader && looksLikeHeader(row, below) {
			index = i
			if len(row) >= width && slices.ContainsFunc(row, namesID) {
				break
			}
		} else if all(row, isPlainlyID) {
			break
		}
		seen++
	}
	return index
}

func looksLikeHeader(row []string, below [][]string) bool {
	if isNumbering(row, below) {
		return true
	}
	if slices.ContainsFunc(row, isPlainlyID) {
		return false
	}
	ids := slices.Concat(below...)
	hints := 0
	for i, cell := range row {
		values := column(below, i)
		if slices.Contains(ids, cell) {
			continue
		}
		usual := usualSpelling(values)
		unlike := usual.pattern != "" && usual.pattern != spelling(cell).pattern
		switch {
		case isColumnName(cell) && !most(values, isColumnName), unlike && (most(values, isPlainlyID) || len(values) > 1), areFlags(values) && !isFlag(cell):
			return true
		case unlike, hasColumnWord(cell) && !most(values, hasColumnWord), standsOut(cell, ids):
			hints++
		}
	}
	return hints == len(row)
}

// isNumbering recognises the names that tools give to columns that have none: 0 and 1, V1 and V2, or _c0 and _c1.
func isNumbering(row []string, below [][]string) bool {
	if len(row) > 2 && row[0] == "" { // pandas and R put their index in a first column without a name.
		return len(below) > 0 && len(column(below, 0)) == len(below)
	}
	if len(row) < 2 || len(below) == 0 {
		return false
	}
	for _, numbers := range [][2]string{{"0", "1"}, {"1", "0"}, {"1", "2"}, {"2", "1"}} {
		stem, numbered := strings.CutSuffix(row[0], numbers[0])
		if numbered && row[1] == stem+numbers[1] && (stem != "" || numbers[0] == "0") && !strings.ContainsFunc(stem, unicode.IsDigit) && !strings.ContainsAny(stem, "/@") {
			return !slices.ContainsFunc(slices.Concat(below...), func(id string) bool { return spelling(id) == spelling(row[0]) })
		}
	}
	return false
}

// standsOut reports whether a cell has capitals or spaces, and none of the ids has.
func standsOut(cell string, ids []string) bool {
	for _, mark := range []func(rune) bool{unicode.IsUpper, unicode.IsSpace} {
		marked := func(text string) bool { return strings.ContainsFunc(text, mark) }
		if len(ids) > 0 && marked(cell) && !slices.ContainsFunc(ids, marked) {
			return true
		}
	}
	return false
}

// idSpelling is what ids that one program made have in common.
type idSpelling struct {
	pattern string // "" for a word
	spaced  bool
}

var (
	number  = regexp.MustCompile(`^-?\d[\d.,:/ +TZEe-]*$`) // or a time
	address = regexp.MustCompile(`://|^(did|urn|acct):|.@.`)
	digits  = regexp.MustCompile(`\d+`)
)

func spelling(cell string) idSpelling {
	s := idSpelling{spaced: strings.Contains(cell, " ")}
	switch {
	case number.MatchString(cell):
		s.pattern = "number"
	case address.MatchString(cell):
		s.pattern = "address"
	case strings.HasPrefix(cell, "@"):
		s.pattern = "handle"
	case len(cell) >= 16 && !s.spaced && digits.MatchString(cell) && !namesID(cell):
		s.pattern = "hash"
	case digits.MatchString(cell):
		s.pattern = digits.ReplaceAllString(cell, "0")
	}
	return s
}

// isPlainlyID reports whether a cell is one that nobody would name a column.
func isPlainlyID(cell string) bool {
	return slices.Contains([]string{"number", "address", "hash"}, spelling(cell).pattern)
}

// usualSpelling returns the spelling that three in four values have, or that of a word.
func usualSpelling(values []string) idSpelling {
	counts := map[idSpelling]int{}
	for _, value := range values {
		s := spelling(value)
		counts[s]++
		if 4*counts[s] >= 3*len(values) {
			return s
		}
	}
	return idSpelling{}
}

func isFlag(cell string) bool {
	return slices.Contains([]string{"true", "false", "t", "f"}, strings.ToLower(cell))
}

// areFlags reports whether a column holds only truth values. PostgreSQL's t and f may be ids where there are few.
func areFlags(values []string) bool {
	return len(values) > 0 && all(values, isFlag) && (len(values) > 2 || len(values[0]) > 1)
}

func all(values []string, holds func(string) bool) bool {
	return !slices.ContainsFunc(values, func(value string) bool { return !holds(value) })
}

func most(values []string, holds func(string) bool) bool {
	count := 0
	for _, value := range values {
		if holds(value) {
			count++
		}
	}
	return 2*count > len(values)
}
