package server

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/repair"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app"
	"github.com/freshetfeed/freshet/topology/app/web"
)

// Trace is how far an event has got.
type Trace struct {
	Stages []repair.Stage `json:"stages"`
	// Letters are the first open dead letters that name its id.
	Letters []topology.Letter `json:"letters"`
}

// logEntry is what one instance's partitions know of an activity id.
type logEntry struct {
	Event   []byte // in its binary form
	Waiting bool
}

func peekLog(_ context.Context, g *app.Generation, id string) (entry logEntry, _ error) {
	_, waiting, err := ingest.Waiting.Peek(g.Runtime(), id)
	for _, table := range []*topology.Table[codecs.Event]{ingest.Log, ingest.Redacted} {
		e, found, peekErr := table.Peek(g.Runtime(), id)
		if err = errors.Join(err, peekErr); found {
			entry.Event, _ = codecs.EventCodec.Append(nil, e)
		}
	}
	entry.Waiting = waiting
	return entry, err
}

func (c *core) trace(ctx context.Context, tools *repair.Tools, id string) (trace Trace, _ error) {
	if err := codecs.CheckID(id); err != nil {
		return trace, web.BadRequest("activityId %v", err)
	}
	answers, err := c.logged.Ask(ctx, id)
	if err != nil {
		return trace, err
	}
	trace.Letters, err = lettersNaming(ctx, c.live().Host, id)
	detail := "it is not in the log: it was never accepted, or is still in the inbox"
	for _, entry := range answers {
		if entry.Waiting {
			detail = "it waits in the slow lane"
		}
		if e, missing := codecs.EventCodec.Parse(entry.Event); missing == nil {
			detail = fmt.Sprintf("%q %s %q, received %s", e.ActorID, e.Verb, e.ObjectID, e.ReceivedAt.Time().Format(time.RFC3339Nano))
			later, traceErr := tools.Trace(ctx, e)
			trace.Stages = append([]repair.Stage{{Group: "log", Reached: true, Detail: detail}}, later...)
			return trace, cmp.Or(err, traceErr)
		}
	}
	trace.Stages = []repair.Stage{{Group: "log", Detail: detail}}
	return trace, err
}

// tracedLetters bounds the dead letters of a trace.
const tracedLetters = 100

// lettersNaming returns the first open dead letters whose record is an event with an id, or is no event and quotes the id.
func lettersNaming(ctx context.Context, host topology.Host, id string) (letters []topology.Letter, _ error) {
	for letter, err := range topology.Letters(ctx, host) {
		if err != nil || len(letters) == tracedLetters {
			return letters, err
		}
		e, notEvent := codecs.EventCodec.Parse(letter.Value)
		if e.ActivityID == id || notEvent != nil && bytes.Contains(letter.Value, fmt.Appendf(nil, "%q", id)) {
			letter.Value = nil
			letters = append(letters, letter)
		}
	}
	return letters, nil
}
