package broker

import (
	"context"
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
	MaxBytes   int           // the max.message.bytes to ask for, if that is more than Kafka's default
	Borrowed   bool          // someone else creates and configures it
}

func (t Topic) policy() string {
	if t.Compacted {
		return "compact"
	}
	return "delete"
}

func (t Topic) retention() string {
	if t.Retention == 0 {
		return "-1"
	}
	return strconv.FormatInt(t.Retention.Milliseconds(), 10)
}

func (t Topic) detail(replicas, inSync int) *sarama.TopicDetail {
	config := map[string]*string{
		cleanupPolicy:            new(t.policy()),
		retentionMs:              new(t.retention()),
		tombstonesMs:             new(newSerial()),
		minInSync:                new(strconv.Itoa(inSync)),
		"message.timestamp.type": new("CreateTime"), // The audit goes by the writer's.
	}
	if t.Compacted {
		// Without a deadline, a topic whose keys are seldom written twice keeps overwritten values until it has doubled.
		config["max.compaction.lag.ms"] = new(strconv.FormatInt(TombstoneRetention.Milliseconds(), 10))
	}
	return &sarama.TopicDetail{NumPartitions: t.Partitions, ReplicationFactor: int16(replicas), ConfigEntries: config}
}

// EnsureTopics refuses topics that exist in another shape, creates the missing ones, and returns once all can be used.
// group is any name that the client may give a consumer group.
func (c *Client) EnsureTopics(ctx context.Context, topics []Topic, group string) (map[string]Identity, error) {
	var found inspection
	err := c.askController(ctx, func(b *sarama.Broker) (err error) {
		found, err = inspect(b, topics)
		if err != nil || len(found.missing) == 0 {
			return err
		}
		if err := awaitCluster(b, group); err != nil {
			return err
		}
		return create(b, found.missing)
	})
	if err != nil {
		return nil, err
	}
	var partitions []Partition
	for _, t := range topics {
		if !t.Borrowed {
			partitions = append(partitions, Partitions(t.Name, t.Partitions)...)
		}
	}
	if _, err := c.HighWatermarks(ctx, partitions); err != nil { // This waits for their leaders.
		return nil, err
	}
	err = c.askController(ctx, func(b *sarama.Broker) (err error) {
		found, err = inspect(b, topics)
		if err != nil {
			return err
		}
		if len(found.missing) > 0 { // This broker has not heard of it yet.
			return fmt.Errorf("topic %s: %w", found.missing[0].Name, sarama.ErrUnknownTopicOrPartition)
		}
		return errors.Join(enforceRetention(b, topics, found.settings), c.raiseLimits(b, topics, found.settings))
	})
	return found.identities, err
}

// inspection is what a broker says of some topics.
type inspection struct {
	missing    []Topic
	identities map[string]Identity
	settings   map[string]settings // of those that are not borrowed
}

func inspect(b *sarama.Broker, topics []Topic) (inspection, error) {
	var names, own []string
	for _, t := range topics {
		names = append(names, t.Name)
	}
	metadata, err := existing(b, names)
	if err != nil {
		return inspection{}, err
	}
	for _, t := range topics {
		if metadata[t.Name] != nil && !t.Borrowed {
			own = append(own, t.Name)
		}
	}
	found := inspection{identities: map[string]Identity{}}
	found.settings, err = describe(b, own)
	if err != nil {
		return inspection{}, err
	}
	var problems []error
	for _, t := range topics {
		m, policy := metadata[t.Name], found.settings[t.Name][cleanupPolicy].Value
		switch {
		case m == nil && t.Borrowed:
			problems = append(problems, fmt.Errorf("topic %s does not exist: create it, or correct the stream's Topic option", t.Name))
		case m == nil:
			found.missing = append(found.missing, t)
		case len(m.Partitions) != int(t.Partitions):
			problems = append(problems, fmt.Errorf("topic %s has %d partitions but %d are configured: configure %[2]d, or use another namespace", t.Name, len(m.Partitions), t.Partitions))
		case policy != "" && policy != t.policy():
			problems = append(problems, fmt.Errorf("topic %s has cleanup.policy=%s but needs %s: change the topic's policy, or use another namespace", t.Name, policy, t.policy()))
		default:
			found.identities[t.Name] = Identity{m.Uuid, found.settings[t.Name].own(tombstonesMs), t.Borrowed}
		}
	}
	if len(problems) > 0 {
		return inspection{}, refusal{errors.Join(problems...)}
	}
	return found, nil
}

// awaitCluster fails while a new cluster is still forming, so that topics are not placed on its first broker alone. Kafka
// has no group coordinator until offsets.topic.replication.factor brokers have joined, and asking for one needs no right
// to read the cluster's settings. A new broker also takes a moment before it hands out producer ids.
func awaitCluster(b *sarama.Broker, group string) error {
	coordinator, err := b.FindCoordinator(&sarama.FindCoordinatorRequest{Version: 2, CoordinatorKey: group, CoordinatorType: sarama.CoordinatorGroup})
	if err != nil {
		return err
	}
	if passing(coordinator.Err) {
		return fmt.Errorf("the cluster has no group coordinator, which needs as many brokers as offsets.topic.replication.factor: %w", coordinator.Err)
	}
	producer, err := b.InitProducerID(&sarama.InitProducerIDRequest{Version: 1})
	if err != nil {
		return err
	}
	if passing(producer.Err) {
		return fmt.Errorf("get a producer id: %w", producer.Err)
	}
	return nil // A denial is reported by whatever needs the right.
}

// create asks for the most replicas first, even if fewer brokers are up. A broker that is down is not listed, but a
// KRaft cluster still places replicas on it.
func create(b *sarama.Broker, topics []Topic) error {
	cluster, err := b.GetMetadata(&sarama.MetadataRequest{Version: 10, Topics: []string{topics[0].Name}})
	if err != nil {
		return err
	}
	up := len(cluster.Brokers)
	for replicas := wantedReplicas; ; replicas-- {
		err := createWith(b, topics, replicas, max(min(replicas-1, up), 1))
		if !Refused(err) || replicas <= max(up, 1) {
			return err
		}
	}
}

func createWith(b *sarama.Broker, topics []Topic, replicas, inSync int) error {
	request := &sarama.CreateTopicsRequest{Version: 3, Timeout: 20 * time.Second, TopicDetails: map[string]*sarama.TopicDetail{}}
	for _, t := range topics {
		request.TopicDetails[t.Name] = t.detail(replicas, inSync)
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

func enforceRetention(b *sarama.Broker, topics []Topic, described map[string]settings) error {
	for _, t := range topics {
		if !t.Enforced || t.Borrowed || described[t.Name].own(retentionMs) == t.retention() {
			continue
		}
		if err := alter(b, []string{t.Name}, map[string]string{retentionMs: t.retention()}); err != nil {
			return err
		}
	}
	return nil
}

// refusal is an answer that asking again will not change.
type refusal struct{ error }

func (r refusal) Unwrap() error { return sarama.ErrInvalidConfig }
