package app

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2/maybe"

	"github.com/freshetfeed/freshet/topology/app/command"
)

// dataFormat is the version of the data folder's layout.
const dataFormat = "1"

// openDataDir creates the folder or checks its format, and locks it until unlock is called or the process ends.
func openDataDir(dir string, job Job) (unlock func() error, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data folder: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the data folder: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("the data folder %s is in use by another %s server: stop that one, or choose another --data-dir", dir, job.Name)
	}
	format, err := readOrCreate(filepath.Join(dir, "format"), func() (string, error) {
		// The server deletes what it finds outdated in these, so they must be its own.
		for _, name := range slices.Concat(job.Folders, []string{kafkaDir, stateDir}) {
			if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
				return "", fmt.Errorf("%s is not a %s data folder, and already holds %q: choose another --data-dir", dir, job.Name, name)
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

const kafkaDir, stateDir = "kafka", "state"

func generatedKey(dir string) (string, error) {
	return readOrCreate(command.KeyFile(dir), func() (string, error) { return rand.Text(), nil })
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

// FolderBytes returns the size of the files in a folder. It skips those that go while it looks.
func FolderBytes(dir string) (total int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			total += info.Size()
		}
		return nil
	})
	return total
}
