package topology_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/topology"
)

const secret = "q7x2-taken-back-j9k"

var (
	notes = topology.NewTable("notes", topology.String)
	// noting keeps each key's last word, and deletes the key for an empty one.
	noting = topology.Input(words, func(ctx *topology.Context, key, word string) error {
		if word == "" {
			notes.Delete(ctx, key)
		} else {
			notes.Set(ctx, key, word)
		}
		return nil
	})
)

func noter(options ...topology.Option) topology.Group {
	return topology.Processor("notes", topology.Persist(notes), noting, topology.Options(options...))
}

// noteEverywhere puts a word in every partition.
func noteEverywhere(t *testing.T, r *topology.Runtime, word string) {
	for key := range 16 {
		send(t, r, words, fmt.Sprint(key), word)
	}
	settle(t, r)
}

// copiesWithTheSecret returns the folders under dir that have a file with the secret in it.
func copiesWithTheSecret(dir string) map[string]bool {
	found := map[string]bool{}
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error { // Files may vanish meanwhile.
		data, _ := os.ReadFile(path)
		if bytes.Contains(data, []byte(secret)) {
			found[filepath.Dir(path)] = true
		}
		return nil
	})
	return found
}

func partitionsOf(t *testing.T, r *topology.Runtime) int {
	return len(must(r.Status(testenv.Context(t)))[0].Partitions)
}

func TestAFormerOwnerDeletesItsCopyOfAPartition(t *testing.T) {
	t.Parallel()
	for name, options := range map[string][]topology.Option{"derived": nil, "source of truth": {topology.SourceOfTruth()}} {
		t.Run(name, func(t *testing.T) {
			config := onKafka(t)
			first := start(t, config, noter(options...))
			noteEverywhere(t, first, secret)
			second := start(t, elsewhere(t, config), noter(options...), topology.Serve(notes))
			eventually(t, "the instances share the partitions", func() bool { return partitionsOf(t, first) == 2 && partitionsOf(t, second) == 2 })

			first.PruneCopiesAt(time.Now().Add(time.Minute))
			require.Len(t, copiesWithTheSecret(config.Dir), 4, "a partition may soon come back")
			eventually(t, "only the copies in use are left", func() bool {
				long := time.Now().Add(-2 * time.Hour)
				for dir := range copiesWithTheSecret(config.Dir) {
					_ = os.Chtimes(dir, long, long) // It may have been deleted meanwhile.
				}
				return len(copiesWithTheSecret(config.Dir)) == 2
			})

			require.NoError(t, second.Close())
			eventually(t, "the partitions are back", func() bool { return partitionsOf(t, first) == 4 })
			require.Len(t, must(first.Rows("notes", "", 100)), 16)
		})
	}
}

func TestCopiesThatTheProgramNoLongerUsesAreDeletedAtTheStart(t *testing.T) {
	t.Parallel()
	ignore := topology.Input(words, func(*topology.Context, string, string) error { return nil })
	joining, plain := topology.Processor("reader", ignore, topology.Join(notes)), topology.Processor("reader", ignore)
	config := onKafka(t)
	config.Partitions = 1
	config.Dir = filepath.Join(config.Dir, "a[folder")
	r := start(t, config, noter(topology.SourceOfTruth()), joining, topology.Serve(notes))
	noteEverywhere(t, r, secret)
	noteEverywhere(t, r, secret) // The join is then sure to have the first.
	require.NoError(t, r.Close())
	before := copiesWithTheSecret(config.Dir)
	require.Len(t, before, 3)

	left := func(config topology.Config, parts ...topology.Part) (n int) {
		require.NoError(t, start(t, config, parts...).Close())
		for dir := range before {
			if _, err := os.Stat(dir); err == nil {
				n++
			}
		}
		return n
	}
	require.Equal(t, 3, left(config, words), "a topology without groups keeps no state, and leaves that of others")
	require.Equal(t, 2, left(config, noter(topology.SourceOfTruth()), plain, topology.Serve(notes)), "the join was removed")
	require.Equal(t, 1, left(config, noter(topology.SourceOfTruth()), plain), "the view was removed")
	require.Equal(t, 0, left(config, plain), "the processor was removed")

	r = start(t, config, noter(topology.SourceOfTruth()))
	noteEverywhere(t, r, secret)
	require.NoError(t, r.Close())
	require.Len(t, copiesWithTheSecret(config.Dir), 1)
	config.ViewsOnly = true
	require.Equal(t, 0, left(config, noter(topology.SourceOfTruth())), "the instance no longer runs groups")
}

func TestAGroupThatCannotRunKeepsItsCopiesForADay(t *testing.T) {
	t.Parallel()
	config := onKafka(t)
	r := start(t, config, noter(topology.LiveOnly()))
	noteEverywhere(t, r, secret)
	r.Retire()
	r.PruneCopiesAt(time.Now().Add(23 * time.Hour))
	require.Len(t, copiesWithTheSecret(config.Dir), 4)
	r.PruneCopiesAt(time.Now().Add(25 * time.Hour))
	require.Empty(t, copiesWithTheSecret(config.Dir))
}
