package ingest

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/freshetfeed/freshet/topology"
)

// Progress holds the parser's one position, under the key "".
var Progress = topology.NewTable(ParserName, topology.NewCodec("position", appendPosition, parsePosition))

// Position says how far the inbox has been parsed.
type Position struct {
	// Parsed is the offset after the last record.
	Parsed int64
	// Restricted is the offset after the last record with an event whose verb [codecs.Verb.Restricts].
	Restricted int64
}

// appendPosition writes format 2: two decimal numbers. Format 1 has only the first.
func appendPosition(b []byte, p Position) ([]byte, error) {
	return fmt.Appendf(b, "%d %d", p.Parsed, p.Restricted), nil
}

func parsePosition(data []byte) (p Position, err error) {
	parsed, restricted, hasBoth := strings.Cut(string(data), " ")
	if !hasBoth {
		restricted = parsed
	}
	if p.Parsed, err = strconv.ParseInt(parsed, 10, 64); err != nil {
		return p, err
	}
	p.Restricted, err = strconv.ParseInt(restricted, 10, 64)
	return p, err
}

// noteParsed and noteRestriction never move the position back, as the replay of a dead letter would.
func noteParsed(ctx *topology.Context) {
	position := Progress.Get(ctx, "")
	position.Parsed = max(position.Parsed, ctx.Offset()+1)
	Progress.Set(ctx, "", position)
}

func noteRestriction(ctx *topology.Context) {
	position := Progress.Get(ctx, "")
	position.Restricted = position.Parsed
	Progress.Set(ctx, "", position)
}
