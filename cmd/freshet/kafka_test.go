package main_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/freshetfeed/freshet/internal/testenv"
)

const followAndPost = `{"activityId":"f","actorId":"r","verb":"follow","objectId":"a"}
	{"activityId":"p","actorId":"a","verb":"post","content":"text"}
	{"activityId":"d","actorId":"r","verb":"delete","objectId":"p"}`

// printed runs a command that must succeed or must fail, and returns what it printed.
func (in *installation) printed(succeeds bool, args ...string) string {
	in.t.Helper()
	out, ok := in.run(strings.NewReader(followAndPost), args...)
	require.Equal(in.t, succeeds, ok, "%v: %s", args, out)
	return out
}

func (in *installation) awaitStatus(what string, reached func(status string) bool) {
	in.t.Helper()
	testenv.Await(in.t, what, func() bool { return reached(in.printed(true, "status")) })
}

func TestARebuildSaysWhatIsLeftOfTheOldGeneration(t *testing.T) {
	t.Parallel()
	kafka, err := kfake.NewCluster(kfake.NumBrokers(1))
	require.NoError(t, err)
	t.Cleanup(kafka.Close)
	in := install(t)
	in.serve("--kafka", kafka.ListenAddrs()[0], "--partitions=1")
	in.printed(true, "import", "-")
	posts := in.namespace() + ".g1.posts-table"
	require.Positive(t, kafka.PartitionInfo(posts, 0).HighWatermark)

	noDeleting := kafka.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DeleteTopics}, Err: kerr.TopicDeletionDisabled, Count: -1})
	noAltering := kafka.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.IncrementalAlterConfigs}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	out := in.printed(false, "rebuild", "--all", "--yes")
	for _, text := range []string{"generation 2 is live", in.namespace() + ".g1.*", "stays in them", "delete.topic.enable=true"} {
		require.Contains(t, out, text)
	}
	require.Contains(t, in.printed(true, "status"), "warning: generation 1 is not deleted")
	require.Len(t, in.Timeline("r", 20), 1)

	noAltering.Remove()
	in.awaitStatus("the records to be set to expire", func(status string) bool { return strings.Contains(status, "set to expire") })
	testenv.Await(t, "the old posts to go", func() bool {
		kafka.ApplyRetention()
		p := kafka.PartitionInfo(posts, 0)
		return p.LogStartOffset == p.HighWatermark
	})

	noDeleting.Remove()
	in.awaitStatus("the warning to go", func(status string) bool { return !strings.Contains(status, "warning") })
	require.Nil(t, kafka.TopicInfo(posts))
}

func (in *installation) namespace() (namespace string) {
	for _, variable := range in.env {
		if value, found := strings.CutPrefix(variable, "FRESHET_NAMESPACE="); found {
			namespace = value
		}
	}
	return namespace
}

// The ACLs here are those that the manual lists. The broker's limit on records is lower than Kafka's default.
func TestTheDocumentedACLsAreEnough(t *testing.T) {
	testenv.NeedBrokers(t)
	t.Parallel()
	brokers := testenv.BrokerSetup{User: "feeds", Password: "secret", Settings: []string{
		"message.max.bytes=200000", "log.retention.check.interval.ms=1000", "log.initial.task.delay.ms=0",
	}}.Start(t, 1, 0)
	config := sarama.NewConfig()
	config.Version = sarama.V2_8_0_0
	client, err := sarama.NewClient(brokers.Direct, config)
	require.NoError(t, err)
	admin, err := sarama.NewClusterAdminFromClient(client)
	require.NoError(t, err)
	t.Cleanup(func() { _ = admin.Close() })
	in := install(t)
	ns := in.namespace()
	allow := func(kind sarama.AclResourceType, prefix string, operations ...sarama.AclOperation) {
		acls := &sarama.ResourceAcls{Resource: sarama.Resource{ResourceType: kind, ResourceName: prefix, ResourcePatternType: sarama.AclPatternPrefixed}}
		for _, operation := range operations {
			acls.Acls = append(acls.Acls, &sarama.Acl{Principal: "User:feeds", Host: "*", Operation: operation, PermissionType: sarama.AclPermissionAllow})
		}
		require.NoError(t, admin.CreateACLs([]*sarama.ResourceAcls{acls}))
	}
	for _, prefix := range []string{ns + ".", ns + "-mirror."} {
		allow(sarama.AclResourceTopic, prefix, sarama.AclOperationCreate, sarama.AclOperationRead, sarama.AclOperationWrite, sarama.AclOperationAlterConfigs)
		allow(sarama.AclResourceGroup, prefix, sarama.AclOperationRead)
	}
	allow(sarama.AclResourceTransactionalID, ns+".", sarama.AclOperationWrite)
	allow(sarama.AclResourceTopic, "us."+ns+".", sarama.AclOperationRead)
	for _, copied := range []string{"log-table", "webhooks", "delivery_log"} {
		require.NoError(t, admin.CreateTopic("us."+ns+"."+copied, &sarama.TopicDetail{NumPartitions: 1, ReplicationFactor: 1}, false))
	}

	var requests atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	t.Cleanup(receiver.Close)
	in.serve("--kafka", brokers.Guarded[0], "--kafka-sasl=PLAIN", "--kafka-user=feeds", "--kafka-password=secret",
		"--partitions=1", "--region=eu", "--peer-region=us", "--webhook-allow=127.0.0.1/32")
	in.Expect(http.StatusCreated, http.MethodPost, "/webhooks", fmt.Sprintf(`{"url":%q}`, receiver.URL))
	for _, command := range []string{"import -", "status", "trace p", "verify --all", "replay --from 1h", "dlq replay --all", "set push-limit=500", "export", "rebuild totals --yes"} {
		in.printed(true, strings.Fields(command)...)
	}
	testenv.Await(t, "the post's webhook, after the one that verifies", func() bool { return requests.Load() >= 2 })
	testenv.Await(t, "the other region's topics to be read", func() bool {
		reply, err := in.Try(http.MethodPost, "/admin/region/sync", nil)
		return err == nil && reply.Status == http.StatusOK
	})
	denials := func() []string { // sarama asks after Kafka's own topics while they are made, and does without an answer.
		return slices.DeleteFunc(brokers.Nodes[0].Denials(), func(line string) bool { return strings.Contains(line, "Topic:LITERAL:__") })
	}
	require.Empty(t, denials())
	topics, err := admin.ListTopics()
	require.NoError(t, err)
	require.Equal(t, "1048588", *topics[ns+".log-table"].ConfigEntries["max.message.bytes"])

	// Delete has not been granted yet.
	posts := ns + ".g1.posts-table"
	out := in.printed(true, "rebuild", "--all", "--yes")
	require.Contains(t, out, "set to expire")
	require.Contains(t, out, "grant Delete")
	testenv.Await(t, "the old posts to go", func() bool {
		oldest, oldestErr := client.GetOffset(posts, 0, sarama.OffsetOldest)
		newest, newestErr := client.GetOffset(posts, 0, sarama.OffsetNewest)
		return oldestErr == nil && newestErr == nil && oldest > 0 && oldest == newest
	})
	allow(sarama.AclResourceTopic, ns+".g", sarama.AclOperationDelete)
	in.awaitStatus("the warning to go", func(status string) bool { return !strings.Contains(status, "warning") })
	require.Len(t, in.Timeline("r", 20), 1)
	for _, denial := range denials() {
		require.Contains(t, denial, "operation = DELETE")
	}
	in.stop()
}
