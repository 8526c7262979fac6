package broker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"
)

// Record is a record to be written. A nil Value is a tombstone.
type Record struct {
	Key, Value []byte
	Headers    []*sarama.RecordHeader
}

// Size estimates a record's size on the wire.
func (r Record) Size() int {
	size := len(r.Key) + len(r.Value) + 16
	for _, h := range r.Headers {
		size += len(h.Key) + len(h.Value) + 4
	}
	return size
}

// Records are records by partition, in runs that are written one after the other. No run is empty, and writing
// uses them up.
type Records map[Partition][][]Record

// batchBytes keeps a batch of several records well under a broker's default limit, even if it does not compress.
const batchBytes = 512 << 10

// Writer sends whole epochs as record batches. An epoch is batched already, so sarama's producer would only add
// its several channel hops per record. Batches carry sequence numbers, which makes sending one again harmless.
//
// A Writer is for one goroutine, and is spent after its first error: opening the next one under the same
// transactional id settles whatever this one left open.
type Writer struct {
	client    *Client
	txn       *string
	id        int64
	epoch     int16
	sequences map[Partition]int32
	now       time.Time // the timestamp of what is being written
}

// slab is the memory of one round's records. Writers share slabs, since few of them are busy at once.
type slab struct {
	records  []sarama.Record
	pointers []*sarama.Record
}

var slabs = sync.Pool{New: func() any { return new(slab) }}

// NewWriter opens a writer. With an empty transactional id it is only idempotent.
func (c *Client) NewWriter(ctx context.Context, transactionalID string, timeout time.Duration) (*Writer, error) {
	w := &Writer{client: c, sequences: map[Partition]int32{}}
	initialize := func(b *sarama.Broker) error {
		response, err := b.InitProducerID(&sarama.InitProducerIDRequest{Version: 1, TransactionalID: w.txn, TransactionTimeout: timeout})
		if err != nil {
			return err
		}
		w.id, w.epoch = response.ProducerID, response.ProducerEpoch
		return check(response.Err)
	}
	var err error
	if transactionalID == "" {
		err = c.askController(ctx, initialize)
	} else {
		w.txn = &transactionalID
		err = w.askTransactions(ctx, initialize)
	}
	if err != nil {
		return nil, fmt.Errorf("get a producer id: %w", err)
	}
	return w, nil
}

func (w *Writer) askTransactions(ctx context.Context, request func(*sarama.Broker) error) error {
	return w.client.askCoordinator(ctx, *w.txn, w.client.TransactionCoordinator, w.client.RefreshTransactionCoordinator, request)
}

// Commit writes each set of records in turn, with one timestamp, then the positions. A transactional writer makes them visible together
// or not at all. It returns the offset after the last record that it wrote to each partition.
func (w *Writer) Commit(ctx context.Context, m Member, at time.Time, positions map[Partition]Position, sets ...Records) (map[Partition]int64, error) {
	w.now = at
	ends := map[Partition]int64{}
	if w.txn == nil {
		for _, records := range sets {
			if err := w.produce(ctx, records, ends); err != nil {
				return nil, err
			}
		}
		return ends, w.client.Commit(ctx, m, positions)
	}
	all := Records{}
	for _, records := range sets {
		maps.Copy(all, records)
	}
	if err := w.begin(ctx, m.Group, slices.Collect(maps.Keys(all))); err != nil {
		return nil, fmt.Errorf("begin transaction: %w", err)
	}
	if err := w.produce(ctx, all, ends); err != nil {
		return nil, err
	}
	if err := w.addPositions(ctx, m, positions); err != nil {
		return nil, fmt.Errorf("add offsets to transaction: %w", err)
	}
	err := w.askTransactions(ctx, func(b *sarama.Broker) error {
		response, err := b.EndTxn(&sarama.EndTxnRequest{
			Version: 2, TransactionalID: *w.txn, ProducerID: w.id, ProducerEpoch: w.epoch, TransactionResult: true,
		})
		if err != nil {
			return err
		}
		return check(response.Err)
	})
	if err != nil {
		return nil, fmt.Errorf("commit transaction: %w", err)
	}
	return ends, nil
}

func (w *Writer) begin(ctx context.Context, group string, partitions []Partition) error {
	// The offsets go first: this is the request that meets CONCURRENT_TRANSACTIONS while the coordinator is still
	// writing the last transaction's markers, and it is the cheaper one to repeat.
	err := w.askTransactions(ctx, func(b *sarama.Broker) error {
		response, err := b.AddOffsetsToTxn(&sarama.AddOffsetsToTxnRequest{
			Version: 2, TransactionalID: *w.txn, ProducerID: w.id, ProducerEpoch: w.epoch, GroupID: group,
		})
		if err != nil {
			return err
		}
		return check(response.Err)
	})
	if err != nil || len(partitions) == 0 {
		return err
	}
	return w.askTransactions(ctx, func(b *sarama.Broker) error {
		response, err := b.AddPartitionsToTxn(&sarama.AddPartitionsToTxnRequest{
			Version: 2, TransactionalID: *w.txn, ProducerID: w.id, ProducerEpoch: w.epoch, TopicPartitions: byTopic(partitions),
		})
		if err != nil {
			return err
		}
		return firstError(response.Errors)
	})
}

