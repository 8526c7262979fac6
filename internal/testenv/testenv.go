// Package testenv gives tests their services: the real ones that FRESHET_KAFKA, FRESHET_REDIS and
// FRESHET_ELASTICSEARCH name, and embedded ones otherwise. A service that is named but missing fails the test.
package testenv

import (
	"context"
	"crypto/rand"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/freshetfeed/freshet/internal/embeddedredis"
)

// RealKafka returns the brokers that the environment names, if any.
func RealKafka() []string {
	return strings.FieldsFunc(os.Getenv("FRESHET_KAFKA"), func(r rune) bool { return r == ',' })
}

// RealRedis returns the URL that the environment names, if any.
func RealRedis() string { return os.Getenv("FRESHET_REDIS") }

// RealSearch returns the URL that the environment names, if any.
func RealSearch() string { return os.Getenv("FRESHET_ELASTICSEARCH") }

// Kafka returns the real brokers, or else a kfake in memory that lasts as long as the test.
func Kafka(t testing.TB) []string {
	t.Helper()
	if brokers := RealKafka(); len(brokers) > 0 {
		return brokers
	}
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.GroupMinSessionTimeout(time.Second))
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	return cluster.ListenAddrs()
}

// Redis returns the real server's URL, or else that of an embedded one that lasts as long as the test.
func Redis(t testing.TB) string {
	t.Helper()
	if url := RealRedis(); url != "" {
		return url
	}
	server, err := embeddedredis.Start()
	require.NoError(t, err)
	t.Cleanup(server.Close)
	return server.URL
}

// RedisClient returns a client that lasts as long as the test.
func RedisClient(t testing.TB, url string) *redis.Client {
	t.Helper()
	options, err := redis.ParseURL(url)
	require.NoError(t, err)
	client := redis.NewClient(options)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// EmptyRedis deletes a namespace's keys, and returns how many there were. Other tests may share the server.
func EmptyRedis(t testing.TB, client *redis.Client, namespace string) int {
	t.Helper()
	keys, err := client.Keys(context.Background(), namespace+":*").Result()
	require.NoError(t, err)
	if len(keys) > 0 {
		require.NoError(t, client.Del(context.Background(), keys...).Err())
	}
	return len(keys)
}

// Namespace returns a new namespace, and removes what is in it from the real services when the test ends.
func Namespace(t testing.TB) string {
	namespace := "test" + strings.ToLower(rand.Text()[:10])
	t.Cleanup(func() {
		if url := RealRedis(); url != "" {
			EmptyRedis(t, RedisClient(t, url), namespace)
		}
		if RealSearch() != "" {
			DeleteIndices(t, namespace)
		}
		if brokers := RealKafka(); len(brokers) > 0 {
			deleteTopics(t, brokers, namespace)
		}
	})
	return namespace
}

func deleteTopics(t testing.TB, brokers []string, namespace string) {
	client, err := sarama.NewClient(brokers, nil)
	require.NoError(t, err)
	defer func() { _ = client.Close() }()
	topics, err := client.Topics()
	require.NoError(t, err)
	request := &sarama.DeleteTopicsRequest{Version: 3, Timeout: 10 * time.Second}
	for _, topic := range topics {
		if strings.HasPrefix(topic, namespace+".") {
			request.Topics = append(request.Topics, topic)
		}
	}
	controller, err := client.Controller()
	require.NoError(t, err)
	_, err = controller.DeleteTopics(request)
	require.NoError(t, err)
}

// Groups returns the consumer groups whose names begin with a prefix.
func Groups(t testing.TB, brokers []string, prefix string) (names []string) {
	t.Helper()
	admin, err := sarama.NewClusterAdmin(brokers, nil)
	require.NoError(t, err)
	defer func() { _ = admin.Close() }()
	groups, err := admin.ListConsumerGroups()
	require.NoError(t, err)
	for name := range groups {
		if strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	return names
}

// Context returns a context that ends with the test, or after two minutes, so that a wait that is stuck fails by name.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return ctx
}
