package broker

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/IBM/sarama"
)

// TombstoneRetention is how long a compacted topic remembers a deleted key.
const TombstoneRetention = 7 * 24 * time.Hour

// Topic says what a topic must look like.
type Topic struct {
	Name       string
	Partitions int32
	Compacted  bool
	Retention  time.Duration // 0 is for ever
	Enforced   bool          // Retention also replaces that of a topic that exists
	MaxBytes   int           // 0 leaves the broker's limit
	Borrowed   bool          // someone else creates and configures it
}

func (t Topic) policy() string {
	if t.Compacted {
		return "compact"
	}
	return "delete"
}

func (t Topic) detail(brokers int) *sarama.TopicDetail {
	replicas := min(brokers, 3)
	config := map[string]*string{
		"cleanup.policy":         new(t.policy()),
		"retention.ms":           new("-1"),
		"message.timestamp.type": new("CreateTime"), // The audit goes by the writer's.
		"min.insync.replicas":    new(strconv.Itoa(max(replicas-1, 1))),
	}
	if t.Retention > 0 {
		config["retention.ms"] = new(strconv.FormatInt(t.Retention.Milliseconds(), 10))
	}
	if t.Compacted {
		config["delete.retention.ms"] = new(strconv.FormatInt(TombstoneRetention.Milliseconds(), 10))
		// Without a deadline, a topic whose keys are seldom written twice keeps overwritten values until it has doubled.
		config["max.compaction.lag.ms"] = config["delete.retention.ms"]
	}
	if t.MaxBytes > 0 {
		config["max.message.bytes"] = new(strconv.Itoa(t.MaxBytes))
	}
	return &sarama.TopicDetail{NumPartitions: t.Partitions, ReplicationFactor: int16(replicas), ConfigEntries: config}
}

// EnsureTopics refuses topics that exist in another shape, then creates the missing ones. It returns each topic's id,
// which differs from that of any earlier topic of the same name.
func (c *Client) EnsureTopics(ctx context.Context, topics []Topic) (map[string]string, error) {
	ids := map[string]string{}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	err := Poll(ctx, func() (bool, error) {
		err := retry(ctx, func() error { _, err := c.RefreshController(); return err }, func() error {
			controller, err := c.Controller()
			if err != nil {
				return err
			}
			missing, replicas, err := inspect(controller, topics, ids)
			if err != nil {
				return err
			}
			if len(missing) == 0 {
				return enforceRetention(controller, topics)
			}
			return create(controller, missing, max(len(c.Brokers()), replicas)) // A broker that is down is not listed.
		})
		return len(ids) == len(topics), err
	})
	return ids, err
}

// inspect notes the ids of the topics that are ready and returns those that do not exist, and the most replicas that
// any of the others has.
func inspect(b *sarama.Broker, topics []Topic, ids map[string]string) (missing []Topic, replicas int, err error) {
	wanted := map[string]Topic{}
	metadata := &sarama.MetadataRequest{Version: 10}
	for _, t := range topics {
		wanted[t.Name] = t
		metadata.Topics = append(metadata.Topics, t.Name)
	}
	found, err := b.GetMetadata(metadata)
	if err != nil {
		return nil, 0, err
	}
	var problems []error
	describe := &sarama.DescribeConfigsRequest{Version: 2}
	for _, m := range found.Topics {
		t := wanted[m.Name]
		switch {
		case m.Err == sarama.ErrUnknownTopicOrPartition && t.Borrowed:
			problems = append(problems, fmt.Errorf("topic %s does not exist: create it, or correct the stream's Topic option", t.Name))
		case m.Err == sarama.ErrUnknownTopicOrPartition:
			missing = append(missing, t)
		case m.Err != sarama.ErrNoError:
			return nil, 0, fmt.Errorf("topic %s: %w", t.Name, m.Err)
		case len(m.Partitions) != int(t.Partitions):
			problems = append(problems, fmt.Errorf("topic %s has %d partitions but %d are configured: configure %[2]d, or use another namespace", t.Name, len(m.Partitions), t.Partitions))
		default:
			ids[t.Name] = hex.EncodeToString(m.Uuid[:])
			if !t.Borrowed {
				replicas = max(replicas, len(m.Partitions[0].Replicas))
				describe.Resources = append(describe.Resources, &sarama.ConfigResource{Type: sarama.TopicResource, Name: t.Name, ConfigNames: []string{"cleanup.policy"}})
			}
		}
	}
	configs, err := b.DescribeConfigs(describe)
	if err != nil {
		return nil, 0, err
	}
	for _, r := range configs.Resources {
		if err := check(sarama.KError(r.ErrorCode)); err != nil {
			return nil, 0, fmt.Errorf("describe topic %s: %w", r.Name, err)
		}
		for _, entry := range r.Configs {
			if want := wanted[r.Name].policy(); entry.Name == "cleanup.policy" && entry.Value != want {
				problems = append(problems, fmt.Errorf("topic %s has cleanup.policy=%s but needs %s: change the topic's policy, or use another namespace", r.Name, entry.Value, want))
			}
		}
	}
	if len(problems) > 0 {
		return nil, 0, refusal{errors.Join(problems...)}
	}
	return missing, replicas, nil
}

func create(b *sarama.Broker, topics []Topic, brokers int) error {
	request := &sarama.CreateTopicsRequest{Version: 3, Timeout: 20 * time.Second, TopicDetails: map[string]*sarama.TopicDetail{}}
	for _, t := range topics {
		request.TopicDetails[t.Name] = t.detail(brokers)
	}
	response, err := b.CreateTopics(request)
	if err != nil {
		return err
	}
	for name, outcome := range response.TopicErrors {
		if outcome.Err != sarama.ErrNoError && outcome.Err != sarama.ErrTopicAlreadyExists {
			return fmt.Errorf("create topic %s: %w", name, outcome)
		}
	}
	return nil
}

func enforceRetention(b *sarama.Broker, topics []Topic) error {
	const setting = "retention.ms"
	request := &sarama.IncrementalAlterConfigsRequest{}
	for _, t := range topics {
		if t.Enforced && !t.Borrowed {
			entry := sarama.IncrementalAlterConfigsEntry{Operation: sarama.IncrementalAlterConfigsOperationSet, Value: t.detail(1).ConfigEntries[setting]}
			request.Resources = append(request.Resources, &sarama.IncrementalAlterConfigsResource{
				Type: sarama.TopicResource, Name: t.Name, ConfigEntries: map[string]sarama.IncrementalAlterConfigsEntry{setting: entry},
			})
		}
	}
	if len(request.Resources) == 0 {
		return nil
	}
	response, err := b.IncrementalAlterConfigs(request)
	if err != nil {
		return err
	}
	for _, r := range response.Resources {
		if err := check(sarama.KError(r.ErrorCode)); err != nil {
			return fmt.Errorf("set the retention of topic %s: %w", r.Name, err)
		}
	}
	return nil
}

// refusal is an answer that asking again will not change.
type refusal struct{ error }

func (r refusal) Unwrap() error { return sarama.ErrInvalidConfig }
