package broker

import "context"

// Gap is a stretch of offsets at a partition's end that holds only markers and aborted records.
type Gap struct{ From, To int64 }

// Gaps is [Client.Ends] with what is known to lie behind each end.
func (c *Client) Gaps(ctx context.Context, partitions []Partition) (map[Partition]Gap, error) {
	if _, err := c.Ends(ctx, partitions); err != nil {
		return nil, err
	}
	gaps := make(map[Partition]Gap, len(partitions))
	for _, p := range partitions {
		known := c.known(p)
		gaps[p] = Gap{known.data, known.stable}
	}
	return gaps, nil
}

// Forget makes [Client.Ends] look at a partition anew. If its last record was a tombstone, compaction may have removed
// that since, and a restore would wait for it for ever.
func (c *Client) Forget(p Partition) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.ends, p)
}
