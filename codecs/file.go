package codecs

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// BadRow is a line of a file that cannot be imported. The rest of the file can.
type BadRow struct {
	Line  int
	Cause error
}

func (b BadRow) Error() string { return fmt.Sprintf("line %d: %v", b.Line, b.Cause) }

// ReadFile yields the events of a file, plain or gzip, in flat memory. With a verb the file is an edge list, and
// otherwise JSON Lines. Blank lines and lines that begin with # are passed over. Every event has an id, derived from its
// content if need be, so reading a file twice gives the same events.
//
// A [BadRow] error is followed by the other rows. Any other error ends the reading.
func ReadFile(r io.Reader, verb Verb) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		rows := jsonRows
		if verb != "" {
			rows = func(lines iter.Seq2[line, error]) iter.Seq2[Event, error] { return edgeRows(lines, verb) }
		}
		for e, err := range rows(readLines(r)) {
			if err == nil && e.ActivityID == "" {
				e.ActivityID = e.DeriveID("")
			}
			if !yield(e, err) {
				return
			}
		}
	}
}

type line struct {
	number int
	text   []byte // valid until the next line
}

func readLines(r io.Reader) iter.Seq2[line, error] {
	return func(yield func(line, error) bool) {
		raw := bufio.NewReader(r)
		r = raw
		if magic, _ := raw.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
			var err error
			if r, err = gzip.NewReader(raw); err != nil {
				yield(line{}, err)
				return
			}
		}
		text := &failingReader{Reader: transform.NewReader(r, unicode.BOMOverride(transform.Nop))}
		scanner := bufio.NewScanner(text)
		scanner.Buffer(make([]byte, 64<<10), MaxBatchBytes)
		scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
			// After a read error the last line may be cut short, and a shortened id is still an id.
			return splitLines(data, atEOF && !text.failed)
		})
		number := 1
		for ; scanner.Scan(); number++ {
			text := bytes.TrimSpace(scanner.Bytes())
			if len(text) > 0 && text[0] != '#' && !yield(line{number, scanner.Bytes()}, nil) {
				return
			}
		}
		if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(line{}, fmt.Errorf("line %d is longer than the limit of %d bytes", number, MaxBatchBytes))
		} else if err != nil {
			yield(line{}, fmt.Errorf("line %d: %w", number, err))
		}
	}
}

type failingReader struct {
	io.Reader
	failed bool
}

func (r *failingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.failed = err != nil && !errors.Is(err, io.EOF)
	return n, err
}

// splitLines is bufio.ScanLines for lines that may also end in a lone CR.
func splitLines(data []byte, atEOF bool) (int, []byte, error) {
	end := bytes.IndexAny(data, "\r\n")
	if end >= 0 && end+1 < len(data) && data[end] == '\r' && data[end+1] != '\n' {
		return end + 1, data[:end], nil
	}
	return bufio.ScanLines(data, atEOF)
}

func jsonRows(lines iter.Seq2[line, error]) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		first := true
		for l, err := range lines {
			var e Event
			if err == nil {
				if e, err = ParseEvent(l.text, TimeOf(time.Now())); err != nil {
					if first && bytes.HasPrefix(bytes.TrimSpace(l.text), []byte("[")) {
						yield(e, fmt.Errorf("line %d begins a JSON array: give one event on each line, as jq -c '.[]' does", l.number))
						return
					}
					if first && !bytes.Contains(l.text, []byte("{")) {
						err = fmt.Errorf("%w (an edge list needs --verb)", err)
					}
					err = BadRow{l.number, err}
				}
			}
			if first = false; !yield(e, err) {
				return
			}
		}
	}
}
