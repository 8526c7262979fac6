package server

import (
	"github.com/IBM/sarama"

	"github.com/freshetfeed/freshet/internal/cache"
	"github.com/freshetfeed/freshet/internal/search"
)

// ConnectOptions are the flags that say how to reach real services.
type ConnectOptions struct {
	Kafka         []string `placeholder:"HOST:PORT" help:"Kafka brokers (default: embedded)."`
	Redis         string   `placeholder:"URL" help:"A redis:// URL (default: embedded)."`
	Elasticsearch string   `placeholder:"URL" help:"An http(s):// URL of Elasticsearch or OpenSearch (default: embedded)."`
}

func (o ConnectOptions) check() error { return nil }

// secureKafka returns what each of Kafka's clients needs to be let in.
func (o ConnectOptions) secureKafka() (func(*sarama.Config), error) { return nil, nil }

func (o ConnectOptions) openCache(prefix string, capacity int) (*cache.Timelines, error) {
	return cache.Open(o.Redis, prefix, capacity)
}

func (o ConnectOptions) openElastic(prefix string) (search.Index, error) {
	return search.NewElastic(o.Elasticsearch, prefix)
}
