package api

import (
	"context"
	"sync"
	"time"
)

// longestCatchUp is how long a request waits for the pipeline to finish the backlog.
const longestCatchUp = time.Minute

// backlog keeps requests that are not small from running far ahead of the pipeline. Kafka takes events much faster than
// processors finish them, and every processor that lags holds its own copy of what it has fetched.
type backlog struct {
	// limit is the most bytes that may be unfinished. 0 is no limit.
	limit int64

	mu                sync.Mutex
	written, finished int64
}

// add counts bytes that Kafka has taken.
func (b *backlog) add(bytes int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.written += bytes
}

// wait returns at once while the backlog is under its limit, and otherwise after a sync. A sync that fails or takes too
// long clears the backlog too, since events must be accepted while a store is down or a processor is stuck.
func (b *backlog) wait(ctx context.Context, sync func(context.Context) error) error {
	b.mu.Lock()
	written, unfinished := b.written, b.written-b.finished
	b.mu.Unlock()
	if b.limit == 0 || unfinished < b.limit {
		return nil
	}
	brief, cancel := context.WithTimeout(ctx, longestCatchUp)
	defer cancel()
	_ = sync(brief)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.finished = max(b.finished, written)
	return nil
}
