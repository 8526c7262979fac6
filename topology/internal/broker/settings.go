package broker

import (
	"fmt"
	"strconv"

	"github.com/IBM/sarama"
)

// The settings of topics that this package reads back.
const (
	cleanupPolicy   = "cleanup.policy"
	retentionMs     = "retention.ms"
	tombstonesMs    = "delete.retention.ms"
	maxMessageBytes = "max.message.bytes"
	minInSync       = "min.insync.replicas"
)

// settings are what a broker says of one topic, by name.
type settings map[string]sarama.ConfigEntry

// own returns a value that is set on the topic itself, or "" if the topic takes the broker's.
func (s settings) own(name string) string {
	if s[name].Source != sarama.SourceTopic {
		return ""
	}
	return s[name].Value
}

// number returns a value, or a fallback if the broker does not give it.
func (s settings) number(name string, fallback int) int {
	n, err := strconv.Atoi(s[name].Value)
	if err != nil {
		return fallback
	}
	return n
}

func describe(b *sarama.Broker, topics []string) (map[string]settings, error) {
	all := map[string]settings{}
	if len(topics) == 0 {
		return all, nil
	}
	request := &sarama.DescribeConfigsRequest{Version: 2}
	names := []string{cleanupPolicy, retentionMs, tombstonesMs, maxMessageBytes, minInSync}
	for _, topic := range topics {
		request.Resources = append(request.Resources, &sarama.ConfigResource{Type: sarama.TopicResource, Name: topic, ConfigNames: names})
	}
	response, err := b.DescribeConfigs(request)
	if err != nil {
		return nil, err
	}
	for _, r := range response.Resources {
		if err := check(sarama.KError(r.ErrorCode)); err != nil {
			return nil, fmt.Errorf("read the settings of topic %s: %w", r.Name, err)
		}
		all[r.Name] = settings{}
		for _, entry := range r.Configs {
			all[r.Name][entry.Name] = *entry
		}
	}
	return all, nil
}

// alter gives some topics the same values, and leaves their other settings alone. It returns the first refusal.
func alter(b *sarama.Broker, topics []string, values map[string]string) error {
	if len(topics) == 0 {
		return nil
	}
	entries := map[string]sarama.IncrementalAlterConfigsEntry{}
	for name, value := range values {
		entries[name] = sarama.IncrementalAlterConfigsEntry{Operation: sarama.IncrementalAlterConfigsOperationSet, Value: &value}
	}
	request := &sarama.IncrementalAlterConfigsRequest{}
	for _, topic := range topics {
		request.Resources = append(request.Resources, &sarama.IncrementalAlterConfigsResource{Type: sarama.TopicResource, Name: topic, ConfigEntries: entries})
	}
	response, err := b.IncrementalAlterConfigs(request)
	if err != nil {
		return err
	}
	for _, r := range response.Resources {
		if err := check(sarama.KError(r.ErrorCode)); err != nil {
			return fmt.Errorf("change the settings of topic %s: %w", r.Name, err)
		}
	}
	return nil
}
