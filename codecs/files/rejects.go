package files

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Rejects keeps bad rows in a new CSV file, which is made when the first comes.
type Rejects struct {
	// Path is the file. If it is empty, the first row sets it to a name that is free in the working folder.
	Path string
	file *os.File
	csv  *csv.Writer
	err  error
}

// Add keeps a row of the named file. [Rejects.Close] reports any failure.
func (r *Rejects) Add(name string, row BadRow) {
	if r.file == nil && r.err == nil {
		r.err = r.create()
	}
	if r.err == nil {
		cause := row.Cause.Error()
		if row.Item > 0 {
			cause = fmt.Sprintf("item %d: %s", row.Item, cause)
		}
		r.err = r.csv.Write([]string{asText(name), strconv.Itoa(row.Line), asText(cause), asText(row.Text)})
	}
}

func (r *Rejects) create() (err error) {
	for n, free := 1, r.Path == ""; ; n++ {
		if free && n == 1 {
			r.Path = "freshet-rejects.csv"
		} else if free {
			r.Path = fmt.Sprintf("freshet-rejects-%d.csv", n)
		}
		// The rows may be private posts.
		if r.file, err = os.OpenFile(r.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			break
		} else if !free || !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	r.csv = csv.NewWriter(r.file)
	return r.csv.Write([]string{"\ufefffile", "line", "cause", "row"}) // Excel needs the mark to read UTF-8.
}

// Close ends the file, if there is one.
func (r *Rejects) Close() error {
	if r.file == nil {
		return r.err
	}
	r.csv.Flush()
	return cmp.Or(r.err, r.csv.Error(), r.file.Close())
}

// formula matches where a spreadsheet would see one. A spreadsheet that splits at semicolons or tabs takes no notice of
// this file's quotes, so a cell may begin there too.
var formula = regexp.MustCompile(`([;\t\r\n])([ "]*[=+@-])`)

// asText puts an apostrophe before whatever a spreadsheet would take for a formula, a number or a date.
func asText(cell string) string {
	cell = formula.ReplaceAllString(strings.ToValidUTF8(cell, "\uFFFD"), "$1'$2")
	if first, _ := utf8.DecodeRuneInString(cell); !unicode.IsLetter(first) && first != '{' {
		return "'" + cell
	}
	return cell
}
