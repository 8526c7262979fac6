package task

import (
	"fmt"

	"github.com/freshetfeed/freshet/topology/internal/graph"
)

// limits are the sizes of the largest records that a task may write. A handler that writes a larger one is dead-lettered,
// since Kafka would refuse the whole commit at every try.
type limits struct {
	slots     []int // by the first slot of each route
	changelog int
}

// limitsOf returns a group's own limits, lowered to the room that Kafka gives each topic.
func limitsOf(p *graph.Plan, room func(topic string) int) limits {
	l := limits{slots: make([]int, len(p.Slots)), changelog: min(graph.MaxRecordBytes, room(p.Changelog))}
	for _, to := range p.Routes {
		l.slots[to.Slot] = min(to.MaxBytes, room(p.Slots[to.Slot].Topic))
	}
	return l
}

// CheckSize returns a permanent error if a record for the named stream or table is too large.
func CheckSize(name string, size, limit int) error {
	if size > limit {
		return Permanent(fmt.Errorf("a record of %d bytes for %s is over the limit of %d", size, name, limit))
	}
	return nil
}