func (w *Writer) addPositions(ctx context.Context, m Member, positions map[Partition]Position) error {
	request := &sarama.TxnOffsetCommitRequest{
		Version: 3, TransactionalID: *w.txn, ProducerID: w.id, ProducerEpoch: w.epoch,
		GroupID: m.Group, GenerationID: m.Generation, MemberID: m.ID, GroupInstanceID: &m.Instance,
		Topics: map[string][]*sarama.PartitionOffsetMetadata{},
	}
	for p, at := range positions {
		request.Topics[p.Topic] = append(request.Topics[p.Topic],
			&sarama.PartitionOffsetMetadata{Partition: p.Index, Offset: at.Offset, LeaderEpoch: -1, Metadata: &at.Note})
	}
	return w.client.askGroup(ctx, m.Group, func(b *sarama.Broker) error {
		response, err := b.TxnOffsetCommit(request)
		if err != nil {
			return err
		}
		return firstError(response.Topics)
	})
}

func firstError(topics map[string][]*sarama.PartitionError) error {
	for topic, outcomes := range topics {
		for _, o := range outcomes {
			if o.Err != sarama.ErrNoError && o.Err != sarama.ErrOperationNotAttempted {
				return fmt.Errorf("%s: %w", Partition{topic, o.Partition}, o.Err)
			}
		}
	}
	return nil
}

// produce sends records in rounds, because a request may carry only one batch for each partition.
func (w *Writer) produce(ctx context.Context, records Records, ends map[Partition]int64) error {
	s := slabs.Get().(*slab)
	defer slabs.Put(s)
	for rest := maps.Clone(records); len(rest) > 0; {
		round := map[Partition]*sarama.RecordBatch{}
		s.records, s.pointers = s.records[:0], s.pointers[:0]
		for p, queue := range rest {
			round[p], rest[p] = w.batch(s, p, queue)
			if len(rest[p]) == 0 {
				delete(rest, p)
			}
		}
		err := w.client.askLeaders(ctx, slices.Collect(maps.Keys(round)), func(b *sarama.Broker, led []Partition) error {
			return w.sendRound(b, led, round, ends)
		})
		if refused, ok := errors.AsType[tooLarge](err); ok {
			w.client.lowerLimit(ctx, refused.Topic, round[refused.Partition])
		}
		clear(s.records)
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) sendRound(b *sarama.Broker, led []Partition, round map[Partition]*sarama.RecordBatch, ends map[Partition]int64) error {
	request := &sarama.ProduceRequest{Version: 7, TransactionalID: w.txn, RequiredAcks: sarama.WaitForAll, Timeout: int32(patience.Milliseconds())}
	for _, p := range led {
		request.AddBatch(p.Topic, p.Index, round[p])
	}
	response, err := b.Produce(request)
	if err != nil {
		return err
	}
	for _, p := range led {
		block := response.GetBlock(p.Topic, p.Index)
		if block == nil {
			return sarama.ErrIncompleteResponse
		}
		if block.Err == sarama.ErrMessageSizeTooLarge {
			return tooLarge{p}
		}
		if err := check(block.Err); err != nil {
			return fmt.Errorf("write to %s: %w", p, err)
		}
		ends[p] = block.Offset + int64(len(round[p].Records))
	}
	return nil
}

// batch takes as many records from the front of a queue as fit in one batch.
func (w *Writer) batch(s *slab, p Partition, queue [][]Record) (_ *sarama.RecordBatch, rest [][]Record) {
	n, config := 0, w.client.Config().Producer
	room := min(batchBytes, w.client.Limits.Room(p.Topic))
	for size := 0; len(queue) > 0; n++ {
		r := queue[0][0]
		size += r.Size()
		if size > room && n > 0 {
			break
		}
		s.records = append(s.records, sarama.Record{OffsetDelta: int64(n), Key: r.Key, Value: r.Value, Headers: r.Headers})
		queue[0] = queue[0][1:]
		if len(queue[0]) == 0 {
			queue = queue[1:]
		}
	}
	for i := len(s.records) - n; i < len(s.records); i++ {
		s.pointers = append(s.pointers, &s.records[i])
	}
	if w.client.Snappy[p.Topic] {
		config.Compression = sarama.CompressionSnappy
	}
	now, first := w.now, w.sequences[p]
	w.sequences[p] = (first + int32(n)) & math.MaxInt32 // Sequences wrap to 0.
	return &sarama.RecordBatch{
		Version: 2, Codec: config.Compression, CompressionLevel: config.CompressionLevel, FirstTimestamp: now, MaxTimestamp: now,
		ProducerID: w.id, ProducerEpoch: w.epoch, FirstSequence: first, IsTransactional: w.txn != nil,
		LastOffsetDelta: int32(n - 1), Records: s.pointers[len(s.pointers)-n:],
	}, queue
}

// Write sends records outside any transaction and group.
func (w *Writer) Write(ctx context.Context, records Records) error {
	w.now = time.Now()
	return w.produce(ctx, records, map[Partition]int64{})
}
