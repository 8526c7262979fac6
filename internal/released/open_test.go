package released_test

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/syndtr/goleveldb/leveldb"

	"github.com/freshetfeed/freshet/internal/testenv"
)

// upgraded is this build, running on what a release has left.
type upgraded struct {
	*server
	facts
	// recovered is set if the start had to derive all state again, as it does after kill -9 of embedded Kafka.
	recovered bool
}

// eachRelease runs a test on one fixture of every release, unpacked into a folder.
func eachRelease(t *testing.T, fixture string, test func(t *testing.T, dir string, known facts)) {
	t.Parallel()
	archives, err := filepath.Glob(filepath.Join(fixturesDir, "*", fixture))
	require.NoError(t, err)
	require.NotEmpty(t, archives)
	for _, archive := range archives {
		t.Run(filepath.Base(filepath.Dir(archive)), func(t *testing.T) {
			dir := unpack(t, archive)
			test(t, dir, readJSON[facts](t, dir, factsFile))
		})
	}
}

func serveThisBuild(t *testing.T, dataDir string, flags ...string) *server {
	self, err := os.Executable()
	require.NoError(t, err)
	return serve(t, self, dataDir, nil, flags...)
}

func TestADataFolderThatWasJustStopped(t *testing.T) {
	eachRelease(t, stoppedFixture, func(t *testing.T, dir string, known facts) {
		dateLocalStateNow(t, filepath.Join(dir, dataFolder))
		checkAll(t, upgraded{server: serveThisBuild(t, filepath.Join(dir, dataFolder)), facts: known})
		awaitOneEmbeddedIndex(t, filepath.Join(dir, dataFolder))
	})
}

// Local state is too old to be used here, so every table is restored from its changelog.
func TestADataFolderThatWasStoppedLongAgo(t *testing.T) {
	eachRelease(t, stoppedFixture, func(t *testing.T, dir string, known facts) {
		checkAll(t, upgraded{server: serveThisBuild(t, filepath.Join(dir, dataFolder)), facts: known})
	})
}

func TestADataFolderAfterAKill(t *testing.T) {
	eachRelease(t, killedFixture, func(t *testing.T, dir string, known facts) {
		checkAll(t, upgraded{server: serveThisBuild(t, filepath.Join(dir, dataFolder)), facts: known, recovered: true})
	})
}

// Without a real broker the namespace is loaded into kfake. Without a real search server, an embedded index is filled.
func TestANamespaceOnKafka(t *testing.T) {
	eachRelease(t, kafkaFixture, func(t *testing.T, dir string, known facts) {
		broker, namespace := dialKafka(t, testenv.Kafka(t)), testenv.Namespace(t)
		dump := readJSON[kafkaDump](t, dir, kafkaFile)
		renames := broker.createTopics(dump, known.Namespace, namespace)
		if testenv.RealSearch() != "" {
			index := readJSON[indexDump](t, dir, searchFile)
			uuid := loadIndex(t, index, dump.Topics, strings.NewReplacer(renames...))
			renames = append(renames, index.uuid(), uuid) // The group of the search sink is named after it.
		}
		broker.load(dump, strings.NewReplacer(renames...))

		s := serveThisBuild(t, t.TempDir(), "--namespace="+namespace, "--kafka="+strings.Join(broker.brokers, ","),
			"--redis="+testenv.RealRedis(), "--elasticsearch="+testenv.RealSearch())
		checkAll(t, upgraded{server: s, facts: known})
		awaitOneServerIndex(t, broker.brokers, namespace)
	})
}

// dateLocalStateNow makes a data folder's copies of tables look as if they had just been written. A server discards
// those that are more than 6 days old.
func dateLocalStateNow(t *testing.T, dataDir string) {
	writtenKey := []byte("\xff\x00written")
	dated := 0
	require.NoError(t, filepath.WalkDir(filepath.Join(dataDir, "state"), func(path string, entry os.DirEntry, err error) error {
		if err != nil || entry.Name() != "CURRENT" {
			return err
		}
		db, err := leveldb.OpenFile(filepath.Dir(path), nil)
		require.NoError(t, err)
		written, err := db.Has(writtenKey, nil)
		require.NoError(t, err)
		if written {
			require.NoError(t, db.Put(writtenKey, binary.AppendVarint(nil, time.Now().Unix()), nil))
			dated++
		}
		require.NoError(t, db.Close())
		return filepath.SkipDir
	}))
	require.Positive(t, dated)
}
