package files

import (
	"bytes"
	"encoding/csv"
	"strings"
)

// separators are what may stand between the cells of any table.
const separators = "\t,;|"

// These separate cells only in an edge list, or where the columns are mapped by number.
const (
	whiteSpace  = ' ' // any run of it
	doubleColon = ':' // as in MovieLens
)

// shapeOf returns the separator and the usual number of cells of lines that have no known header.
func shapeOf(sample []line) (separator rune, width int) {
	separator, best := whiteSpace, 0
	for _, candidate := range separators + string(doubleColon) {
		pairs, split := 0, 0
		for _, l := range sample {
			count := len(cells(l.text, candidate))
			if candidate == doubleColon && (count == 2 || bytes.ContainsRune(l.text, ' ')) { // Ids hold it too, as IPv6 addresses do.
				continue
			}
			if count == 2 {
				pairs++
			}
			if count >= 2 {
				split++
			}
		}
		// The one that splits most lines wins. Of two that split as many, such as the tab and the comma in "a<tab>b,c,d",
		// the one that makes more pairs does.
		score := split*(len(sample)+1) + pairs
		if split > 0 && score > best && (pairs > 0 || 2*split > len(sample)) {
			separator, best = candidate, score
		}
	}
	counts := map[int]int{}
	for _, l := range sample {
		counts[len(cells(l.text, separator))]++
	}
	width = 2
	for count, lines := range counts {
		if count > 0 && (lines > counts[width] || lines == counts[width] && width != 2 && count > width) {
			width = count
		}
	}
	if width == 1 {
		separator = ',' // A lone id may hold spaces.
	}
	return separator, width
}

// cells splits a line, and drops the empty cells at its end that spreadsheets add.
func cells(text []byte, separator rune) (row []string) {
	switch {
	case separator == doubleColon:
		row = strings.Split(string(text), "::")
	case bytes.ContainsRune(text, '"'):
		reader := csv.NewReader(bytes.NewReader(bytes.TrimSpace(text)))
		reader.Comma, reader.TrimLeadingSpace = separator, separator != '\t'
		row, _ = reader.Read()
	case separator == whiteSpace:
		return strings.Fields(string(text))
	default:
		row = strings.Split(string(text), string(separator))
	}
	return trimmed(row)
}

// trimmed drops the white space around cells, and the empty cells at the end.
func trimmed(row []string) []string {
	for i := range row {
		row[i] = strings.TrimSpace(row[i])
	}
	for len(row) > 0 && row[len(row)-1] == "" {
		row = row[:len(row)-1]
	}
	return row
}

// isPadded reports whether white space stands around a line's separators.
func isPadded(text []byte, separator rune) bool {
	return bytes.Contains(text, []byte{byte(separator), ' '}) || bytes.Contains(text, []byte{' ', byte(separator)})
}

func (t *table) cellsOf(lines []line) (rows [][]string) {
	for _, l := range lines {
		rows = append(rows, cells(l.text, t.separator))
	}
	return rows
}

// column returns the values that some rows have in one column.
func column(rows [][]string, index int) (values []string) {
	for _, row := range rows {
		if index < len(row) && row[index] != "" && row[index] != `\N` && row[index] != "NULL" {
			values = append(values, row[index])
		}
	}
	return values
}
