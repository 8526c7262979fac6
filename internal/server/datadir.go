package server

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2/maybe"
)

// dataFormat is the version of the data folder's layout.
const dataFormat = "1"

// openDataDir creates the folder or checks its format, and locks it until unlock is called or the process ends.
func openDataDir(dir string) (unlock func() error, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data folder: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the data folder: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("the data folder %s is in use by another freshet server: stop that one, or choose another --data-dir", dir)
	}
	format, err := readOrCreate(filepath.Join(dir, "format"), func() (string, error) {
		// The server deletes what it finds outdated in these, so they must be its own.
		for _, name := range []string{kafkaDir, searchDir, stateDir} {
			if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
				return "", fmt.Errorf("%s is not a freshet data folder, and already holds %q: choose another --data-dir", dir, name)
			}
		}
		return dataFormat, nil
	})
	if err == nil && format != dataFormat {
		err = fmt.Errorf("the data folder %s has format %.20q; this build reads format %s", dir, format, dataFormat)
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock.Close, nil
}

const kafkaDir, searchDir, stateDir = "kafka", "search", "state"

// KeyFile returns where a data folder keeps its generated service key.
func KeyFile(dir string) string { return filepath.Join(dir, "api-key") }

func generatedKey(dir string) (string, error) {
	return readOrCreate(KeyFile(dir), func() (string, error) { return rand.Text(), nil })
}

func readOrCreate(file string, create func() (string, error)) (string, error) {
	data, err := os.ReadFile(file)
	if text := strings.TrimSpace(string(data)); text != "" || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return text, err
	}
	text, err := create()
	if err != nil {
		return "", err
	}
	return text, maybe.WriteFile(file, []byte(text+"\n"), 0o600)
}
