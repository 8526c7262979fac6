package control

import (
	"context"
	"fmt"
	"slices"
)

const cleanupKey = "cleanup/"

// CleanupState says what has become of the generations before the live one.
type CleanupState string

// The states of a cleanup.
const (
	// Deleting is the state until the first attempt has ended.
	Deleting CleanupState = "deleting"
	// Deleted says that nothing is left.
	Deleted CleanupState = "deleted"
	// Expiring says that Kafka keeps their topics, but discards the records.
	Expiring CleanupState = "expiring"
	// Kept says that some of their data could not be removed.
	Kept CleanupState = "kept"
)

// cleanupStates gives each state the number under which it is stored.
var cleanupStates = []CleanupState{Deleting, Deleted, Expiring, Kept}

// Cleanup is the outcome of the last attempt to delete the generations before the live one.
type Cleanup struct {
	State CleanupState `json:"state"`
	// Detail gives the cause and the fix, if something is left.
	Detail string `json:"detail,omitempty"`
}

// Cleanup returns what has become of the generations before one.
func (b *Board) Cleanup(live int) Cleanup {
	fact := b.all()[fmt.Sprint(cleanupKey, live)]
	switch {
	case live == 1:
		return Cleanup{State: Deleted}
	case fact.Count < 0 || fact.Count >= len(cleanupStates): // A later release wrote it.
		return Cleanup{Kept, fact.Value}
	}
	return Cleanup{cleanupStates[fact.Count], fact.Value}
}

// NoteCleanup tells every instance what has become of the generations before one.
func (b *Board) NoteCleanup(ctx context.Context, live int, outcome Cleanup) error {
	if b.Cleanup(live) == outcome {
		return nil
	}
	return b.state(ctx, fmt.Sprint(cleanupKey, live), Fact{Value: outcome.Detail, Count: slices.Index(cleanupStates, outcome.State)})
}
