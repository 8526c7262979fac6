package server

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/repair"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/topology"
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

func peekLog(_ context.Context, st *stack, id string) (entry logEntry, _ error) {
	_, waiting, err := ingest.Waiting.Peek(st.runtime, id)
	for _, table := range []*topology.Table[codecs.Event]{ingest.Log, ingest.Redacted} {
		e, found, peekErr := table.Peek(st.runtime, id)
		if err = errors.Join(err, peekErr); found {
			entry.Event, _ = codecs.EventCodec.Append(nil, e)
		}
	}
	entry.Waiting = waiting
	return entry, err
}

func (s *Server) trace(ctx context.Context, id string) (trace Trace, _ error) {
	if err := codecs.CheckID(id); err != nil {
		return trace, badRequest("activityId %v", err)
	}
	answers, err := s.logged.Ask(ctx, id)
	if err != nil {
		return trace, err
	}
	err = s.eachLetter(ctx, url.Values{}, func(l topology.Letter) {
		if e, err := codecs.EventCodec.Parse(l.Value); len(trace.Letters) < defaultLetters && (e.ActivityID == id || err != nil && bytes.Contains(l.Value, fmt.Appendf(nil, "%q", id))) {
			l.Value = nil
			trace.Letters = append(trace.Letters, l)
		}
	})
	detail := "it is not in the log: it was never accepted, or is still in the inbox"
	for _, entry := range answers {
		if entry.Waiting {
			detail = "it waits in the slow lane"
		}
		if e, missing := codecs.EventCodec.Parse(entry.Event); missing == nil {
			detail = fmt.Sprintf("%q %s %q, received %s", e.ActorID, e.Verb, e.ObjectID, e.ReceivedAt.Time().Format(time.RFC3339Nano))
			later, traceErr := s.live.Load().tools.Trace(ctx, e)
			trace.Stages = append([]repair.Stage{{Group: "log", Reached: true, Detail: detail}}, later...)
			return trace, cmp.Or(err, traceErr)
		}
	}
	trace.Stages = []repair.Stage{{Group: "log", Detail: detail}}
	return trace, err
}
