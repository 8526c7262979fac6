package task

import (
	"encoding/json"
	"fmt"
	"math"

	"github.com/freshetfeed/freshet/topology/internal/broker"
)

// NoTime is the event time of a task that has seen nothing.
const NoTime = math.MinInt64

// Progress is how far a task has got in one input partition. It is committed as the group's offset, with the rest in
// the offset's metadata, where other instances and groups can read it.
type Progress struct {
	Next      int64   // the first offset that has not been handled
	Claimed   int64   // an at-most-once task has given up its right to read below this again
	Level     int64   // no event time below this is expected from the input
	Watermark int64   // the task has fired every event-time timer below this
	Reset     int64   // the number of the reset that the task's state dates from
	Ledger    *Ledger // only with the first input

	Written map[string]int64 // by stream; see topology.Written
}

type progressNote struct {
	Version   int     `json:"v"`
	Next      int64   `json:"next"`
	Level     int64   `json:"level"`
	Watermark int64   `json:"watermark"`
	Run       int64   `json:"run,omitempty"`
	Ledger    *Ledger `json:"ledger,omitempty"`

	Written map[string]int64 `json:"written,omitempty"`
}

// StartingAt returns the progress of a task that begins at an offset.
func StartingAt(offset int64) Progress {
	return Progress{Next: offset, Level: NoTime, Watermark: NoTime}
}

// Position encodes the progress as an offset with its metadata.
func (p Progress) Position() broker.Position {
	at := broker.Position{Offset: max(p.Next, p.Claimed)}
	if p.Claimed > p.Next || p.Level != NoTime || p.Watermark != NoTime || p.Reset > 0 || p.Ledger != nil || p.Written != nil {
		note, _ := json.Marshal(progressNote{1, p.Next, p.Level, p.Watermark, p.Reset, p.Ledger, p.Written})
		at.Note = string(note)
	}
	return at
}

// ProgressAt decodes a committed offset with its metadata.
func ProgressAt(at broker.Position) (Progress, error) {
	if at.Note == "" {
		return StartingAt(at.Offset), nil
	}
	var note progressNote
	if err := json.Unmarshal([]byte(at.Note), &note); err != nil || note.Version != 1 {
		return Progress{}, fmt.Errorf("offset metadata %q is not of version 1", at.Note)
	}
	return Progress{note.Next, at.Offset, note.Level, note.Watermark, note.Run, note.Ledger, note.Written}, nil
}
