package topology

import (
	"encoding/json"
	"fmt"
	"math"

	"github.com/freshetfeed/freshet/topology/internal/broker"
)

// noTime is the event time of a task that has seen nothing.
const noTime = math.MinInt64

// progress is how far a task has got in one input partition. It is committed as the group's offset, with the rest in
// the offset's metadata, where other instances and groups can read it.
type progress struct {
	next      int64   // the first offset that has not been handled
	claimed   int64   // an at-most-once task has given up its right to read below this again
	level     int64   // no event time below this is expected from the input
	watermark int64   // the task has fired every event-time timer below this
	run       int64   // see [Runtime.Rerun]
	ledger    *ledger // only with the first input

	written map[string]int64 // by stream; see [Written]
}

type progressNote struct {
	Version   int     `json:"v"`
	Next      int64   `json:"next"`
	Level     int64   `json:"level"`
	Watermark int64   `json:"watermark"`
	Run       int64   `json:"run,omitempty"`
	Ledger    *ledger `json:"ledger,omitempty"`

	Written map[string]int64 `json:"written,omitempty"`
}

func startingAt(offset int64) progress {
	return progress{next: offset, level: noTime, watermark: noTime}
}

func (p progress) position() broker.Position {
	at := broker.Position{Offset: max(p.next, p.claimed)}
	if p.claimed > p.next || p.level != noTime || p.watermark != noTime || p.run > 0 || p.ledger != nil || p.written != nil {
		note, _ := json.Marshal(progressNote{1, p.next, p.level, p.watermark, p.run, p.ledger, p.written})
		at.Note = string(note)
	}
	return at
}

func progressAt(at broker.Position) (progress, error) {
	if at.Note == "" {
		return startingAt(at.Offset), nil
	}
	var note progressNote
	if err := json.Unmarshal([]byte(at.Note), &note); err != nil || note.Version != 1 {
		return progress{}, fmt.Errorf("offset metadata %q is not of version 1", at.Note)
	}
	return progress{note.Next, at.Offset, note.Level, note.Watermark, note.Run, note.Ledger, note.Written}, nil
}
