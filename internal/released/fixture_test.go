package released_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

const fixturesDir = "../../testdata/released"

// The fixtures of a release. Each is a gzipped tar archive.
const (
	stoppedFixture = "stopped.tar.gz"
	killedFixture  = "killed.tar.gz"
	kafkaFixture   = "kafka.tar.gz"
)

// What an archive holds: the facts, and either a data folder or the contents of both servers.
const (
	factsFile  = "facts.json"
	dataFolder = "data"
	kafkaFile  = "kafka.json"
	searchFile = "search.json"
)

// facts are what the release chose or answered while a fixture was made.
type facts struct {
	Namespace string
	// ActivityIDs are those of all the events that were sent.
	ActivityIDs []string
	// Steady has delivered all its events. Failing has delivered some, and has a retry pending.
	Steady, Failing webhook
	// PendingMessageID is the webhook-id of the failed attempt.
	PendingMessageID string
	Replay           replayJob
}

type webhook struct {
	WebhookID, Secret string
	// Path is the path of its URL.
	Path      string
	Delivered int
}

// pack writes a folder to an archive, without the owners and times of its files.
func pack(t *testing.T, dir, archive string) {
	var packed bytes.Buffer
	zipper, err := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	require.NoError(t, err)
	files := tar.NewWriter(zipper)
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		require.NoError(t, err)
		name, err := filepath.Rel(dir, path)
		require.NoError(t, err)
		if entry.IsDir() {
			return files.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: filepath.ToSlash(name) + "/", Mode: 0o700})
		}
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, files.WriteHeader(&tar.Header{Name: filepath.ToSlash(name), Mode: 0o600, Size: int64(len(content))}))
		_, err = files.Write(content)
		return err
	}))
	require.NoError(t, files.Close())
	require.NoError(t, zipper.Close())
	require.NoError(t, os.MkdirAll(filepath.Dir(archive), 0o755))
	require.NoError(t, os.WriteFile(archive, packed.Bytes(), 0o644))
}

// unpack returns a new folder with the contents of an archive.
func unpack(t *testing.T, archive string) string {
	packed, err := os.ReadFile(archive)
	require.NoError(t, err)
	unzipper, err := gzip.NewReader(bytes.NewReader(packed))
	require.NoError(t, err)
	dir := t.TempDir()
	files := tar.NewReader(unzipper)
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return dir
		}
		require.NoError(t, err)
		require.True(t, filepath.IsLocal(header.Name), header.Name)
		path := filepath.Join(dir, header.Name)
		if header.Typeflag == tar.TypeDir {
			require.NoError(t, os.MkdirAll(path, 0o700))
			continue
		}
		content, err := io.ReadAll(files)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, content, 0o600))
	}
}

func writeJSON[T any](t *testing.T, dir, name string, value T) {
	text, err := json.MarshalIndent(value, "", " ")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, name), text, 0o600))
}

func readJSON[T any](t *testing.T, dir, name string) (value T) {
	text, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &value))
	return value
}
