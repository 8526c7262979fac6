package cache

import (
	"context"
	"hash/maphash"
	"strconv"
	"sync"

	"github.com/freshetfeed/freshet/codecs"
)

// Push gathers entries by reader, so that each reader costs one command.
type Push struct {
	entries [][2]any // score and member, boxed once for all their readers
	readers map[string]*[]int32
}

// Add notes an entry for some readers.
func (p *Push) Add(entry codecs.Ref, readers []string) {
	if p.readers == nil {
		p.readers = map[string]*[]int32{}
	}
	index := int32(len(p.entries))
	p.entries = append(p.entries, [2]any{strconv.FormatInt(int64(entry.At), 10), entry.Member()})
	for _, reader := range readers {
		theirs := p.readers[reader]
		if theirs == nil {
			theirs = new([]int32)
			p.readers[reader] = theirs
		}
		*theirs = append(*theirs, index)
	}
}

// pipelineEntries bounds one round trip, so that it neither holds up reads nor nears the client's timeout.
const pipelineEntries = 4096

// Push adds entries to their readers' timelines. Doing so twice changes nothing.
func (t *Timelines) Push(ctx context.Context, p *Push) error {
	pipe, queued := t.client.Pipeline(), 0
	for reader, indices := range p.readers {
		key := t.key(reader)
		command := append(make([]any, 0, 2+2*len(*indices)), "ZADD", key)
		for _, i := range *indices {
			command = append(command, p.entries[i][:]...)
		}
		pipe.Do(ctx, command...)
		if t.trims.due(reader, len(*indices), t.cap/8) {
			t.trim(ctx, pipe, key)
		}
		if queued += len(*indices); queued >= pipelineEntries {
			if _, err := pipe.Exec(ctx); err != nil {
				return err
			}
			queued = 0
		}
	}
	_, err := pipe.Exec(ctx)
	return err
}

// trimCounts remembers how many entries each reader has got since its last trim. A trim costs as much as a push, so it
// waits until a timeline may be an eighth over its cap.
type trimCounts struct {
	mu     sync.Mutex
	counts map[uint64]int32
}

// maxTrimCounts bounds the memory of the counts to about 30 MB. Forgetting them costs one early trim for each reader.
const maxTrimCounts = 1 << 20

var trimSeed = maphash.MakeSeed()

func (c *trimCounts) due(reader string, added, slack int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counts == nil || len(c.counts) >= maxTrimCounts {
		c.counts = map[uint64]int32{}
	}
	hash := maphash.String(trimSeed, reader)
	count, known := c.counts[hash]
	due := !known || int(count)+added > slack
	if c.counts[hash] = count + int32(added); due {
		c.counts[hash] = 0
	}
	return due
}
