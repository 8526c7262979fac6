package broker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/freshetfeed/freshet/topology/internal/wait"
)

// knownEnd says that, of the records below stable, the last committed one is at data-1.
type knownEnd struct{ stable, data int64 }

func (c *Client) offsets(ctx context.Context, partitions []Partition, which int64, isolation sarama.IsolationLevel) (map[Partition]int64, error) {
	offsets := make(map[Partition]int64, len(partitions))
	return offsets, c.askLeaders(ctx, partitions, func(b *sarama.Broker, led []Partition) error {
		request := &sarama.OffsetRequest{Version: 2, IsolationLevel: isolation}
		for _, p := range led {
			request.AddBlock(p.Topic, p.Index, which, 1)
		}
		response, err := b.GetAvailableOffsets(request)
		if err != nil {
			return err
		}
		for _, p := range led {
			block := response.GetBlock(p.Topic, p.Index)
			if block == nil {
				return sarama.ErrIncompleteResponse
			}
			if err := check(block.Err); err != nil {
				return fmt.Errorf("list offsets of %s: %w", p, err)
			}
			offsets[p] = block.Offset
		}
		return nil
	})
}

// Starts returns the oldest offset that each partition still holds.
func (c *Client) Starts(ctx context.Context, partitions []Partition) (map[Partition]int64, error) {
	return c.offsets(ctx, partitions, sarama.OffsetOldest, sarama.ReadUncommitted)
}

// HighWatermarks returns the offset that each partition's next record will get.
func (c *Client) HighWatermarks(ctx context.Context, partitions []Partition) (map[Partition]int64, error) {
	return c.offsets(ctx, partitions, sarama.OffsetNewest, sarama.ReadUncommitted)
}

// OffsetAt returns the first offset whose timestamp is not before a time, or the high watermark if there is none.
func (c *Client) OffsetAt(ctx context.Context, p Partition, at time.Time) (int64, error) {
	high, err := c.HighWatermarks(ctx, []Partition{p}) // First, so that no record slips in between the two answers.
	if err != nil {
		return 0, err
	}
	millis := at.Add(time.Millisecond - 1).UnixMilli()
	found, err := c.offsets(ctx, []Partition{p}, max(millis, 0), sarama.ReadUncommitted)
	if found[p] < 0 {
		return high[p], err
	}
	return found[p], err
}

// Ends waits for the transactions that are open now to finish, then returns for each partition the offset after its
// last committed record, or 0 if it holds none. Transaction markers and aborted records take offsets but never reach
// a consumer, so this, and not the high watermark, is what a reader that has caught up arrives at.
func (c *Client) Ends(ctx context.Context, partitions []Partition) (map[Partition]int64, error) {
	high, err := c.HighWatermarks(ctx, partitions)
	if err != nil {
		return nil, err
	}
	ends, open := make(map[Partition]int64, len(partitions)), slices.Clone(partitions)
	settled := func(p Partition) bool {
		known := c.known(p)
		ends[p] = known.data
		return known.stable >= high[p]
	}
	return ends, wait.Poll(ctx, func() (bool, error) {
		open = slices.DeleteFunc(open, settled)
		if len(open) == 0 {
			return true, nil
		}
		stable, err := c.offsets(ctx, open, sarama.OffsetNewest, sarama.ReadCommitted)
		if err != nil {
			return false, err
		}
		for _, p := range open {
			if stable[p] >= high[p] {
				if err := c.learnEnd(ctx, p, stable[p]); err != nil {
					return false, err
				}
			}
		}
		open = slices.DeleteFunc(open, settled)
		return len(open) == 0, nil
	})
}

func (c *Client) known(p Partition) knownEnd {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ends[p]
}

// learnEnd looks backwards from stable, in growing steps, for the last committed record.
func (c *Client) learnEnd(ctx context.Context, p Partition, stable int64) error {
	known := c.known(p)
	found := knownEnd{stable, known.data}
	for to, step := stable, int64(2); to > known.stable && found.data == known.data; to, step = to-step, step*8 {
		err := c.Read(ctx, p, max(to-step, known.stable), to, func(batch *sarama.RecordBatch, r *sarama.Record) bool {
			found.data = batch.FirstOffset + r.OffsetDelta + 1
			return true
		})
		if err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if found.stable > c.ends[p].stable {
		c.ends[p] = found
	}
	return nil
}

// Read visits the committed records from one offset up to another, which must be stable, until visit returns false.
// It skips those that have expired.
func (c *Client) Read(ctx context.Context, p Partition, from, to int64, visit func(*sarama.RecordBatch, *sarama.Record) bool) error {
	for from < to {
		block, err := c.fetch(ctx, p, from)
		if err != nil {
			return err
		}
		if block.Err == sarama.ErrOffsetOutOfRange {
			starts, err := c.Starts(ctx, []Partition{p})
			if err != nil || starts[p] <= from {
				return fmt.Errorf("read %s at %d: %w", p, from, block.Err)
			}
			from = starts[p]
			continue
		}
		next := from
		for batch, committed := range batches(block) {
			next = max(next, batch.LastOffset()+1)
			for _, r := range batch.Records {
				if offset := batch.FirstOffset + r.OffsetDelta; committed && offset >= from && offset < to && !visit(batch, r) {
					return nil
				}
			}
		}
		// Compaction can leave a stretch with no records, and sarama drops empty batches.
		from = max(next, from+1)
	}
	return nil
}

func (c *Client) fetch(ctx context.Context, p Partition, offset int64) (block *sarama.FetchResponseBlock, err error) {
	err = c.askLeaders(ctx, []Partition{p}, func(b *sarama.Broker, _ []Partition) error {
		const size = 1 << 20 // A broker sends the first batch whole, however large.
		request := &sarama.FetchRequest{Version: 10, MaxBytes: size, Isolation: sarama.ReadCommitted, SessionEpoch: -1}
		request.AddBlock(p.Topic, p.Index, offset, size, -1)
		response, err := b.Fetch(request)
		if err != nil {
			return err
		}
		block = response.GetBlock(p.Topic, p.Index)
		if block == nil {
			return sarama.ErrIncompleteResponse
		}
		if block.Err != sarama.ErrNoError && block.Err != sarama.ErrOffsetOutOfRange {
			return fmt.Errorf("read %s: %w", p, block.Err)
		}
		return nil
	})
	return block, err
}

// batches yields each whole batch of a fetch, and whether it holds committed records. A broker sends aborted batches
// too, with a list of where each aborted transaction begins; it ends at its producer's next marker.
func batches(block *sarama.FetchResponseBlock) func(func(*sarama.RecordBatch, bool) bool) {
	return func(yield func(*sarama.RecordBatch, bool) bool) {
		ahead, aborted := slices.Clone(block.AbortedTransactions), map[int64]bool{}
		for _, records := range block.RecordsSet {
			batch := records.RecordBatch
			if batch == nil || batch.PartialTrailingRecord {
				return
			}
			ahead = slices.DeleteFunc(ahead, func(t *sarama.AbortedTransaction) bool {
				begun := t.FirstOffset <= batch.LastOffset()
				aborted[t.ProducerID] = aborted[t.ProducerID] || begun
				return begun
			})
			if batch.Control {
				delete(aborted, batch.ProducerID)
			}
			if !yield(batch, !batch.Control && (!batch.IsTransactional || !aborted[batch.ProducerID])) {
				return
			}
		}
	}
}
