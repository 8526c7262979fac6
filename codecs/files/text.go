package files

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/freshetfeed/freshet/codecs"
)

const (
	// headBytes is how much of a file is looked at to tell its format. It holds the largest event.
	headBytes = 1 << 20
	// sampleLines is how many lines are looked at to tell the separator, the header and any title above it.
	sampleLines = 50
)

// text is a file as UTF-8.
type text struct {
	*bufio.Reader
	head    []byte // valid until the first read
	source  *failingReader
	scanner *bufio.Scanner
	number  int
	// percentComments lets % begin a comment, as it does in the edge lists of KONECT and Network Repository.
	percentComments bool
	// keepsCR makes a lone CR text, and not the end of a line.
	keepsCR bool
}

type line struct {
	number int
	offset int    // in the head, for a line of the sample
	text   []byte // valid until the next line
}

// isBlank reports whether a line is empty, a comment, the fence of a Markdown block, or Excel's hint at the separator.
func (t *text) isBlank(l line) bool {
	text := bytes.TrimSpace(l.text)
	switch {
	case len(text) == 0, bytes.HasPrefix(text, []byte("```")), len(text) <= len("sep=,") && bytes.HasPrefix(text, []byte("sep=")):
		return true
	case text[0] == '%': // An id may begin with one too, as %C3%A9mile does.
		return t.percentComments && (len(text) == 1 || strings.ContainsRune("% \t", rune(text[1])))
	}
	return text[0] == '#' && !spreadsheetError.Match(text)
}

func (l line) bad(cause error) error {
	return BadRow{Line: l.number, Text: string(l.text), Cause: cause}
}

func open(r io.Reader) (_ *text, err error) {
	raw := bufio.NewReader(&failingReader{Reader: r})
	r = raw
	if magic, _ := raw.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		if r, err = gzip.NewReader(raw); err != nil {
			return nil, err
		}
	}
	t := &text{source: &failingReader{Reader: transform.NewReader(r, unicode.BOMOverride(transform.Nop))}}
	t.Reader = bufio.NewReaderSize(t.source, headBytes)
	t.head, _ = t.Peek(headBytes) // An error comes again where the reading reaches it.
	t.scanner = bufio.NewScanner(t)
	t.scanner.Buffer(make([]byte, 64<<10), codecs.MaxBatchBytes)
	t.scanner.Split(t.split)
	return t, nil
}

// headLines yields the lines of the head that are not blank.
func (t *text) headLines() iter.Seq[line] {
	return func(yield func(line) bool) {
		for number, offset := 1, 0; offset < len(t.head); number++ {
			length, text, _ := splitLines(t.head[offset:], true)
			l := line{number, offset, text}
			if !t.isBlank(l) && !yield(l) {
				return
			}
			offset += length
		}
	}
}

// sample returns the first lines that are not blank.
func (t *text) sample() (lines []line) {
	for l := range t.headLines() {
		lines = append(lines, l)
		if len(lines) == sampleLines {
			break
		}
	}
	return lines
}

// next returns the next line, or io.EOF.
func (t *text) next() (line, error) {
	t.number++
	if t.scanner.Scan() {
		return line{number: t.number, text: t.scanner.Bytes()}, nil
	}
	switch err := t.scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return line{}, fmt.Errorf("line %d is longer than the limit of %d bytes", t.number, codecs.MaxBatchBytes)
	case err != nil:
		return line{}, fmt.Errorf("line %d: %w", t.number, err)
	}
	return line{}, io.EOF
}

// eachLine streams what read makes of the lines that are not blank. Read returns false to stop.
func (t *text) eachLine(read func(line, func(codecs.Event, error) bool) bool) iter.Seq2[codecs.Event, error] {
	return func(yield func(codecs.Event, error) bool) {
		for {
			l, err := t.next()
			if err != nil && !errors.Is(err, io.EOF) {
				yield(codecs.Event{}, err)
			}
			if err != nil || !t.isBlank(l) && !read(l, yield) {
				return
			}
		}
	}
}

func (t *text) split(data []byte, atEOF bool) (int, []byte, error) {
	// After a read error the last line may be cut short, and a shortened id is still an id.
	atEOF = atEOF && errors.Is(t.source.err, io.EOF)
	if t.keepsCR {
		return bufio.ScanLines(data, atEOF)
	}
	return splitLines(data, atEOF)
}

// splitLines is bufio.ScanLines for lines that may also end in a lone CR.
func splitLines(data []byte, atEOF bool) (int, []byte, error) {
	end := bytes.IndexAny(data, "\r\n")
	if end >= 0 && end+1 < len(data) && data[end] == '\r' && data[end+1] != '\n' {
		return end + 1, data[:end], nil
	}
	return bufio.ScanLines(data, atEOF)
}

// failingReader keeps its first error, which a look ahead would otherwise use up.
type failingReader struct {
	io.Reader
	err error
}

func (r *failingReader) Read(p []byte) (n int, _ error) {
	if r.err == nil {
		n, r.err = r.Reader.Read(p)
	}
	return n, r.err
}
