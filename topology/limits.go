package topology

import "fmt"

// limits are the sizes of the largest records that a task may write. A handler that writes a larger one is dead-lettered,
// since Kafka would refuse the whole commit at every try.
type limits struct {
	slots     []int // by the first slot of each route
	changelog int
}

// limits returns a group's own limits, lowered to the room that Kafka gives each topic.
func (p *plan) limits(room func(topic string) int) limits {
	l := limits{slots: make([]int, len(p.slots)), changelog: min(MaxRecordBytes, room(p.changelog))}
	for _, to := range p.routes {
		l.slots[to.slot] = min(to.maxBytes, room(p.slots[to.slot].Topic))
	}
	return l
}

func checkSize(name string, size, limit int) error {
	if size > limit {
		return Permanent(fmt.Errorf("a record of %d bytes for %s is over the limit of %d", size, name, limit))
	}
	return nil
}
