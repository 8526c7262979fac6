package broker

import (
	"context"
	"fmt"
	"strconv"
	"sync"

	"github.com/IBM/sarama"
)

// usualLimit is Kafka's default for max.message.bytes.
const usualLimit = 1<<20 + 12

// Limits holds how large a batch each topic takes. The clients of one runtime share it. The zero value is ready for use.
type Limits struct{ byTopic sync.Map }

// Room returns how many bytes of records, by [Record.Size], surely fit in one batch for a topic. The broker's limit also
// covers the batch's header, and what compression adds to data that does not compress.
func (l *Limits) Room(topic string) int {
	limit := usualLimit
	if known, found := l.byTopic.Load(topic); found {
		limit = known.(int)
	}
	return limit - limit/64 - 128
}

// raiseLimits notes each topic's max.message.bytes, after raising it where the broker's default is less than the topic
// needs. Managed services refuse values above a bound of their own, so after a refusal it asks for half as much. A limit
// that is set on the topic itself is someone's choice, and stays.
func (c *Client) raiseLimits(b *sarama.Broker, topics []Topic, described map[string]settings) error {
	for _, t := range topics {
		s := described[t.Name]
		limit, wanted := s.number(maxMessageBytes, usualLimit), max(t.MaxBytes, usualLimit)
		if s == nil || s.own(maxMessageBytes) != "" {
			wanted = limit
		}
		for ; wanted > limit; wanted /= 2 {
			err := alter(b, []string{t.Name}, map[string]string{maxMessageBytes: strconv.Itoa(wanted)})
			if err == nil {
				limit = wanted
			} else if !Refused(err) {
				return err
			}
		}
		c.Limits.byTopic.Store(t.Name, limit)
	}
	return nil
}

// tooLarge is a broker's refusal of a batch for its size.
type tooLarge struct{ Partition }

func (t tooLarge) Error() string { return fmt.Sprintf("write to %s: %v", t.Partition, t.Unwrap()) }
func (tooLarge) Unwrap() error   { return sarama.ErrMessageSizeTooLarge }

// lowerLimit follows a broker's refusal of a batch as too large, so that the same batch is never made again. Someone may
// have changed the topic, or it is a borrowed one. If its settings do not explain the refusal, the limit is a guess.
func (c *Client) lowerLimit(ctx context.Context, topic string, batch *sarama.RecordBatch) {
	size := 0
	for _, r := range batch.Records {
		size += Record{r.Key, r.Value, r.Headers}.Size()
	}
	_ = c.askController(ctx, func(b *sarama.Broker) error { // Reading the settings may be denied.
		described, err := describe(b, []string{topic})
		if err == nil {
			c.Limits.byTopic.Store(topic, described[topic].number(maxMessageBytes, usualLimit))
		}
		return err
	})
	if c.Limits.Room(topic) >= size {
		c.Limits.byTopic.Store(topic, size*3/4)
	}
}
