package files

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
)

// Backslashes says what a backslash means in a tab-separated file.
type Backslashes string

// The meanings. Without one, a file that could be read either way is refused.
const (
	// Escapes is how PostgreSQL's COPY and MySQL write: \n is a line break, \\ a backslash, and nothing is quoted.
	Escapes Backslashes = "escapes"
	// Text is how spreadsheets write: a backslash is itself.
	Text Backslashes = "text"
)

var errBackslashes = errors.New("a backslash may begin an escape, such as \\n for a line break, or be text" +
	"\nif the file is a dump of PostgreSQL or MySQL, add --backslashes escapes\nif its backslashes are text, add --backslashes text")

// escapes gives what follows a backslash, and what the two stand for. MySQL escapes the tab and the line break themselves.
var escapes = map[byte]string{
	'\\': `\`, 'n': "\n", 'r': "\r", 't': "\t", 'b': "\b", 'f': "\f", 'v': "\v", '0': "\x00", '\t': "\t", '\n': "\n",
	'N': `\N`, // It is an absent value in either reading.
}

// splitEscaped returns the cells of a row of a database's dump.
func splitEscaped(text []byte) (row []string, _ error) {
	var cell strings.Builder
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == '\t':
			row = append(row, cell.String())
			cell.Reset()
		case text[i] != '\\':
			cell.WriteByte(text[i])
		case i+1 < len(text) && escapes[text[i+1]] != "":
			i++
			cell.WriteString(escapes[text[i]])
		default:
			return nil, fmt.Errorf("%.2q is not an escape: double the backslash", text[i:])
		}
	}
	return append(row, cell.String()), nil
}

// continues reports whether a line ends in a backslash that escapes its line break.
func continues(text []byte) bool { return (len(text)-len(bytes.TrimRight(text, `\`)))%2 == 1 }

// mayBeEscaped reports whether a row would be another, and a good one, if its backslashes were escapes.
func (t *table) mayBeEscaped(text []byte) bool {
	if t.Backslashes != "" || t.separator != '\t' || !bytes.Contains(text, []byte(`\`)) || bytes.Contains(text, []byte("\n")) {
		return false
	}
	if continues(text) {
		_, err := splitEscaped(text[:len(text)-1])
		return err == nil
	}
	row, err := splitEscaped(text)
	if err != nil || strings.Join(row, "\t") == string(text) {
		return false
	}
	_, err = t.eventOfLine(row)
	return err == nil
}

// checkBackslashes refuses the whole file if the doubt arises near its beginning, since the answer holds for every row.
func (t *table) checkBackslashes(from *text) error {
	if t.Backslashes == Escapes && t.separator != '\t' {
		return errors.New("escapes are read only in tab-separated files: leave --backslashes out")
	}
	if t.Backslashes != Escapes && !bytes.Contains(from.head, []byte(`\`)) {
		return nil
	}
	for l := range from.headLines() {
		if t.Backslashes == Escapes && l.number == t.after && l.text[0] == '"' {
			return fmt.Errorf("line %d: quotes and escapes are not read together: export the table without one of them", l.number)
		}
		isCutShort := len(from.head) == headBytes && l.offset+len(l.text) == headBytes
		if l.number > t.after && !isCutShort && t.mayBeEscaped(l.text) {
			return fmt.Errorf("line %d: %w", l.number, errBackslashes)
		}
	}
	return nil
}
