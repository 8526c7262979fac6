package cache

import (
	"context"
	"hash/maphash"
	"strconv"
	"sync"

	"github.com/redis/go-redis/v9"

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

// Push adds entries to their readers' timelines. Doing so twice changes nothing. A timeline that does not get its entries is a
// miss from then on, so no fault of Redis's is an error.
func (t *Timelines) Push(ctx context.Context, p *Push) error {
	w := t.newWriter()
	for reader, indices := range p.readers {
		key := t.key(reader)
		add := append(make([]any, 0, 2+2*len(*indices)), "zadd", key)
		for _, i := range *indices {
			add = append(add, p.entries[i][:]...)
		}
		commands := []redis.Cmder{redis.NewIntCmd(ctx, add...)}
		if t.trims.due(key, len(*indices), t.cap/8) {
			commands = append(commands, t.trim(ctx, key), expire(ctx, key))
		}
		w.add(ctx, key, len(*indices), commands...)
	}
	return w.commit(ctx)
}

// Free drops readers' timelines.
func (t *Timelines) Free(ctx context.Context, readers []string) error {
	w := t.newWriter()
	for _, reader := range readers {
		key := t.key(reader)
		t.trims.forget(key)
		w.add(ctx, key, 1, redis.NewIntCmd(ctx, "unlink", key))
	}
	return w.commit(ctx)
}

// trim leaves the newest cap entries and room for a mark.
func (t *Timelines) trim(ctx context.Context, key string) redis.Cmder {
	return redis.NewIntCmd(ctx, "zremrangebyrank", key, 0, -t.cap-2)
}

// trimCounts remembers how many entries each timeline has got since its last trim. A trim costs as much as a push, so it
// waits until a timeline may be an eighth over its cap.
type trimCounts struct {
	mu     sync.Mutex
	counts map[uint64]int32
}

// maxTrimCounts bounds the memory of the counts to about 30 MB. Forgetting them costs one early trim for each reader.
const maxTrimCounts = 1 << 20

var trimSeed = maphash.MakeSeed()

func (c *trimCounts) due(key string, added, slack int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counts == nil || len(c.counts) >= maxTrimCounts {
		c.counts = map[uint64]int32{}
	}
	hash := maphash.String(trimSeed, key)
	count, known := c.counts[hash]
	due := !known || int(count)+added > slack
	c.counts[hash] = count + int32(added)
	if due {
		c.counts[hash] = 0
	}
	return due
}

// forget makes the next push to a deleted key trim it, and so set its expiry.
func (c *trimCounts) forget(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.counts, maphash.String(trimSeed, key))
}
