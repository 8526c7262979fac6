package embedded

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/topology"
)

var (
	kept    = topology.NewStream("kept", topology.String, topology.External(), topology.Compacted(), topology.Partitions(1))
	fleeing = topology.NewStream("fleeing", topology.String, topology.Retention(time.Millisecond))
)

func startKafka(t *testing.T, dir string) *Kafka {
	k, err := StartKafka(dir)
	require.NoError(t, err)
	return k
}

// use writes values to a stream, each in a batch of its own, and returns all that the stream then holds.
func use(t *testing.T, k *Kafka, stream *topology.Stream[string], values ...string) (all []string) {
	graph, err := topology.New(stream)
	require.NoError(t, err)
	r, err := topology.Start(t.Context(), graph, topology.Config{Brokers: k.Brokers(), Sarama: k.Authenticate, Generation: k.Recoveries() + 1, Dir: t.TempDir()})
	require.NoError(t, err)
	for _, v := range values {
		require.NoError(t, stream.Publish(t.Context(), r, topology.Record[string]{Key: v[:1], Value: v}))
	}
	for record, err := range stream.Read(t.Context(), r) {
		require.NoError(t, err)
		all = append(all, record.Value)
	}
	require.NoError(t, r.Close())
	return all
}

func TestTheBrokerNeedsItsPassword(t *testing.T) {
	k := startKafka(t, t.TempDir())
	_, err := sarama.NewClient(k.Brokers(), nil)
	require.Error(t, err)
	require.NoError(t, k.Close())
}

func TestCompactionSurvivesARestartAndAKill(t *testing.T) {
	dir := t.TempDir()
	k := startKafka(t, dir)
	use(t, k, kept, "a1", "a2", "b1")
	require.NoError(t, k.compact())
	require.NoError(t, k.Close())

	k = startKafka(t, dir)
	require.Zero(t, k.Recoveries())
	require.Equal(t, []string{"a2", "b1", "c1"}, use(t, k, kept, "c1"))
	use(t, k, fleeing, "x")

	// A kill at the worst moment: the partition's files are deleted, and not yet written again.
	require.NoError(t, k.keepRescueLinks())
	k.stop()
	k.cluster.Close()
	require.NoError(t, os.RemoveAll(filepath.Join(k.partitionsDir(), "freshet.kept-0")))

	k = startKafka(t, dir)
	require.Equal(t, 1, k.Recoveries())
	require.Equal(t, []string{"a2", "b1", "c1"}, use(t, k, kept))
	require.NoError(t, k.Close())
}

func TestACompactionThatCannotWriteLosesNothing(t *testing.T) {
	dir := t.TempDir()
	k := startKafka(t, dir)
	use(t, k, kept, "a1", "a2", "b1")
	// A link to nowhere, in place of the file that compaction will create, makes that fail as a full disk would.
	require.NoError(t, os.Symlink(filepath.Join(dir, "missing", "file"), filepath.Join(k.partitionsDir(), "freshet.kept-0", "1.idx")))
	require.ErrorContains(t, k.compact(), "the broker has stopped")
	require.NoError(t, k.Close())

	k = startKafka(t, dir)
	require.True(t, k.Recovering)
	require.Equal(t, []string{"a1", "a2", "b1"}, use(t, k, kept))
	require.NoError(t, k.Close())
}

func TestAPartitionEmptiedByRetentionEndsTheGeneration(t *testing.T) {
	dir := t.TempDir()
	k := startKafka(t, dir)
	use(t, k, fleeing, "x")
	time.Sleep(2 * time.Millisecond)
	require.NoError(t, k.compact())
	require.NoError(t, k.Close())
	k = startKafka(t, dir)
	require.True(t, k.Recovering)
	require.NoError(t, k.Close())
}
